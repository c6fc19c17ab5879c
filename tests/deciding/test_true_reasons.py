"""`why()` names what really holds an NPC back."""

from retinue import Action, After, Fact, Machine, Mode, open_runtime
from retinue.planners import Goap

POSTED = Machine(Mode("hold", manual=True, on=[After(5, "work")]), Mode("work", do=[Action("work")]))


def why_after(ai, npc, ticks):
    for _ in range(ticks):
        ai.tick()
    return npc.why()


def test_a_scored_parent_whose_child_is_given_up_was_not_outbid():
    key, done = Fact("key", False), Fact("done", False)
    grind = Mode("grind", goal=[done], planner=Goap([Action("grind", requires=[key], effects=[done.set(True)])]))
    with open_runtime(workers="inline") as ai:
        npc = ai.spawn("ada", Machine(Mode("work", score=18, children=[grind]), Mode("play", score=1)))
        assert "Not work: not grind, as given up until tick" in why_after(ai, npc, 10)


def test_an_ordered_mode_is_not_waiting_for_its_timer():
    with open_runtime(workers="inline") as ai:
        (npc := ai.spawn("ada", POSTED)).order("hold")
        assert "The order keeps it here" in (why := why_after(ai, npc, 10))
        assert "Waiting to move on" not in why


def test_an_order_waits_for_a_suspended_npc():
    with open_runtime(workers="inline") as ai:
        (npc := ai.spawn("ada", POSTED)).suspend()
        npc.order("hold")
        assert "Its order to hold waits until it is resumed." in why_after(ai, npc, 2)

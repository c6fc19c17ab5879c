"""What the game says within one frame: no event is lost, and no command comes with its own cancel."""

import pytest

from retinue import DONE, Action, Fact, Machine, Mode, On, Outcome, Step, When, open_runtime, replay
from retinue.planners import Goap

asleep = Fact("asleep", True)
WATCH, SEARCH = Mode("watch", on=[On("noise", "search")]), Mode("search", manual=True, on=[On("shout", "flee")])
FLEE = Mode("flee", manual=True)
LATER = Mode("watch", manual=True, on=[On("noise", "search")])
WAKING = Goap([Action("wake", effects=[asleep.set(False)])])
GUARDS = {
    "when=": [Mode("sleep", when=[asleep]), WATCH],
    "When": [Mode("sleep", on=[When([~asleep], "watch")]), LATER],
    "DONE": [Mode("sleep", goal=[~asleep], planner=WAKING, on=[On(DONE, "watch")]), LATER],
}


def opened(journal=None, **options):
    return open_runtime(journal, workers="inline", strict=True, **options)


@pytest.mark.parametrize("way", GUARDS)
@pytest.mark.parametrize(
    ("events", "mode"), [(["noise"], "search"), (["noise", "shout"], "flee"), (["shout", "noise"], "search")]
)
def test_events_reach_the_mode_to_which_the_same_frames_facts_lead(way, events, mode):
    with opened() as ai:
        ada = ai.spawn("ada", Machine(*GUARDS[way], SEARCH, FLEE))
        ai.tick()
        ada.observe(asleep=False)
        for event in events:
            ada.send(event)
        ai.tick()
        assert ada.mode == mode


def test_an_event_is_taken_once_in_each_region_and_never_by_a_mode_that_a_later_event_leads_to():
    heard = []

    def listens(name, **options):
        return Mode(name, on=[On("noise", do=lambda ctx: heard.append(name)), *options.pop("on", ())], **options)

    ears = Mode("ears", children=[listens("dozing", when=[asleep]), listens("alert")])
    eyes = Mode("eyes", children=[Mode("shut", when=[asleep]), listens("open")])
    legs = Mode("legs", children=[Mode("still", on=[On("go", "running")]), listens("running", manual=True)])
    with opened() as ai:
        ada = ai.spawn("ada", Machine(Mode("body", parallel=True, children=[ears, eyes, legs])))
        ai.tick()
        ada.observe(asleep=False)
        ada.send("noise")
        ada.send("go")
        ai.tick()
        ai.tick()
    assert heard == ["dozing", "open"]


def test_an_event_before_a_suspension_is_heard_and_one_after_it_is_not():
    with opened() as ai:
        ada = ai.spawn("ada", Machine(WATCH, SEARCH, FLEE))
        ai.tick()
        ada.send("noise")
        ada.suspend()
        ada.send("shout")
        ai.tick()
        ada.resume()
        ai.tick()
        assert ada.mode == "search"


@pytest.mark.parametrize("turn_based", [False, True])
@pytest.mark.parametrize("is_instant", [False, True])
def test_a_hooks_command_comes_a_tick_before_its_cancel(is_instant, turn_based, tmp_path):
    alert = Mode("alert", manual=True, on_enter=lambda ctx: Step("draw"), on=[On("all clear", "watch")])
    guard = Machine(Mode("watch", on=[On("noise", "alert")]), alert)
    with opened(tmp_path / "ai.db", turn_based=turn_based) as ai:
        ada = ai.spawn("ada", guard)
        ada.send("noise")
        ada.send("all clear")
        [draw] = ai.tick()
        assert str(draw) == "ada: draw"
        if is_instant:
            ai.report(draw, Outcome.SUCCEEDED)
        save = ai.save()
        assert [str(command) for command in ai.tick() + ai.tick()] == ["ada: cancel draw"] * (not is_instant)
    with opened(save=save, turn_based=turn_based) as ai:
        ai.spawn("ada", guard)
        assert [str(command) for command in ai.tick() + ai.tick()] == ["ada: cancel draw"] * (not is_instant)
    assert replay(tmp_path / "ai.db", guard).difference is None


def test_a_step_that_is_unwanted_before_the_game_has_had_it_is_never_given(tmp_path):
    hurt = Fact("hurt", False, owned=True)
    arms = Mode("arms", children=[Mode("guard", when=[hurt], do=[Action("block")]), Mode("swing", do=[Action("hit")])])
    cry = On(DONE, do=lambda ctx: hurt.set(True))
    fighter = Machine(Mode("body", parallel=True, children=[arms, Mode("nerves", do=lambda ctx: [], on=[cry])]))
    with opened(tmp_path / "ai.db") as ai:
        ai.spawn("ada", fighter)
        assert [str(command) for command in ai.tick() + ai.tick()] == ["ada: block"]
        assert "takes back hit (1.1.0) before the game has had it" in map(str, next(ai.decisions()).entries)
    assert replay(tmp_path / "ai.db", fighter).difference is None


@pytest.mark.parametrize("clock", [{"lockstep": True, "plan_delay": delay} for delay in range(4)] + [{}], ids=str)
@pytest.mark.parametrize("wait", range(4))
def test_an_npc_can_be_removed_while_it_asks_for_a_mode_that_it_is_not_in(clock, wait):
    food, fed = Fact("food", False), Fact("fed", False)
    eat = Mode("eat", goal=[fed], planner=Goap([Action("eat", requires=[food], effects=[fed.set(True)])]))

    def play(ticks):
        for _ in range(ticks):
            for command in ai.tick():
                if command.cancel:
                    ai.report(command, Outcome.CANCELLED)

    with opened(**clock) as ai:
        ada = ai.spawn("ada", Machine(eat, Mode("work", do=[Action("build")])))
        play(20)
        ada.observe(food=True)
        play(wait)
        ada.remove()
        play(10)
        assert "departed" in [entry.kind for decision in ai.decisions() for entry in decision.entries]

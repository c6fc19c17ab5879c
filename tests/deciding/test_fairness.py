"""Whatever is claimed, and however the steps were made, everyone gets a turn and nothing stands idle."""

import random
from collections import Counter

import pytest

from retinue import Action, Claim, Fact, Machine, Mode, Outcome, Param, Resource, Things, open_runtime
from retinue.planners import Goap

anvils, here, forged = Things("anvils", at=(0.0, 0.0), size=1), Fact("here", (0.0, 0.0)), Fact("forged", False)
anvil, stand = Param("anvil", among=anvils, nearest=here), Param("stand", among=range(30))
hammer = Action("hammer", params=[anvil], claims=[anvil], effects=[forged.set(True)])
at_a_stand = Action("hammer", params=[stand], claims=[Resource("stands")[stand]], effects=[forged.set(True)])
WORK = {
    "named": {"do": [hammer(0)], "loop": True},
    "found": {"do": [hammer(anvils.free().nearest(here))], "loop": True},
    "planned": {"goal": [hammer], "planner": Goap([hammer]), "loop": True},
}


def smith(**work):
    return Machine(Mode("work", **work), Mode("idle", safe=True), facts=[forged])


def turns_of(ai, ticks, takes=lambda: 3):
    turns, working = Counter(dict.fromkeys(ai.npcs, 0)), {}
    for _ in range(ticks):
        for command in ai.tick():
            assert not command.cancel
            assert command.args not in [other.args for other in working], "two have one anvil"
            turns[command.npc] += 1
            working[command] = ai.now + takes()
            ai.npcs[command.npc].observe(forged=False)
        for command in [command for command, until in working.items() if until <= ai.now]:
            del working[command]
            ai.npcs[command.npc].observe(forged=True)
            ai.report(command, Outcome.SUCCEEDED)
    return turns


@pytest.mark.parametrize("plan_delay", [0, 1, 3])
@pytest.mark.parametrize(
    "kinds", [*[[kind] for kind in WORK], ["named", "planned"], ["planned", "found"], list(WORK)], ids=str
)
def test_smiths_who_loop_take_turns_at_one_anvil(kinds, plan_delay):
    chance = random.Random(plan_delay)
    with open_runtime(workers="inline", lockstep=True, plan_delay=plan_delay) as ai:
        ai.put(anvils, 0)
        for n in range(6):
            ai.spawn(n, smith(**WORK[kinds[n % len(kinds)]]))
        turns = turns_of(ai, 400, lambda: chance.randint(1, 5))
        assert min(turns.values()) >= max(turns.values()) - 2 >= 5


@pytest.mark.parametrize("action", [hammer, at_a_stand], ids=["things", "places"])
def test_all_that_comes_free_in_one_tick_is_handed_out_together(action):
    with open_runtime(workers="inline") as ai:
        ai.put_many(anvils, {n: {"at": (n, 0)} for n in range(30)})
        machine = smith(when=[~forged], goal=[forged], planner=Goap([action]))
        for n in range(70):
            ai.spawn(n, machine, **{"here": (n * 7 % 30, 0)} if action is hammer else {})
        first = [command for _ in range(10) for command in ai.tick()]
        for command in first:
            ai.npcs[command.npc].observe(forged=True)
            ai.report(command, Outcome.SUCCEEDED)
        second = [batch for _ in range(5) if (batch := ai.tick())]
        assert [len(first), *map(len, second)] == [30, 30]
        assert {command.npc for command in second[0]} == set(range(30, 60))


def test_a_planner_that_needs_two_places_gets_both_in_the_end():
    left, right = Resource("left"), Resource("right")
    both = Action("hammer", claims=[left, right], effects=[forged.set(True)])
    with open_runtime(workers="inline") as ai:
        for n, tool in enumerate([left, right] * 2):
            ai.spawn(n, smith(do=[Action("tap", params=[Param("n", among=[n])], claims=[tool])(n)], loop=True))
        ai.spawn("both", smith(goal=[both], planner=Goap([both]), loop=True))
        turns = turns_of(ai, 300)
        assert min(turns.values()) >= 15


@pytest.mark.parametrize(("reusable", "logs"), [(False, 2), (False, 1), (True, 1)])
def test_two_regions_share_a_thing_only_if_neither_uses_it_up(reusable, logs):
    jobs = [Action(name, params=[anvil], claims=[Claim(anvil, reusable=reusable)]) for name in ("burn", "carve")]
    regions = [Mode(job.name, goal=[job], planner=Goap([job])) for job in jobs]
    with open_runtime(workers="inline") as ai:
        ai.put_many(anvils, {n: {"at": (n, 0)} for n in range(logs)})
        ada = ai.spawn("ada", Machine(Mode("camp", children=regions, parallel=True), Mode("idle", safe=True)))
        commands = [command for _ in range(20) for command in ai.tick()]
        assert [command.args[0] for command in commands] == ([0, 0] if reusable else list(range(logs)))
        assert ai.counters.queries <= 3
        assert ("in line for anvils" in ada.why()) is (logs == 1 and not reusable)


def begun_by_mode(ai, ticks=300):
    begun, working, chance = Counter(), [], random.Random(0)
    for _ in range(ticks):
        working += [(ai.now + chance.randint(2, 12), command) for command in ai.tick()]
        begun.update(f"{d.npc} {entry.mode}" for d in ai.decided for entry in d.entries if entry.kind == "issued")
        for due in [due for due in working if due[0] <= ai.now]:
            working.remove(due)
            ai.report(due[1], Outcome.SUCCEEDED)
    return begun


use = Action("use", params=[anvil], claims=[anvil])


def two_regions(**work):
    return Machine(
        Mode("both", parallel=True, children=[Mode("left", **work), Mode("right", **work)]), Mode("idle", safe=True)
    )


@pytest.mark.parametrize("work", [{"do": [use(0)]}, {"goal": [use], "planner": Goap([use])}], ids=["named", "planned"])
def test_each_region_of_an_npc_waits_its_own_turn(work):
    with open_runtime(workers="inline", lockstep=True) as ai:
        ai.put(anvils, 0)
        ai.spawn("ada", two_regions(**work, loop=True))
        ai.spawn("bo", smith(**work, loop=True))
        begun = begun_by_mode(ai)
        assert (len(begun), min(begun.values()) >= max(begun.values()) - 2) == (3, True)


def test_a_hook_does_not_find_what_another_region_will_use_up():
    with open_runtime(workers="inline") as ai:
        ai.put_many(anvils, {0: {}, 1: {"at": (1, 0)}})
        ai.spawn("ada", two_regions(do=[use(anvils.free().nearest(here))]))
        assert [command.args for _ in range(5) for command in ai.tick()] == [(0,), (1,)]


def borrowing(amount, *more, planned=False):
    borrow = Action("borrow", params=[anvil], claims=[Claim(anvil.size, amount=amount), *more])
    return smith(**{"goal": [borrow], "planner": Goap([borrow])} if planned else {"do": [borrow(0)]}, loop=True)


@pytest.mark.parametrize("planned", [False, True])
def test_one_that_wants_much_is_not_overtaken_for_ever_by_those_who_want_little(planned):
    with open_runtime(workers="inline") as ai:
        ai.put(anvils, 0, size=4)
        for n in range(6):
            ai.spawn(n, borrowing(1, planned=planned))
        ai.spawn("ada", borrowing(3, planned=planned))
        begun = begun_by_mode(ai)
        assert (len(begun), min(begun.values()) >= 8) == (7, True)


def test_no_place_is_kept_for_one_whose_other_claim_cannot_be_met():
    well = Resource("well")
    with open_runtime(workers="inline") as ai:
        ai.put(anvils, 0, size=1)
        ai.spawn("bo", smith(do=[Action("drink", claims=[well])], loop=True))
        ai.spawn("ada", borrowing(2, well))
        assert list(begun := begun_by_mode(ai)) == ["bo work"]
        assert begun["bo work"] >= 30
        ai.change(anvils, 0, size=2)
        ai.remove("bo")
        assert "ada work" in begun_by_mode(ai, 60)

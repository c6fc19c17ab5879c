"""From entering a mode to adopting its plan: each row of the candidate table, and the waits for capacity."""

import pytest

from retinue import Action, Fact, Machine, Mode, Phase, Settings
from retinue.planners import Goap, NoPlan, OutOfBudget, Plan
from retinue.testing import HeldPlanner
from tests.kit import (
    ACTIONS,
    enemy_down,
    entries,
    guard,
    hp,
    in_range,
    last_round,
    playing,
    pursuing,
    script_soldier,
    ticks_of,
)


class Always:
    def __init__(self, result):
        self.result = result

    def plan(self, query):
        return self.result


def verdicts(ai, npc=None):
    return [entry.verdict.value for entry in entries(ai, "discarded", npc)]


async def test_entry_commits_the_query_and_adoption_commits_the_first_command():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(), enemy_seen=True, hp=20)
        await game.run()
        assert (npc.modes, npc.phase, npc.tree) == (("combat", "combat/retreat"), Phase.PLANNING, None)
        assert last_round(ai) == ["entered", "entered", "queried"]
        assert entries(ai, "queried")[0].snapshot["hp"] == 20
        await game.run()
        assert last_round(ai) == ["adopted", "issued", "started"]
        assert [step.name for step in npc.steps] == ["reload", "take_cover"]
        assert [(d.position, d.tick, d.round) for d in ai.decisions()] == [(1, 1, 1), (2, 2, 2)]


@pytest.mark.parametrize("options", [{"plan_delay": 0}, {"plan_delay": 0, "workers": "thread"}, {"lockstep": False}])
async def test_one_tick_can_hold_entry_and_adoption_as_two_rounds(options):
    async with playing(**options) as (ai, game):
        ai.spawn("g", guard(), enemy_seen=True)
        await game.run()
        assert [(d.tick, d.round, d.kind) for d in ai.decisions()] == [(1, 1, "entered"), (1, 2, "adopted")]
        assert [command.id for _, command in game.orders] == ["1.2.0"]


async def test_an_empty_plan_satisfies_a_goal_that_holds():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(), enemy_seen=True, enemy_down=True)
        await game.run(5)
        assert (npc.phase, last_round(ai), game.orders) == (Phase.SATISFIED, ["satisfied"], [])


@pytest.mark.parametrize(
    ("result", "verdict"), [(Plan([]), "invalid"), (NoPlan("no way"), "no plan"), (OutOfBudget(9), "no plan")]
)
async def test_a_result_with_no_steps_is_one_failure_of_a_mode_that_stays_entered(result, verdict):
    async with playing() as (ai, game):
        npc = ai.spawn("g", pursuing([enemy_down], Always(result)))
        await game.run(2)
        assert (verdicts(ai), last_round(ai)) == ([verdict], ["discarded", "failed", "queried"])
        assert (npc.mode, entries(ai, "failed")[0].failures) == ("work", 1)


async def test_a_late_candidate_leaves_the_current_plan_alone():
    held = HeldPlanner(Goap(ACTIONS))
    async with playing(lockstep=False) as (ai, game):
        npc = ai.spawn("g", guard(held), enemy_seen=True)
        await game.run()
        held.holding = False
        npc.observe(hp=10)
        await game.run(2)
        await held.release()
        await game.run(2)
        assert (verdicts(ai), last_round(ai)) == (["expired"], ["discarded"])
        assert (npc.mode, npc.phase, game.started, game.cancelled) == (
            "combat/retreat",
            Phase.EXECUTING,
            ["reload"],
            [],
        )


async def test_a_candidate_whose_goal_has_changed_is_discarded_with_the_exit():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(), enemy_seen=True)
        await game.run()
        npc.observe(enemy_seen=False)
        await game.run(3)
        assert last_round(ai) == ["discarded", "exited", "exited", "entered"]
        assert (verdicts(ai), game.orders) == (["goal changed"], [])


async def test_a_stale_candidate_starts_a_new_generation_and_is_no_failure():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(), enemy_seen=True, ammo=3)
        await game.run()
        npc.observe(in_range=True)
        await game.run()
        assert (verdicts(ai), entries(ai, "failed")) == (["stale"], [])
        assert [(q.generation, q.snapshot["in_range"]) for q in entries(ai, "queried")] == [(1, False), (2, True)]
        await game.run()
        assert game.started == ["attack"]


@pytest.mark.parametrize(
    ("change", "stale"), [({"hp": 79}, False), ({"hp": 49}, True), ({"ammo": 4}, False), ({"ammo": 0}, True)]
)
async def test_only_a_change_of_meaning_makes_a_candidate_stale(change, stale):
    charge = Action("charge", requires=[hp >= 50], effects=[in_range.set(True)])
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(Goap([charge, *ACTIONS])), enemy_seen=True, ammo=5, hp=80)
        await game.run()
        npc.observe(**change)
        await game.run()
        assert verdicts(ai) == ["stale"] * stale


async def test_a_change_that_moves_only_a_cost_makes_nothing_stale():
    belly, fed = Fact("hunger", 42), Fact("fed", False)
    eat = Action("eat", effects=[fed.set(True)], cost=lambda facts: facts["hunger"])
    async with playing() as (ai, game):
        npc = ai.spawn("g", pursuing([fed], Goap([eat], facts=[belly])))
        await game.run()
        npc.observe(hunger=900)
        await game.run()
        assert (verdicts(ai), game.started, ai.counters.queries) == ([], ["eat"], 1)


async def test_a_plan_that_no_longer_works_is_asked_for_again_as_urgent():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(HeldPlanner(Goap(ACTIONS), holding=False)), enemy_seen=True, in_range=True, ammo=3)
        await game.run()
        npc.observe(ammo=0)
        await game.run()
        assert ([query.urgent for query in entries(ai, "queried")], game.started) == ([False, True], [])
        await game.run()
        assert game.started == ["reload"]


async def test_a_hopeless_goal_gives_way_although_a_fact_never_stands_still():
    class Doubter:
        def plan(self, query):
            return NoPlan(f"not at {query.facts['hp']} hp")

    async with playing() as (ai, game):
        npc = ai.spawn("g", pursuing([enemy_down], Doubter(), facts=[hp]))
        for tick in range(12):
            npc.observe(hp=tick)
            await game.run()
        assert npc.mode == "idle"


@pytest.mark.parametrize("change", ["target vanishes", "goal changes", "npc is removed"])
async def test_no_stale_step_starts_after_a_held_planner_is_released(change):
    held = HeldPlanner(Goap(ACTIONS))
    async with playing(lockstep=False) as (ai, game):
        npc = ai.spawn("g", guard(held), enemy_seen=True, ammo=6)
        await game.run(3)
        if change == "npc is removed":
            npc.remove()
        else:
            npc.observe(**{"enemy_seen": False} if change == "target vanishes" else {"hp": 5})
        await game.run()
        await held.release()
        await game.run(3)
        assert game.started == (["take_cover"] if change == "goal changes" else [])


@pytest.fixture(params=["max_trees", "max_commands"])
def one_slot(request):
    return Settings(**{request.param: 1})


async def fill_the_slot(ai, game):
    """Leaves the guard's candidate waiting at tick 2, with its deadline at 5."""
    ai.spawn("hog", Machine(Mode("busy", do=[Action("hog")])))
    npc = ai.spawn("g", guard(), enemy_seen=True, ammo=6)
    await game.run(2)
    assert (npc.phase, npc.tree, game.started) == (Phase.WAITING, None, ["hog"])
    return npc


async def test_a_waiting_candidate_is_installed_when_a_slot_comes_free(one_slot):
    async with playing(settings=one_slot) as (ai, game):
        await fill_the_slot(ai, game)
        await game.run()
        assert last_round(ai, "g") == ["waiting"]
        game.finish("hog")
        await game.run()
        assert last_round(ai, "g") == ["adopted", "issued", "started"]
        assert [(entry.deadline, entry.tries) for entry in entries(ai, "waiting")] == [(5, 0), (5, 1)]
        assert (ticks_of(ai, "queried", "g"), ticks_of(ai, "entered", "g")) == ([1], [1, 1])


async def test_a_freed_slot_does_not_revive_a_candidate_that_went_stale(one_slot):
    async with playing(settings=one_slot) as (ai, game):
        npc = await fill_the_slot(ai, game)
        npc.observe(door_open=False)
        await game.run()
        assert (verdicts(ai), entries(ai, "queried", npc.id)[1].generation) == (["stale", "no plan"], 2)
        game.finish("hog")
        await game.run(3)
        assert game.started == ["hog"]


async def test_a_candidate_past_its_deadline_is_exactly_one_failure(one_slot):
    async with playing(settings=one_slot) as (ai, game):
        npc = await fill_the_slot(ai, game)
        npc.send("noise")
        await game.run(3)
        assert (ticks_of(ai, "waiting"), ticks_of(ai, "failed"), verdicts(ai)) == ([2, 3, 4], [5], ["rejected"])
        assert last_round(ai, "g") == ["discarded", "failed", "queried"]
        await game.run(8)
        assert ([entry.failures for entry in entries(ai, "failed")], npc.mode) == ([1, 2, 3], "idle")


async def test_the_deadline_tick_gets_its_try(one_slot):
    async with playing(settings=one_slot) as (ai, game):
        await fill_the_slot(ai, game)
        await game.run(2)
        game.finish("hog")
        await game.run()
        assert (ticks_of(ai, "adopted", "g"), entries(ai, "failed")) == ([5], [])


async def test_capacity_goes_to_npcs_in_the_order_of_their_spawning():
    async with playing(settings=Settings(max_trees=3)) as (ai, game):
        machine = guard()
        for number in range(20):
            ai.spawn(f"g{number}", machine, enemy_seen=True)
        await game.run(2)
        assert [command.npc for _, command in game.orders] == ["g0", "g1", "g2"]


async def test_with_no_room_for_a_context_the_mode_is_never_entered():
    async with playing(settings=Settings(max_contexts=1)) as (ai, game):
        script_soldier(game)
        ai.spawn("first", guard(), enemy_seen=True)
        late = ai.spawn("late", guard())
        await game.run()
        late.observe(enemy_seen=True)
        await game.run(2)
        assert (late.mode, entries(ai, "exited", "late"), entries(ai, "queried", "late")) == ("idle", [], [])
        assert "no room" in entries(ai, "failed", "late")[0].reason

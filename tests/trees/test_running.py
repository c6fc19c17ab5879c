"""Running a plan: preconditions, real effects, repeats, interruption and the end of a plan."""

import py_trees
import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, Phase, Step
from retinue.planners import Goap
from tests.kit import ammo, door_open, enemy_seen, entries, guard, hp, in_range, playing, script_soldier, ticks_of


def doing(*steps, facts=()):
    return Machine(Mode("work", do=steps), Mode("idle", safe=True), facts=facts)


async def engaged(ai, game, **facts):
    npc = ai.spawn("g", guard(), {"enemy_seen": True, "ammo": 6, **facts})
    await game.run(2)
    return npc


async def test_a_plan_is_a_py_trees_sequence_with_memory():
    async with playing() as (ai, game):
        game.script("approach", {"in_range": True})
        npc = await engaged(ai, game)
        await game.run()
        tree = npc.tree
        assert isinstance(tree, py_trees.composites.Sequence)
        assert (tree.memory, tree.tip().name) == (True, "attack")
        assert [leaf.status.value for leaf in tree.children] == ["SUCCESS", "RUNNING"]
        assert "attack" in py_trees.display.unicode_tree(tree, show_status=True)
        assert "approach" in py_trees.display.dot_tree(tree, with_qualified_names=True).to_string()
        visitor = py_trees.visitors.SnapshotVisitor()
        for node in tree.iterate():
            node.visit(visitor)
        assert visitor.visited[tree.tip().id] is py_trees.common.Status.RUNNING


async def test_npcs_that_run_one_plan_each_keep_their_own_place_in_it():
    machine = Machine(Mode("chores", do=[Step("sweep"), Step("wash"), Step("dry")]))
    async with playing() as (ai, game):
        first, second, third = (ai.spawn(name, machine) for name in "abc")
        await game.run()
        watched = first.tree
        for step in ("sweep", "sweep", "wash"):
            game.finish(step)
            await game.run()
        assert first.tree is watched
        assert [[leaf.status.value for leaf in npc.tree.children] for npc in (first, second, third)] == [
            ["SUCCESS", "SUCCESS", "RUNNING"],
            ["SUCCESS", "RUNNING", "INVALID"],
            ["RUNNING", "INVALID", "INVALID"],
        ]
        assert watched.tip().parent is watched


async def test_the_next_step_waits_for_a_lagging_sensor_and_nothing_is_predicted():
    async with playing() as (ai, game):
        npc = await engaged(ai, game)
        game.finish("approach")
        await game.run(2)
        assert (game.started, npc.facts["in_range"]) == (["approach"], False)
        npc.observe(in_range=True)
        await game.run()
        assert (game.started, entries(ai, "failed")) == (["approach", "attack"], [])


async def test_an_effect_seen_before_its_receipt_does_not_advance_the_plan():
    async with playing() as (ai, game):
        npc = await engaged(ai, game)
        npc.observe(in_range=True)
        await game.run(5)
        assert game.started == ["approach"]


async def test_a_success_without_its_effect_fails_two_ticks_after_the_receipt():
    async with playing() as (ai, game):
        await engaged(ai, game)
        game.finish("approach")
        await game.run(3)
        assert (ticks_of(ai, "closed"), ticks_of(ai, "failed")) == ([3], [5])
        assert "in_range == True, but in_range is False" in entries(ai, "failed")[0].reason
        assert "attack" not in game.started


async def test_a_precondition_is_checked_again_before_its_step():
    async with playing() as (ai, game):
        game.script("approach", {"in_range": True, "ammo": 0})
        await engaged(ai, game)
        await game.run(2)
        assert game.started == ["approach", "reload"]
        assert entries(ai, "failed")[0].reason == "attack needs ammo > 0, but ammo is 0"


@pytest.mark.parametrize(("after", "failures"), [(51, 0), (50, 1), (49, 1)])
async def test_an_increment_is_checked_for_movement_in_its_direction(after, failures):
    async with playing() as (ai, game):
        game.script("heal", {"hp": after})
        ai.spawn("g", doing(Action("heal", effects=[hp.add(25)])), hp=50)
        await game.run(4)
        assert len(entries(ai, "failed")) == failures


async def test_an_action_can_give_its_own_proof():
    async with playing() as (ai, game):
        game.script("reload", {"ammo": 2})
        npc = ai.spawn("g", doing(Action("reload", effects=[ammo.set(6)], verify=[ammo > 0])))
        await game.run(2)
        assert npc.phase is Phase.SATISFIED


async def test_an_owned_fact_is_written_only_by_a_step_that_succeeded():
    lap = Fact("lap", 0, owned=True)
    async with playing() as (ai, game):
        npc = ai.spawn("g", doing(Action("run", effects=[lap.add(1)])))
        await game.run()
        game.finish("run", Outcome.FAILED, "tripped")
        await game.run()
        assert (npc.facts["lap"], entries(ai, "failed")[0].reason) == (0, "run was reported as failed: tripped")
        game.finish("run")
        await game.run()
        assert npc.facts["lap"] == 1


async def test_a_repeating_action_goes_on_with_no_failure_and_replans_when_it_cannot():
    async with playing() as (ai, game):
        script_soldier(game)
        game.script("attack", lambda _, facts: {"ammo": facts["ammo"] - 1})
        await engaged(ai, game, ammo=4, in_range=True)
        await game.run(15)
        assert game.started[:6] == ["attack"] * 4 + ["reload", "attack"]
        assert entries(ai, "failed") == []


@pytest.mark.parametrize("takes", [1, None])
async def test_a_time_limit_covers_all_repeats(takes):
    async with playing() as (ai, game):
        game.script("dig", takes=takes)
        ai.spawn("g", doing(Action("dig", effects=[in_range.set(True)], repeat=True, time_limit=9)))
        await game.run(10)
        assert (ticks_of(ai, "failed"), entries(ai, "failed")[0].reason) == ([10], "dig ran out of its 9 ticks")


async def test_a_condition_that_must_hold_throughout_cancels_the_step():
    async with playing() as (ai, game):
        npc = ai.spawn("g", doing(Action("cross", during=[door_open])))
        await game.run(3)
        npc.observe(door_open=False)
        await game.run()
        assert game.cancelled == ["cross"]


async def test_a_goal_that_holds_in_mid_plan_cancels_the_rest_and_is_pursued_again_when_it_lapses():
    async with playing() as (ai, game):
        npc = await engaged(ai, game)
        npc.observe(enemy_down=True)
        await game.run(3)
        assert (npc.phase, game.cancelled, game.started) == (Phase.SATISFIED, ["approach"], ["approach"])
        npc.observe(enemy_down=False)
        await game.run(2)
        assert (game.started, entries(ai, "queried")[-1].generation) == (["approach", "approach"], 2)


async def test_a_plan_that_ends_short_of_its_goal_is_one_failure():
    lenient = Action("reload", effects=[ammo.set(6)], verify=[ammo > 0])
    async with playing() as (ai, game):
        game.script("reload", {"ammo": 2})
        ai.spawn("g", Machine(Mode("work", goal=[ammo >= 6], planner=Goap([lenient]))))
        await game.run(3)
        assert [entry.reason for entry in entries(ai, "failed")] == [
            "the plan ended short of the goal ammo >= 6, but ammo is 2"
        ]


async def test_a_receipt_and_a_transition_in_one_tick_start_no_step_of_the_old_plan():
    async with playing() as (ai, game):
        game.script("approach", {"in_range": True, "hp": 1})
        await engaged(ai, game)
        await game.run(2)
        assert (game.started, game.cancelled) == (["approach", "take_cover"], [])


def sleeper():
    return Machine(Mode("flee", when=[enemy_seen], do=[Action("run")]), Mode("rest", do=[Action("sleep")]))


async def test_danger_cancels_a_long_action_once_and_the_next_waits_for_the_clean_up():
    async with playing() as (ai, game):
        game.script("sleep", takes=3600, cleanup=12)
        npc = ai.spawn("g", sleeper())
        await game.run(10)
        npc.observe(enemy_seen=True)
        await game.run(40)
        assert [(tick, c.name, c.cancel) for tick, c in game.orders] == [
            (1, "sleep", False),
            (11, "sleep", True),
            (23, "run", False),
        ]


async def test_a_cancel_that_is_never_closed_is_given_up_and_its_late_receipt_advances_nothing(caplog):
    async with playing() as (ai, game):
        game.script("sleep", takes=None, cleanup=None)
        npc = ai.spawn("g", sleeper())
        await game.run()
        npc.observe(enemy_seen=True)
        await game.run(31)
        assert (game.orders[-1][0], game.started) == (32, ["sleep", "run"])
        assert "stops waiting for the game to close sleep" in caplog.text
        ai.report(game.finish("sleep"), Outcome.SUCCEEDED)
        await game.run(3)
        assert npc.phase is Phase.EXECUTING


async def test_a_repeated_receipt_does_not_finish_the_next_step():
    async with playing() as (ai, game):
        npc = ai.spawn("g", doing(Action("bow"), Action("wave")))
        await game.run()
        bow = game.finish("bow")
        ai.report(bow, Outcome.FAILED)
        await game.run()
        ai.report(bow, Outcome.SUCCEEDED)
        await game.run(2)
        assert ([step.name for step in npc.steps], entries(ai, "failed")) == (["wave"], [])


@pytest.mark.parametrize("plan_delay", [0, 1])
async def test_an_instant_action_runs_at_most_once_a_tick_and_starves_nobody(plan_delay):
    wanted = Fact("sated", False)
    glutton = Machine(Mode("eat", goal=[wanted], planner=Goap([Action("bite", effects=[wanted.set(True)])])))
    async with playing(plan_delay=plan_delay) as (ai, game):
        script_soldier(game)
        game.script("bite", {"sated": True})
        eater, other = ai.spawn("eater", glutton), ai.spawn("g", guard(), enemy_seen=True)
        for _ in range(30):
            if eater.phase is Phase.SATISFIED:
                eater.observe(sated=False)
            await game.run()
        bites = [tick for tick, command in game.orders if command.name == "bite"]
        assert len(bites) == len(set(bites)) > 5
        assert other.facts["enemy_down"]

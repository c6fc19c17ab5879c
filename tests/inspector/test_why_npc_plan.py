import re

import pytest

from retinue import Action, Fact, Journal, Machine, Mode, Outcome, Resource, Step, UsageError
from retinue.inspector import draw_plan, why, why_plan
from retinue.planners import Achieve, Goap, Htn, Plan, tasks_of
from tests.in_process import retinue_in_process
from tests.kit import guard, playing, pursuing

fed, near = Fact("fed", False), Fact("near", False)
price = Fact("price", 9, shared="world")
walk = Action("walk", effects=[near.set(True)], cost=2)
cook = Action("cook", requires=[near], effects=[fed.set(True)])
dine = Action("dine", effects=[fed.set(True)], cost=price)
diner = pursuing([fed], Goap([walk, cook, dine]))


async def half_way(ai, game):
    npc = ai.spawn("ada", diner)
    await game.run(3)
    npc.observe(near=True)
    game.finish("walk")
    ai.share(price=20)
    await game.run(12)
    return npc


@pytest.mark.parametrize("checkpoint_ticks", [1, 2, 500])
async def test_a_plan_is_judged_on_the_facts_on_which_it_was_made(checkpoint_ticks, tmp_path):
    async with playing(Journal(tmp_path / "a.db", checkpoint_ticks=checkpoint_ticks)) as (ai, game):
        told = (await half_way(ai, game)).why_plan(dine)
    assert told.splitlines()[1:] == [
        "In work, at step 2 of 2. On the facts of tick 1, when it asked for the plan.",
        "For fed, at a cost of 3:",
        "  1. walk, cost 2: gives near, for step 2.",
        "  2. cook, cost 1: gives fed, for the goal.",
        "Not dine: the best plan found with it, [dine], costs 9 against 3.",
    ]
    assert why_plan(tmp_path / "a.db", "ada", diner, "dine") == told


async def test_without_that_history_it_says_that_it_judges_the_rest_on_the_present_facts():
    async with playing(Journal(keep_ticks=0, checkpoint_ticks=1)) as (ai, game):
        npc = await half_way(ai, game)
        await game.run(50)
        told = npc.why_plan(dine)
        assert "the remaining steps, on the present facts" in told
        assert ("  2. cook" in told, "walk" in told, "costs 20 against 1" in told) == (True, False, True)
        assert npc.why_plan(walk).endswith("walk is in the plan, at step 1.")


async def test_a_step_that_has_just_failed_is_avoided_and_so_is_what_needs_it():
    async with playing() as (ai, game):
        npc = ai.spawn("ada", diner)
        await game.run(3)
        ai.report(game.orders[-1][1], Outcome.FAILED)
        await game.run(3)
        assert npc.why_plan(walk).endswith("Not walk: it has just failed, and is avoided.")
        assert npc.why_plan(cook).endswith("[walk, cook], has walk, which has just failed and is avoided.")


async def test_a_place_that_another_holds():
    stove = Resource("stove")
    machine = pursuing([fed], Goap([Action("fry", claims=[stove], effects=[fed.set(True)]), dine]))
    async with playing() as (ai, game):
        ai.spawn("ada", machine)
        await game.run(3)
        late = ai.spawn("bo", machine)
        await game.run(3)
        assert late.why_plan("fry").endswith("as that place is taken.")


def wake(state, *_):
    state.near = True
    return state


def day(*tasks, goal=(fed,)):
    methods = {"day": [lambda state: tasks], "eat": [Achieve(goal, Goap([walk, cook, dine]))]}
    return Machine(Mode("work", tasks=[("day",)], planner=Htn.of([wake], methods, facts=[fed, near])))


@pytest.mark.parametrize("goal", [[fed], lambda state, meal: [fed] if meal == "lunch" else None])
async def test_goaps_part_of_an_htn_plan_is_judged_on_the_facts_that_the_steps_before_lead_to(goal):
    async with playing() as (ai, game):
        npc = ai.spawn("ada", day(("wake",), ("eat", "lunch"), ("wake",), goal=goal))
        await game.run(3)
        assert npc.why_plan(dine).splitlines()[1:] == [
            "In work, at step 1 of 3. On the facts of tick 1, when it asked for the plan.",
            "GOAP planned the task eat('lunch').",
            "For fed, at a cost of 1:",
            "  2. cook, cost 1: gives fed, for the goal.",
            "Not dine: the best plan found with it, [dine], costs 9 against 1.",
        ]


async def test_without_the_history_the_rest_of_goaps_part_is_judged_on_the_present_facts():
    async with playing(Journal(keep_ticks=0, checkpoint_ticks=1)) as (ai, game):
        npc = ai.spawn("ada", day(("eat",), goal=[cook]))
        await game.run(3)
        npc.observe(near=True)
        game.finish("walk")
        await game.run(60)
        told = npc.why_plan()
        assert "on the present facts" in told
        assert told.endswith("For the job cook, at a cost of 1:\n  2. cook, cost 1: it is the job.")


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (("wake",), "GOAP planned none of these steps."),
        (("eat", object()), "GOAP planned the task eat('<object>'), but its goal cannot be worked out again."),
    ],
)
async def test_it_says_when_an_htn_plan_has_no_part_that_it_can_explain(task, words):
    async with playing() as (ai, game):
        npc = ai.spawn("ada", day(task, goal=lambda state, meal: [fed]))
        await game.run(3)
        assert npc.why_plan().splitlines()[-1] == words


async def test_with_no_goap_plan_it_says_so():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard())
        await game.run(2)
        assert (npc.why_plan().splitlines()[1], npc.plan) == ("It is running no plan from a Goap planner.", None)
        with pytest.raises(UsageError, match="Did you mean 'reload'"):
            npc.why_plan("relaod")


def test_the_command_loads_the_journals_game(tmp_path):
    retinue_in_process("run", "guard", "--workers", "inline", "--ticks", 120, "--journal", tmp_path / "g.db")
    told = retinue_in_process("why", tmp_path / "g.db", "guard-1", "--tick", 115, "--not", "bandage").stdout
    assert "1. reload, cost 1: gives ammo > 0, for step 2." in told
    assert told.splitlines()[-1].startswith("Not bandage: ")


def tread(state, n):
    return state


def one_more(state, n, name):
    return [("tread", n), ("count", n - 1, name)] if n else []


def from_the_end(state, n):
    return [("dive", n - 1), ("tread", n)] if n else []


counting = Htn.of([tread], {"count": [one_more], "dive": [from_the_end]})


async def test_why_and_the_diagram_show_the_tasks_that_lead_to_the_open_step(tmp_path):
    async with playing(tmp_path / "a.db") as (ai, game):
        npc = ai.spawn("ada", Machine(Mode("go", tasks=[("count", 2, '"]<b>')], planner=counting)))
        await game.run(3)
        game.finish("tread")
        await game.run(2)
        told, plan = npc.why(), npc.plan
    assert """That step is part of count(2, '"]<b>') by one_more > count(1, '"]<b>') by one_more.""" in told
    assert why(tmp_path / "a.db", "ada") == told
    assert [(task.depth, task.name, task.kind, list(task.steps)) for task in tasks_of(plan)] == [
        (0, "count", "task", [0, 1]),
        (1, "tread", "step", [0]),
        (1, "count", "task", [1]),
        (2, "tread", "step", [1]),
        (2, "count", "task", []),
    ]
    diagram = retinue_in_process("draw", tmp_path / "a.db", "ada", "--plan").stdout
    assert diagram.strip() == draw_plan(plan, current=1)
    assert re.findall(r"(\w+) --> (\w+)", diagram) == [
        ("plan", "t0"),
        ("t0", "s0"),
        ("t0", "t2"),
        ("t2", "s1"),
        ("t2", "t4"),
    ]
    assert re.findall(r"style (\w+) fill:#ffd98a", diagram) == ["t0", "t2", "s1"]
    assert "<b>" not in diagram


async def test_a_deep_decomposition_is_cut_short():
    async with playing() as (ai, game):
        npc = ai.spawn("ada", Machine(Mode("go", tasks=[("dive", 1500)], planner=counting)))
        await game.run(3)
        way = next(line for line in npc.why().splitlines() if "part of" in line)
    assert re.findall(r"\d+", way) == ["1500", "1495", "4", "3", "2", "1"]


@pytest.mark.parametrize(
    "data",
    [
        7,
        "text",
        "[[0,5,0],1]",
        '[[0,["a"],0,"m",0,0,0,3],1]',
        "[" * 100_000,
        {"a": 1},
        ("[0]", 3),
        "[[0,[],0],1]",
        "[-1]",
    ],
    ids=range(9),
)
def test_another_planners_decomposition_is_left_alone(data):
    steps = [Step("wave")]
    assert draw_plan(Plan(steps, decomposition=data), current=0) == draw_plan(steps, current=0)

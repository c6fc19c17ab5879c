"""Domains in classic Pyhop's style, with a plain copying search as the oracle."""

import copy
import random

import pytest

from retinue import DefinitionError, Fact, Machine, Mode, Phase, pyhop
from tests.kit import calls, playing, python


@pytest.fixture(autouse=True)
def empty_domain():
    yield
    for table in (pyhop.operators, pyhop.methods, pyhop.checks):
        table.clear()
    pyhop.define_ordering(None)


def oracle(state, tasks, plan=(), stack=()):
    """An operator gets a copy of the state, and every other function the state itself."""
    if not tasks:
        return list(plan)
    (name, *args), rest = tasks[0], tasks[1:]
    if name in pyhop.operators:
        after = pyhop.operators[name](copy.deepcopy(state), *args)
        return oracle(after, rest, (*plan, tasks[0]), stack) if after else False
    if any(check(state, tasks[0], tasks, list(plan), len(plan) + len(stack), list(stack)) for check in pyhop.checks):
        return False
    for method in pyhop.methods.get(name, ()):
        subtasks = method(state, *args)
        if subtasks is not False and (found := oracle(state, subtasks + rest, plan, (*stack, tasks[0]))) is not False:
            return found
    return False


def state_of(**variables):
    state = pyhop.State("start")
    vars(state).update(variables)
    return state


def declare_travel():
    def fare(state, x, y):
        return 1.5 + 0.5 * state.dist[x][y]

    def walk(state, who, x, y):
        state.loc[who] = y
        return state

    def ride(state, who, x, y):
        state.loc[who], state.owe[who] = y, fare(state, x, y)
        return state

    def pay(state, who):
        if state.cash[who] < state.owe[who]:
            return False
        state.cash[who], state.owe[who] = state.cash[who] - state.owe[who], 0
        return state

    pyhop.declare_operators(walk, ride)
    pyhop.declare_operators(pay)
    pyhop.declare_methods(
        "travel",
        lambda state, who, x, y: state.dist[x][y] <= 2 and [("walk", who, x, y)],
        lambda state, who, x, y: [("ride", who, x, y), ("pay", who)],
    )


def test_travel_gives_a_list_of_tasks_or_false_and_prints_nothing(capsys):
    declare_travel()
    state = state_of(loc={"me": "home"}, cash={"me": 20}, owe={"me": 0}, dist={"home": {"park": 8}})
    trip = [("travel", "me", "home", "park")]
    assert pyhop.pyhop(state, trip, verbose=3) == [("ride", "me", "home", "park"), ("pay", "me")]
    assert pyhop.seek_plan(state, trip, [("wake",)], 1)[:2] == [("wake",), ("ride", "me", "home", "park")]
    assert (pyhop.pyhop(state, []), state.cash) == ([], {"me": 20})
    state.cash["me"] = 1
    assert pyhop.pyhop(state, trip) is False
    assert pyhop.pyhop(state, [("fly",)]) is False
    assert capsys.readouterr().out + python("-c", "from retinue.pyhop import *").stdout == ""


def test_the_print_functions_print(capsys):
    declare_travel()
    pyhop.print_state(state_of(cash={"me": 2}))
    pyhop.print_operators()
    pyhop.print_methods()
    assert capsys.readouterr().out.splitlines() == [
        "    start.cash = {'me': 2}",
        "OPERATORS: walk, ride, pay",
        "TASK:         METHODS:",
        "travel        <lambda>, <lambda>",
    ]


def declare_blocks():
    def move(state, block, to):
        if not state.clear[block] or not state.clear.get(to, True):
            return False
        state.clear.update({at: at != to for at in (state.pos[block], to) if at != "table"})
        state.pos[block] = to
        return state

    def is_placed(state, goal, block):
        return block == "table" or (state.pos[block] == goal.pos[block] and is_placed(state, goal, state.pos[block]))

    def arrange(state, goal):
        if pyhop.forall(state.pos, lambda block: is_placed(state, goal, block)):
            return []
        loose = [block for block in state.clear if state.clear[block] and not is_placed(state, goal, block)]
        ready = pyhop.find_if(lambda b: is_placed(state, goal, goal.pos[b]) and state.clear.get(goal.pos[b], 1), loose)
        block = ready or pyhop.find_if(lambda block: state.pos[block] != "table", loose)
        return [("move", block, goal.pos[block] if ready else "table"), ("arrange", goal)]

    pyhop.declare_operators(move)
    pyhop.declare_methods("arrange", arrange)


@pytest.mark.parametrize("seed", range(5))
async def test_blocks_with_a_goal_object(seed):
    def towers():
        order = chance.sample("abcdefgh", 8)
        return {b: "table" if not at or chance.random() < 0.3 else order[at - 1] for at, b in enumerate(order)}

    declare_blocks()
    chance, goal = random.Random(seed), pyhop.Goal("goal")
    pos, goal.pos = towers(), towers()
    state = state_of(pos=pos, clear={block: block not in pos.values() for block in pos})
    assert pyhop.pyhop(state, [("arrange", goal)]) == oracle(state, [("arrange", goal)])
    planner = pyhop.htn(facts=[Fact("pos", pos, owned=True), Fact("clear", state.clear, owned=True)])
    async with playing() as (ai, game):
        game.script("move")
        npc = ai.spawn("g", Machine(Mode("stack", tasks=[("arrange", goal)], planner=planner)))
        await game.run(25)
        assert npc.facts["pos"] == goal.pos


RECIPES = {  # what it makes and how many, the tools that it needs, what it uses up, and its time
    "chop": ("wood", 1, ["axe"], {}, 1),
    "punch": ("wood", 1, [], {}, 4),
    "saw": ("plank", 4, [], {"wood": 1}, 1),
    "whittle": ("stick", 4, [], {"plank": 2}, 1),
    "join": ("bench", 1, [], {"plank": 4}, 1),
    "make_axe": ("axe", 1, ["bench"], {"stick": 2, "plank": 3}, 1),
    "make_pick": ("pick", 1, ["bench"], {"stick": 2, "plank": 3}, 1),
    "quarry": ("cobble", 1, ["pick"], {}, 4),
    "build": ("furnace", 1, ["bench"], {"cobble": 8}, 1),
}
TOOLS = ["axe", "pick", "bench", "furnace"]


def declare_crafting(time):
    def operator_for(name, product, count, tools, uses, takes):
        def operator(state, who):
            needs = dict.fromkeys(tools, 1) | uses | {"time": takes}
            if any(getattr(state, item)[who] < amount for item, amount in needs.items()):
                return False
            for item, amount in uses.items():
                getattr(state, item)[who] -= amount
            setattr(state, product, {who: getattr(state, product)[who] + count})
            state.time[who] -= takes
            return state

        operator.__name__ = f"op_{name}"
        return operator

    def method_for(name, product, count, tools, uses, takes):
        def method(state, who):
            needs = dict.fromkeys(tools, 1) | uses
            return [*(("have_enough", who, item, amount) for item, amount in needs.items()), (f"op_{name}", who)]

        method.__name__ = name
        return method

    def produce(state, who, item):
        if item in TOOLS:
            if state.begun[item]:
                return False
            state.begun[item] = True
        return [(f"produce_{item}", who)]

    pyhop.declare_operators(*(operator_for(name, *recipe) for name, recipe in RECIPES.items()))
    items = sorted({recipe[0] for recipe in RECIPES.values()})
    for item in items:
        pyhop.declare_methods(f"produce_{item}", *(method_for(n, *r) for n, r in RECIPES.items() if r[0] == item))
    pyhop.declare_methods("produce", produce)
    pyhop.declare_methods(
        "have_enough",
        lambda state, who, item, count: getattr(state, item)[who] >= count and [],
        lambda state, who, item, count: (
            getattr(state, item)[who] < count and [("produce", who, item), ("have_enough", who, item, count)]
        ),
    )
    pyhop.add_check(lambda state, task, tasks, plan, depth, stack: task[0] == "produce_axe" and task in stack)
    pyhop.add_check(lambda state, task, tasks, plan, depth, stack: depth > 400 or state.time["me"] < 0)
    return state_of(time={"me": time}, begun=dict.fromkeys(TOOLS, False), **{item: {"me": 0} for item in items})


@pytest.mark.parametrize(
    ("item", "count", "time"), [("wood", 12, 46), ("wood", 3, 12), ("wood", 3, 9), ("furnace", 1, 90), ("stick", 5, 30)]
)
def test_a_crafting_course_gets_the_same_plan_and_its_checks_the_same_arguments(item, count, time):
    seen, tasks = [], [("have_enough", "me", item, count)]
    state = declare_crafting(time)
    pyhop.checks.insert(0, lambda state, *rest: seen.append((dict(state.begun), state.time["me"], *rest)))
    ours, by_ours = pyhop.pyhop(state, tasks), seen[:]
    seen.clear()
    assert (ours, by_ours) == (oracle(copy.deepcopy(state), tasks), seen)
    assert bool(ours) is (time != 9)
    derived = pyhop.htn().solve(state, tasks, derive=True)
    assert (calls(derived) if derived else False) == ours


@pytest.mark.parametrize("workers", ["inline", "process"])
async def test_an_npc_crafts_with_the_domain_as_it_was_when_its_planner_was_made(workers):
    state, tasks = declare_crafting(90), [("have_enough", "me", "furnace", 1)]
    plan = pyhop.pyhop(state, tasks)
    planner = pyhop.htn(facts=[Fact(name, value, owned=True) for name, value in vars(state).items() if name[0] != "_"])
    pyhop.add_check(lambda *_: True)
    async with playing(workers=workers) as (ai, game):
        for name in pyhop.operators:
            game.script(name)
        npc = ai.spawn("g", Machine(Mode("craft", tasks=tasks, planner=planner)))
        await game.run(len(plan) + 5)
        assert game.started == [name for name, _ in plan]
        assert (npc.phase, npc.facts["furnace"], npc.facts["begun"]["pick"]) == (Phase.SATISFIED, {"me": 1}, True)


def test_an_ordering_decides_which_method_is_tried_first():
    state, tasks = declare_crafting(90), [("have_enough", "me", "wood", 12)]
    assert ("op_chop", "me") in pyhop.pyhop(state, tasks)

    def shortest_first(state, task, tasks, plan, depth, stack, methods):
        is_recipe = task[0].startswith("produce_")
        return sorted(methods, key=lambda m: len(pyhop.get_subtasks(m, state, task))) if is_recipe else methods

    pyhop.define_ordering(shortest_first)
    assert pyhop.pyhop(state, tasks) == calls(pyhop.htn().solve(state, tasks, derive=True)) == [("op_punch", "me")] * 12


def test_endless_recursion_and_a_name_with_two_meanings_are_named():
    pyhop.declare_methods("walk", lambda state: [("walk",)])
    with pytest.raises(RecursionError, match=r"does \('walk',\) ever end"):
        pyhop.pyhop(state_of(), [("walk",)])
    declare_travel()
    with pytest.raises(DefinitionError, match="'walk' is both an operator and a task"):
        pyhop.pyhop(state_of(), [])

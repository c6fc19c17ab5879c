"""An NPC whose step fails neither skips work nor does it twice."""

import random
from importlib import import_module

import gtpyhop
import pytest

from retinue import Action, Fact, Facts, Machine, Mode, Outcome, Param, Phase, Things, open_runtime
from retinue.planners import Htn, Later, Query
from retinue.planners.protocol import snapshot_of
from tests.kit import calls
from tests.planners.test_gtpyhop_examples import PACKAGES
from tests.planners.test_htn_resuming import operator, steps

ADDRESSES = ["inn", "mill", "forge"]


def play(planner, tasks, failing=(), news=None, ticks=60, **facts):
    """The steps that succeed, and the NPC's facts and phase at the end. Steps are counted as they are given."""
    done, given, running = [], 0, []
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn("ada", Machine(Mode("work", tasks=tasks, planner=planner)), **facts)
        for _ in range(ticks):
            for command in ai.tick():
                running = [entry for entry in running if not (command.cancel and entry[0].name == command.name)]
                if command.cancel:
                    ai.report(command, Outcome.CANCELLED)
                    continue
                npc.observe(**(news or {}).get(given, {}))
                running.append([command, given in failing, 4 if given in (news or {}) else 0])
                given += 1
            for entry in [entry for entry in running if not entry[2]]:
                running.remove(entry)
                ai.report(entry[0], Outcome.FAILED if entry[1] else Outcome.SUCCEEDED)
                done += [] if entry[1] else [(entry[0].name, *entry[0].args)]
            for entry in running:
                entry[2] -= 1
            if npc.phase is Phase.SATISFIED:
                break
        return done, {name: npc.facts[name] for name in npc.facts}, npc.phase


def load(state, *_):
    if not state.addresses:
        return None
    state.cargo = state.addresses.pop(0)
    return state


def load_by_index(state, *_):
    state.cargo, state.loaded = state.addresses[state.loaded], state.loaded + 1
    return state


def parcel(state, by="drive"):
    return [("load", state.addresses[0]), (by, state.addresses[0])]


ROUNDS = {
    "one method": {"round": [lambda s: [*parcel(s), ("round",)] if s.addresses else []]},
    "the end first": {"round": [lambda s: not s.addresses and [], lambda s: [*parcel(s), ("round",)]]},
    "the end last": {
        "round": [lambda s: bool(s.addresses) and [*parcel(s), ("round",)], lambda s: not s.addresses and []]
    },
    "the last apart": {"round": [lambda s: len(s.addresses) == 1 and parcel(s), lambda s: [*parcel(s), ("round",)]]},
    "deferred": {"round": [lambda s: [*parcel(s), Later(("round",))] if s.addresses else []]},
    "in a subtask": {
        "round": [lambda s: [("one", s.addresses[0]), ("round",)] if s.addresses else []],
        "one": [lambda s, to: [("load", to), ("drive", to)]],
    },
    "by what is loaded": {
        "round": [lambda s: [("fetch",), ("deliver",), ("round",)] if s.addresses else []],
        "fetch": [lambda s: steps("load")],
        "deliver": [lambda s: [("drive", s.cargo)]],
    },
    "by what is loaded, later": {
        "round": [lambda s: [("load",), Later(("deliver",)), ("round",)] if s.addresses else []],
        "deliver": [lambda s: [("drive", s.cargo)]],
    },
    "by an index": {
        "round": [lambda s: [("load_by_index",), ("deliver",), ("round",)] if s.loaded < len(s.addresses) else []],
        "deliver": [lambda s: [("drive", s.cargo)]],
    },
}


def courier(methods):
    facts = [Fact("addresses", ADDRESSES, owned=True), Fact("cargo", None, owned=True), Fact("loaded", 0, owned=True)]
    driving = operator("drive", lambda s, to: to != s.closed)
    return Htn.of([load, load_by_index, driving, operator("carry")], methods, facts=[*facts, Fact("closed", None)])


@pytest.mark.parametrize("way", ROUNDS)
def test_whichever_step_fails_each_parcel_is_loaded_and_delivered_once(way):
    planner = courier(ROUNDS[way])
    whole = play(planner, [("round",)])
    assert [step[1] for step in whole[0] if step[0] == "drive"] == ADDRESSES
    for failing in range(6):
        assert play(planner, [("round",)], [failing]) == whole, failing


@pytest.mark.parametrize("trouble", [{"failing": [3]}, {"news": {2: {"closed": "mill"}}}])
def test_another_method_takes_over_the_parcel_in_hand(trouble):
    by = [lambda s, by=by: bool(s.addresses) and [*parcel(s, by), ("round",)] for by in ("drive", "carry")]
    done, _, _ = play(courier({"round": [lambda s: not s.addresses and [], *by]}), [("round",)], **trouble)
    assert done[2:] == [("load", "mill"), ("carry", "mill"), ("load", "forge"), ("drive", "forge")]


def test_a_parcel_that_cannot_be_delivered_does_not_hold_up_the_rest():
    done, _, _ = play(courier(ROUNDS["the end first"]), [("round",)], [3], {3: {"closed": "mill"}})
    assert [step[1] for step in done if step[0] == "drive"] == ["inn", "forge"]


FIGHTS = [
    ({"top": [lambda s: steps("arm", "punch"), lambda s: steps("arm")]}, []),
    ({"top": [lambda s: s.armed and steps("shoot"), lambda s: steps("arm", "punch"), lambda s: []]}, ["shoot"]),
    ({"top": [lambda s: steps("ready", "use")]}, ["disarm", "flee"]),
]


@pytest.mark.parametrize(("methods", "way_round"), FIGHTS)
def test_a_failed_step_is_still_got_round_by_another_method(methods, way_round):
    operators = [
        operator("arm", armed=True),
        operator("disarm", armed=False),
        *map(operator, ["punch", "shoot", "flee"]),
    ]
    methods = methods | {"ready": [lambda s: steps("arm"), lambda s: steps("disarm")]}
    methods["use"] = [lambda s: steps("punch" if s.armed else "flee")]
    done, _, _ = play(Htn.of(operators, methods, facts=[Fact("armed", False, owned=True)]), [("top",)], [1])
    assert [name for name, *_ in done] == ["arm", *way_round]


def test_a_key_that_held_none_and_one_that_was_absent_are_each_put_back():
    def grab(state):
        state.holding["hand"], state.holding["belt"] = "axe", "rope"
        return state

    def top(state):
        is_bare = state.holding["hand"] is None and "belt" not in state.holding
        return is_bare and [("grab",), ("chop", state.tree), ("chop", state.holding.get("belt", "nothing"))]

    planner = Htn.of(
        [grab, operator("chop")], {"top": [top]}, facts=[Fact("holding", {}, owned=True), Fact("tree", "oak")]
    )
    done, _, _ = play(planner, [("top",)], [2], {1: {"tree": "elm"}}, holding={"hand": None})
    assert done == [("grab",), ("chop", "elm"), ("chop", "nothing")]


def count(state):
    state.errands += 1
    return []


def with_route(state):
    state.errands, state.route = state.errands + 1, [state.target, "home"]
    return steps("advance", "advance")


ERRANDS = {
    "first": [lambda s: count(s) or [("pack",), ("walk", s.target)]],
    "the target first": [lambda s: count(s) or [("walk", s.target), ("pack",)]],
    "a route": [with_route],
    "in a subtask": [lambda s: [("pack",), ("counted", s.target), ("pack",)]],
    "a task before": [lambda s: [("count",), ("walk", s.target), ("pack",)]],
    "a task between": [lambda s: [("pack",), ("count",), ("walk", s.target)]],
    "a task after": [lambda s: [("pack",), ("walk", s.target), ("count",)]],
    "under a route": [lambda s: setattr(s, "route", [s.target]) or [("counted", "well")]],
}


@pytest.mark.parametrize("way", ERRANDS)
def test_a_methods_owned_write_counts_once_whatever_befalls_its_steps(way):
    advance = operator("advance", lambda s: s.route and s.route.pop(0))
    methods = {"top": [lambda s: s.fear > 50 and [], *ERRANDS[way]], "count": [count]}
    methods["counted"] = [lambda s, to: count(s) or [("walk", to), ("pack",)]]
    facts = [Fact("errands", 0, owned=True), Fact("route", [], owned=True), Fact("target", "inn"), Fact("fear", 0)]
    planner = Htn.of([operator("pack"), operator("walk"), advance], methods, facts=facts)
    for seed in range(25):
        chance = random.Random(seed)
        news = {at: chance.choice([{"target": f"mill {at}"}, {"fear": at + 1}]) for at in chance.sample(range(4), 2)}
        failing = chance.sample(range(4), chance.randrange(2))
        _, facts, phase = play(planner, [("top",)], failing, news)
        assert (facts["errands"], phase) == (1, Phase.SATISFIED), (failing, news)


def test_an_operators_and_an_actions_increments_add_to_a_methods():
    errands = Fact("errands", 0, owned=True)
    operators = [operator("pack", errands=lambda s: s.errands + 10), operator("walk")]
    methods = {"top": [lambda s: count(s) or steps("pack", "next")], "next": [lambda s: count(s) or steps("walk")]}
    planner = Htn.of(operators, methods, actions=[Action("walk", effects=[errands.add(100)])])
    assert play(planner, [("top",)])[1] == {"errands": 112}


def test_keys_from_data_work_in_the_search_and_in_a_repair():
    items, stock, want = Things("items", kind="log"), Fact("stock", {}, owned=True), Fact("want", "ore")
    item = Param("item", among=items)
    taking = Action("take", params=[item], requires=[stock[item.kind] < 2], effects=[stock[item.kind].add(1)])

    def top(state):
        return state[stock[want] == 0] and [
            ("take", 1),
            ("take", 2),
            ("tell", state.stock.get("ore", 0), state.word),
            ("told",),
        ]

    methods = {"top": [top], "told": [lambda s: [("tell", s[stock[want]], s[stock[items[1].kind]])]]}
    planner = Htn.of([operator("take"), operator("tell")], methods, facts=[want, Fact("word", "hi")], actions=[taking])
    rows = {1: {"kind": "ore"}, 2: {"kind": "ore"}}
    assert planner.solve({items: rows}, [("take", 1)] * 3).why.endswith("but stock[items[1].kind] is 2")
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(items, rows)
        npc, given = ai.spawn("ada", Machine(Mode("work", tasks=[("top",)], planner=planner))), []
        for command in (command for _ in range(15) for command in ai.tick()):
            given += [] if command.cancel else [command.args]
            if command.args == (0, "hi") and not command.cancel:
                npc.observe(word="ho")
            else:
                ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
        assert (given, npc.facts[stock]) == ([(1,), (2,), (0, "hi"), (0, "ho"), (2, 2)], {"ore": 2})


def problems_of(package, most):
    module = import_module(f"gtpyhop.examples.{package}")
    for state, todo, *_ in list(module.get_problems().values())[:most]:
        if isinstance(todo, dict):
            todo = [gtpyhop.Multigoal("goal", **{"served" if "snack" in package else "on": todo})]
        yield module.the_domain, state, todo


def after(domain, state, actions):
    state = state.copy()
    for name, *args in actions:
        state = domain._action_dict[name](state, *args)
        assert state, name
    return state


def break_each_step(domain, state, todo, most_steps):
    """Each time, the NPC does the same steps in the end, or has found another way that works."""
    if not (plan := Htn(domain).solve(state, todo)):
        return
    end, length = after(domain, state, calls(plan)), len(plan.steps)
    start = {name: type(new)() if isinstance(new, list | dict | set | int) else None for name, new in vars(end).items()}
    start |= vars(state)
    if not Htn(domain).solve(start, todo):  # a fact is always there, and this domain takes an empty one at its word
        start |= {name: new for name, new in vars(end).items() if start[name] == {}}
    given = {
        name: old for name, old in start.items() if isinstance(old, dict) and not isinstance(vars(end)[name], dict)
    }
    defaults = {name: None if name in given else old for name, old in start.items() if name != "__name__"}
    planner = Htn(domain, facts=[Fact(name, old, owned=True, typed=False) for name, old in defaults.items()])
    whole = play(planner, todo, ticks=length + 30, **given)
    assert whole[2] is Phase.SATISFIED
    for failing in range(0, length, -(-length // most_steps) or 1):
        done, facts, phase = play(planner, todo, [failing], ticks=4 * length + 30, **given)
        if (done, facts, phase) != whole:
            assert (phase, done[:failing]) == (Phase.SATISFIED, whole[0][:failing]), failing
            if all(step in whole[0] for step in done):  # then it must be a plan of the domain's own
                avoided = (whole[0][failing][0], whole[0][failing][1:])
                shorter = planner.plan(Query(Facts(snapshot_of(given, planner.facts)), (), todo, avoid=(avoided,)))
                assert done == calls(shorter), failing
            reached = after(domain, state, done)
            goals = [goal for goal in todo if isinstance(goal, gtpyhop.Multigoal)]
            assert not any(gtpyhop.m_split_multigoal(reached, goal) for goal in goals), failing
        yield failing


@pytest.mark.parametrize("package", [package for package in PACKAGES if not package.startswith(("ipc", "memory"))])
def test_gtpyhops_examples_are_repaired(package):
    [(domain, state, todo)] = problems_of(package, 1)
    assert list(break_each_step(domain, state, todo, 3))


def test_none_may_be_a_key():
    def tally(state):
        state.votes[None] += 1
        return state

    facts = [Fact("votes", {None: 0, "me": 5}, owned=True)]
    planner = Htn.of([tally], {"top": [lambda s: steps("tally") * (3 - s.votes[None])]}, facts=facts)
    assert play(planner, [("top",)], [1])[:2] == (steps("tally") * 3, {"votes": {None: 3, "me": 5}})

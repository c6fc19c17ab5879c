"""A domain gives GTPyhop's plan, whatever ordinary Python it uses."""

import copy
import json
import pickle
import random
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque

import gtpyhop
import pytest

from retinue import Fact, Machine, Mode, Outcome, open_runtime
from retinue.planners import Htn
from tests.kit import calls, playing
from tests.planners.test_gtpyhop_examples import backtracking  # noqa: F401
from tests.planners.test_htn_state import DEEP_MEDDLINGS


def domain_of(*operators, **methods):
    domain = gtpyhop.Domain("ordinary")
    gtpyhop.declare_actions(*operators)
    for task, its_methods in methods.items():
        gtpyhop.declare_task_methods(task, *its_methods)
    gtpyhop.set_verbose_level(0)
    return domain


def start():
    people = {"me": {"at": "inn", "bag": ["rope"], "foe": None}, "you": {"at": "mill", "bag": [], "foe": "me"}}
    variables = {"stock": {"wood": 2, "ore": 1, "gem": None}, "empty": {}, "odd": {None: 1, (1, 2): 3, 4: 5}}
    return gtpyhop.State("start", **variables, people=people, seen={3, 1}, route=["a", "b"], gold=5, said="")


def say(state, text):
    state.said = text
    return state


def chop(state):
    state.stock["wood"] += 1
    state.people["me"]["bag"].append("log")
    return state


def variables(state):
    return {name: value for name, value in vars(state).items() if name not in ("__name__", "odd", "seen")}


def by_pattern(state):
    match state.people:
        case {"me": {"foe": None, **others}}:
            return others


LOOKS = [
    lambda s: json.dumps(s.stock),
    lambda s: json.dumps([s.empty, s.people], sort_keys=True),
    lambda s: json.dumps(variables(s), indent=1),
    lambda s: sorted(vars(s)),
    lambda s: sorted(s.state_vars()),
    lambda s: [name for name in dir(s) if name in ("gold", "stock")],
    lambda s: pickle.loads(pickle.dumps(s.people)),
    lambda s: (variables(twin := pickle.loads(pickle.dumps(s))), type(twin)),
    lambda s: [variables(copy.copy(s)), variables(copy.deepcopy(s)), variables(s.copy())],
    lambda s: (s == s.copy(), s.copy() != s, s == start()),
    lambda s: (copy.copy(s.stock), copy.deepcopy(s.people), s.stock.copy()),
    lambda s: (sorted(s.stock), [*reversed(s.stock)], [*s.odd.items()], len(s.stock), bool(s.empty), not s.stock),
    lambda s: (s.stock | {"ore": 9}, {"ore": 9} | s.stock, s.stock | s.empty, {**s.odd, **s.stock}, dict(s.stock, a=1)),
    lambda s: (s.stock == {"wood": 3, "ore": 1, "gem": None}, s.empty == {}, s.stock != s.empty, [s.empty] == [{}]),
    lambda s: (sorted(s.stock.keys() & {"ore", "tin"}), sorted(set(s.people)), sorted(s.seen | {2}), s.seen <= {1, 3}),
    lambda s: ("gem" in s.stock, "tin" in s.stock, s.stock.get("gem", 0), s.stock.get("tin", 0), s.odd[None]),
    lambda s: (Counter(s.odd), OrderedDict(s.stock), defaultdict(int, s.stock), dict(ChainMap(s.empty, s.stock))),
    lambda s: (f"{s.stock}", "{wood}".format(**s.stock), "{ore}".format_map(s.stock)),
    lambda s: (max(s.odd, key=s.odd.get), dict.fromkeys(s.stock), dict(zip(s.stock, s.route, strict=False))),
    lambda s: (hasattr(s, "gold"), hasattr(s, "tin"), getattr(s, "tin", 7), isinstance(s.stock, dict)),
    lambda s: (s.route[::-1], s.route + ["c"], deque(s.route), json.dumps(s.route), s.route == ["a", "b"]),  # noqa: RUF005
    by_pattern,
]


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("first", [[], [("chop",)]])
def test_a_function_sees_what_it_would_under_gtpyhop(look, first):
    def note(state):
        state.said = repr(look(state))
        return state

    domain = domain_of(say, chop, note, tell=[lambda s: [("say", f"{look(s)!r} after {s.said}")]])
    tasks = [*first, ("tell",), ("note",), ("tell",)]
    theirs = gtpyhop.find_plan(start(), tasks)
    assert [calls(Htn(domain).solve(start(), tasks, derive=derive)) for derive in (False, True)] == [theirs] * 2
    facts = [Fact(name, value, owned=True, typed=False) for name, value in vars(start()).items() if name != "__name__"]
    machine, given = Machine(Mode("work", tasks=tasks, planner=Htn(domain, facts=facts))), []
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn("ada", machine)
        for command in (command for _ in range(8) for command in ai.tick()):
            given.append((command.name, *command.args))
            ai.report(command, Outcome.SUCCEEDED)
    assert given == theirs


@pytest.mark.parametrize(
    ("handed", "shown"),
    [
        (lambda s: s.stock, dict),
        (lambda s: {"all": [s.stock]}, repr),
        (lambda s: s.stock.items(), list),
        (lambda s: s.people["me"]["bag"], list),
        (lambda s: s, variables),
        (lambda s: gtpyhop.Multigoal("goal", stock=s.stock), variables),
    ],
)
def test_what_is_handed_to_a_task_is_not_changed_by_the_steps_before_that(handed, shown):
    domain = domain_of(
        say, chop, top=[lambda s: [("chop",), ("tell", handed(s))]], tell=[lambda s, it: [("say", repr(shown(it)))]]
    )
    assert calls(Htn(domain).solve(start(), [("top",)])) == gtpyhop.find_plan(start(), [("top",)])


def test_a_variable_that_an_operator_deletes_from_its_copy_is_gone():
    def spend(state):
        del (state := state.copy()).gold
        return state

    domain = domain_of(say, spend, tell=[lambda s: [("say", str(hasattr(s, "gold")))]])
    assert calls(Htn(domain).solve(start(), [("spend",), ("tell",)]))[1] == ("say", "False")


@pytest.mark.parametrize("derive", [False, True])
def test_what_a_method_writes_stays_until_a_step_before_it_is_taken_back(derive):
    meddlings = [*DEEP_MEDDLINGS[:-3], lambda s, k: s.marks.add(k), lambda s, k: s.items.__iadd__([k])]
    begin = {"table": {"a": 1}, "count": 0, "items": [], "nested": {"a": []}, "marks": set(), "said": ""}
    begin["deep"] = {"a": {"bag": [], "inner": {}}, "b": {"n": 1}}

    def meddle(state, kind, key):
        meddlings[kind](state, key)
        state.said += "."
        return state

    def method_that(ends):
        kind, key = chance.randrange(len(meddlings)), chance.choice("abc")
        return lambda state: meddle(state, kind, key) and ends

    def tell(state):
        return [("say", repr((variables(state), sorted(state.marks))).replace(repr(state.marks), ""))]

    for seed in range(150):
        chance = random.Random(seed)
        step = [("meddle", chance.randrange(len(meddlings)), chance.choice("abc")) for _ in range(3)]
        doomed = method_that([("inner",), step[0], ("inner",), ("never",)])
        methods = {
            "top": [method_that(None), doomed, lambda s, kept=step[1]: [kept, ("inner",), ("tell",)]],
            "tell": [tell],
        }
        domain = domain_of(say, meddle, **methods, inner=[method_that(False), method_that([])], never=[lambda s: None])
        state, tasks = gtpyhop.State("start", **begin), [step[2], ("top",)]
        ours = Htn(domain).solve(state, tasks, derive=derive)
        assert calls(ours) == gtpyhop.find_plan(state.copy(), tasks), seed


def test_with_bare_functions_backing_up_undoes_what_a_method_wrote():
    def mark(state):
        state.seen.add(9)
        state.route.append("z")
        state.gold = 0

    planner = Htn.of([say], {"top": [mark, lambda s: [("say", (sorted(s.seen), s.route, s.gold))]]})
    assert calls(planner.solve(start(), [("top",)])) == [("say", ([1, 3], ["a", "b"], 5))]


async def test_a_declining_methods_write_is_still_seen_when_its_task_is_reconsidered():
    def by_the_front(state):
        state.tried["front"] = True

    def by_the_next(state):
        return [("chop",), ("say", f"{next(door for door in state.tried if not state.tried[door])} {state.word}")]

    facts = [
        Fact("tried", {"front": False, "back": False}, owned=True),
        Fact("word", "door"),
        Fact("said", "", owned=True),
    ]
    facts += [Fact(name, getattr(start(), name), owned=True, typed=False) for name in ("stock", "people")]
    planner = Htn(domain_of(say, chop, enter=[by_the_front, by_the_next]), facts=facts)
    async with playing() as (ai, game):
        game.script("chop")
        npc = ai.spawn("ada", Machine(Mode("go", tasks=[("enter",)], planner=planner)))
        await game.run(5)
        npc.observe(word="gate")
        await game.run(5)
        assert [command.args for _, command in game.orders if not command.cancel] == [
            (),
            ("back door",),
            ("back gate",),
        ]


PLACES = range(1000)
pick = random.choice


class Dice:
    def __init__(self):
        self.generator = random.Random()

    def roll(self):
        return self.generator.choice(PLACES)


dice = Dice()


def imported_on_the_spot():
    from random import randrange

    return randrange(1000)


DRAWS = {
    "module": lambda: random.choice(PLACES),
    "function": lambda: pick(PLACES),
    "object": lambda: dice.roll(),
    "import": imported_on_the_spot,
}


def walk(state, to):
    return state


def strolls(draw, seed, workers="inline"):
    planner = Htn.of([walk], {"stroll": [lambda state: [("walk", draw())]]})
    machine = Machine(Mode("stroll", tasks=[("stroll",)], planner=planner))
    with open_runtime(workers=workers, lockstep=True, seed=seed) as ai:
        for number in range(12):
            ai.spawn(number, machine)
        return [command.args[0] for _ in range(6) for command in ai.tick()]


@pytest.mark.parametrize("draw", DRAWS)
def test_each_npc_draws_by_the_seed_and_the_games_own_numbers_are_left_alone(draw):
    before = random.getstate(), dice.generator.getstate()
    first = strolls(DRAWS[draw], 1)
    assert (random.getstate(), dice.generator.getstate()) == before
    assert (len(first), len(set(first)) > 9) == (12, True)
    assert strolls(DRAWS[draw], 1) == first != strolls(DRAWS[draw], 2)


@pytest.mark.parametrize("draw", ["module", "function"])
def test_a_worker_process_draws_the_same(draw):
    assert strolls(DRAWS[draw], 1, "process") == strolls(DRAWS[draw], 1)


def test_with_worker_threads_the_draws_are_still_not_shared():
    assert len(set(strolls(DRAWS["module"], 1, "thread"))) > 9


def test_a_domain_that_only_lives_beside_random_is_still_cached():
    methods = {"top": [lambda s: [("say", json.dumps(copy.deepcopy(s.stock)))] * s[Fact("gold", 1)]]}
    assert Htn(domain_of(say, chop, **methods), facts=start()).cacheable

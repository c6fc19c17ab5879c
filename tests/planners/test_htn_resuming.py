"""What an `Htn` answers when it is asked about a plan that is under way."""

import enum
import random

import gtpyhop
import pytest
from msgspec.structs import replace

from retinue import Action, DefinitionError, Fact, Facts, Param, predict
from retinue.planners import Achieve, Goap, Htn, Later, NoPlan, OutOfBudget, Progress, Query, Read, tasks_of
from tests.kit import calls


class Walkthrough:
    """Plays an NPC's part: it keeps the facts, does the steps, and asks again."""

    def __init__(self, planner, *tasks, **facts):
        self.planner, self.tasks, self.plan, self.done = planner, tasks, None, 0
        self.facts = {name: declared.default for name, declared in planner.facts.items()}
        self.ask(**facts)

    def ask(self, under_way=True, avoid=(), budget=50_000, **changes):
        self.facts |= changes
        progress = self.plan and Progress(self.plan, self.done, under_way and self.done < len(self.plan.steps))
        tasks = [
            tuple(self.facts[part.name] if isinstance(part, Fact) else part for part in task)
            if type(task) is tuple
            else task
            for task in self.tasks
        ]
        query = Query(Facts(self.facts), (), tasks, budget, avoid, self.planner.facts, progress=progress)
        if not (result := self.planner.plan(query)):
            return result
        given = [part.name for task in self.tasks if type(task) is tuple for part in task if isinstance(part, Fact)]
        arguments = [Read(name, None, "", None, self.facts[name]) for name in given]
        self.plan, self.done = replace(result, premises=(*result.premises, *arguments)), 0
        return " ".join(map(str, result.steps)).replace("'", "")

    def do(self, count=1):
        actions = {action.name: action for action in self.planner.actions}
        for step in self.plan.steps[self.done : self.done + count]:
            ruled = actions[step.name].rules(step.args).effects if step.name in actions else ()
            after = predict([*ruled, *step.effects], Facts(self.facts))
            self.facts = {name: after[name] for name in after}
        self.done += count
        return self

    @property
    def premises(self):
        return sorted(map(str, self.plan.premises))


def operator(name, needs=lambda s, *args: True, **sets):
    def apply(state, *args):
        if not needs(state, *args):
            return None
        for fact, value in sets.items():
            setattr(state, fact, value(state, *args) if callable(value) else value)
        return state

    apply.__name__ = name
    return apply


def planner_of(methods, *operators, **facts):
    plain = [operator(name) for name in ("a", "b", "c", "d", "hit", "flee")]
    walk = operator("walk", at=lambda s, to: to)
    declared = [value if isinstance(value, Fact) else Fact(name, value, typed=False) for name, value in facts.items()]
    return Htn.of([*plain, walk, *operators], methods, facts=[Fact("at", "home"), *declared])


def steps(*names):
    return [(name,) for name in names]


def test_premises_are_what_methods_and_rejected_branches_read_and_what_went_into_that():
    methods = {
        "top": [lambda s: [("guarded",), ("a",)], lambda s: s.calm and [("pay",), ("copy",), ("visit",)]],
        "visit": [lambda s: [("walk", s.dest)]],
    }
    planner = planner_of(
        methods,
        operator("guarded", lambda s: s.key),
        operator("pay", lambda s: s.gold > 0 and s.calm),
        operator("copy", dest=lambda s: s.target),
        key=False,
        calm=True,
        gold=3,
        dest=None,
        target="well",
        unread=0,
    )
    npc = Walkthrough(planner, ("top",))
    assert npc.premises == ["calm", "dest", "key", "target"]
    assert npc.ask(target="barn") == "pay copy walk(barn)"
    assert Walkthrough(planner, ("pay",)).premises == []


def test_a_search_too_large_to_log_loses_no_premise():
    methods = {
        "top": [lambda s: [("count",), ("copy",), ("visit",)]],
        "count": [lambda s: [("a", sum(s.stock[n] for n in range(500)))]],
        "visit": [lambda s: [("walk", s.dest)]],
    }
    facts = {"stock": Fact("stock", dict.fromkeys(range(500), 1)), "dest": None, "target": "well"}
    npc = Walkthrough(planner_of(methods, operator("copy", dest=lambda s: s.target), **facts), ("top",))
    assert {"dest", "target", "stock[499]"} <= {*npc.premises}
    assert npc.ask(target="barn") == "a(500) copy walk(barn)"


def test_a_method_of_higher_priority_takes_over_at_any_depth_and_a_lower_one_does_not():
    methods = {
        "top": [lambda s: s.fire and steps("flee"), lambda s: steps("a", "mid", "last")],
        "mid": [lambda s: s.high and steps("hit"), lambda s: s.usual and steps("b", "c"), lambda s: steps("d")],
        "last": [lambda s: s.late and steps("hit"), lambda s: steps("d")],
    }
    npc = Walkthrough(planner_of(methods, fire=False, high=False, usual=True, late=False), ("top",)).do(2)
    assert npc.ask(usual=False) == "c d"
    assert npc.ask(late=True) == "c hit"
    assert npc.ask(high=True) == "hit hit"
    assert npc.ask(high=False, late=False, usual=True) == "hit hit"
    assert npc.ask(fire=True) == "flee"


def test_a_finished_task_is_not_reopened():
    methods = {"first": [lambda s: s.high and steps("hit"), lambda s: steps("a")]}
    npc = Walkthrough(planner_of(methods, high=False), ("first",), ("b",)).do()
    assert (npc.ask(high=True), npc.premises) == ("b", [])


def test_the_plans_own_effects_are_no_reason_to_switch_but_may_join_one():
    methods = {
        "top": [
            lambda s: s.armed and s.sees and steps("hit"),
            lambda s: (s.power == 1 or s.urged) and s.hp > 10 and steps("d"),
            lambda s: steps("arm", "a", "b"),
        ]
    }
    arm = operator("arm", armed=True, power=lambda s: s.power + 1)
    planner = planner_of(methods, arm, armed=False, sees=False, power=0, hp=80, urged=False)
    npc = Walkthrough(planner, ("top",))
    assert {"sees", "hp"} <= {*npc.premises}, "they are read only once the first step is done"
    assert npc.do().ask(hp=79) == "a b"
    assert npc.do().ask(hp=78) == "b"
    assert npc.ask(urged=True) == "d"
    assert Walkthrough(planner, ("top",)).do().ask(sees=True) == "hit"

    shown = Walkthrough(planner, ("top",))
    assert shown.ask(power=1, armed=True, hp=79) == "arm a b"
    shown.done = 1
    assert shown.ask(hp=78) == "a b"


def put(state, key, value):
    state.bag[key] = value
    return state


def test_what_a_method_reads_after_one_step_is_not_mixed_up_with_what_later_steps_write():
    methods = {
        "top": [
            lambda s: s.bag["hand"] and s.bag["pouch"] is True and steps("hit"),
            lambda s: [("put", "hand", "torch"), ("put", "pouch", {"coins": 1}), ("a",)],
        ]
    }
    npc = Walkthrough(planner_of(methods, put, bag={"hand": None, "pouch": False}), ("top",))
    assert "bag['pouch']" in npc.premises, "its value is read before a later step puts a dict there"
    assert npc.do().ask(under_way=False, bag={"hand": "torch", "pouch": True}) == "hit"


def test_a_key_that_held_none_is_still_there_when_a_method_is_shown_the_old_facts():
    methods = {"top": [lambda s: s.bag["hand"] is None and [("put", "hand", "axe"), ("walk", s.dest), ("a",)]]}
    npc = Walkthrough(planner_of(methods, put, bag={"hand": None}, dest="wood"), ("top",))
    assert npc.do().ask(dest="hill") == "walk(hill) a"


@pytest.mark.parametrize(("key", "is_tried"), [("hand", True), ("belt", False)])
def test_a_method_that_was_passed_over_is_tried_again_only_after_a_write_to_a_key_that_was_read(key, is_tried):
    seen = []

    def fight(state):
        seen.append(state.bag["hand"])
        return state.bag["hand"] and state.foe and steps("hit")

    methods = {"top": [fight, lambda s: [("put", key, "sword"), ("a",)]]}
    npc = Walkthrough(planner_of(methods, put, bag={"hand": None, "belt": None}, foe=None), ("top",))
    assert (seen, "foe" in npc.premises) == ([None, "sword"] if is_tried else [None], is_tried)


@pytest.mark.parametrize(
    "write",
    [("bag", "hand", {"holds": "sword"}), ("bag", "hand", "holds", "sword"), ("bag", {"hand": {"holds": "sword"}})],
)
def test_a_write_at_any_depth_can_let_a_method_read_further(write):
    def arm(state):
        *outer, last, value = write
        table = vars(state)
        for key in outer:
            table = table[key]
        table[last] = value
        return state

    methods = {"top": [lambda s: s.bag["hand"]["holds"] and s.foe and steps("hit"), lambda s: steps("arm", "a")]}
    npc = Walkthrough(planner_of(methods, arm, bag={"hand": {"holds": None}}, foe=None), ("top",))
    assert "foe" in npc.premises


def test_a_fact_with_a_grain_is_compared_with_its_exact_old_value():
    methods = {"top": [lambda s: s.hp <= 30 and steps("flee"), lambda s: steps("a")]}
    assert Walkthrough(planner_of(methods, hp=Fact("hp", 35, grain=10)), ("top",)).ask(hp=20) == "flee"


def test_a_method_that_was_passed_over_for_a_failed_step_stays_so():
    planner = planner_of({"top": [lambda s: steps("a"), lambda s: s.hp and steps("b", "c")]}, hp=9)
    npc = Walkthrough(planner, ("top",))
    assert npc.ask(under_way=False, avoid=(("a", ()),)) == "b c"
    assert npc.ask(hp=8) == "b c"


def test_arguments_follow_the_facts_and_what_is_done_for_any_target_stays_done():
    methods = {"kill": [lambda s, who: [("a",), ("walk", who), ("hit", who)]], "hunt": [lambda s: [("kill", s.prey)]]}
    planner = planner_of(methods, prey="elk")
    for task in [("hunt",), ("kill", Fact("prey", "elk"))]:
        assert Walkthrough(planner, task).do(2).ask(prey="boar") == "walk(boar) hit(boar)"


def test_an_argument_that_the_plan_itself_has_changed_is_kept():
    errand = {
        "errand": [lambda s: [("back", s.at, s.word)]],
        "back": [lambda s, to, word: [("walk", "shop"), ("a", word), ("walk", to)]],
    }
    for task in [("errand",), ("back", Fact("at", "home"), Fact("word", "hi"))]:
        npc = Walkthrough(planner_of(errand, word="hi"), task).do()
        assert npc.ask(word="ho") == "a(ho) walk(home)"
        assert npc.ask(word="ha") == "a(ha) walk(home)"


def test_a_lapsed_condition_keeps_the_plan_but_a_lost_argument_does_not():
    methods = {
        "top": [
            lambda s: s.sees and s.ammo > 0 and s.door is not None and [("a", 1), ("walk", f"door {s.door}")],
            lambda s: steps("d"),
        ]
    }
    npc = Walkthrough(planner_of(methods, sees=True, ammo=1, door=3), ("top",))
    assert npc.ask(sees=False, ammo=0) == "a(1) walk(door 3)"
    assert "door" in npc.premises
    assert npc.ask(door=4) == "a(1) walk(door 4)"
    assert npc.ask(door=None) == "d"


def test_a_method_that_picks_at_random_is_not_asked_to_pick_again():
    chance = random.Random(1)
    methods = {"top": [lambda s: s.fire and s.hp < 0 and [], lambda s: [("walk", chance.random())]]}
    npc = Walkthrough(planner_of(methods, fire=False, hp=1), ("top",))
    first = calls(npc.plan)
    npc.ask(fire=True)
    assert calls(npc.plan) == first


def workshop():
    methods = {
        "job": [lambda s: [("pay",), ("walk", "bench"), ("make",), ("d",)], lambda s: [("pay",), ("buy",)]],
        "make": [lambda s: steps("cut", "nail"), lambda s: steps("cut", "glue")],
    }
    return planner_of(
        methods,
        *map(operator, ("pay", "cut")),
        operator("nail", lambda s: s.nails and s.at == "bench"),
        operator("glue", lambda s: s.paste and s.at == "bench"),
        operator("buy", lambda s: s.shop),
        **dict.fromkeys(("nails", "paste", "shop"), True),
    )


def test_repair_climbs_only_as_far_as_it_must_and_repeats_only_what_was_undone():
    npc = Walkthrough(workshop(), ("a",), ("job",), ("b",)).do(4)
    assert npc.ask(False, nails=False) == "glue d b"
    assert npc.ask(False, at="ditch") == "walk(bench) glue d b"
    assert npc.ask(paste=False) == "buy b"
    refusal = npc.ask(False, shop=False)
    assert (type(refusal), refusal.chain[0]) == (NoPlan, "job")


def test_a_step_ahead_is_repaired_while_the_open_one_runs_on_whatever_it_has_used_up():
    methods = {"top": [lambda s: steps("spend", "use")], "use": [lambda s: steps("guarded"), lambda s: steps("b")]}
    spend = operator("spend", lambda s: s.gold >= 5, gold=lambda s: s.gold - 5)
    guarded = operator("guarded", lambda s: s.key and s.gold == 0)
    npc = Walkthrough(planner_of(methods, spend, guarded, gold=5, key=True), ("top",))
    assert npc.ask(gold=0) == "spend guarded"
    assert npc.ask(key=False) == "spend b"


def test_a_method_that_counts_what_is_done_has_nothing_skipped():
    methods = {
        "top": [
            lambda s: s.axe and [*steps("chop") * (3 - s.wood), ("a",)],
            lambda s: [*steps("chop") * (3 - s.wood), ("b",)],
        ]
    }
    npc = Walkthrough(planner_of(methods, operator("chop", wood=lambda s: s.wood + 1), wood=0, axe=False), ("top",))
    assert npc.do().ask() == "chop chop b"
    assert npc.ask(axe=True) == "chop chop a"


def test_a_priority_check_that_runs_out_of_budget_leaves_the_plan_as_it_is():
    methods = {
        "top": [lambda s: s.fire and steps("spin"), lambda s: steps("a", "b")],
        "spin": [lambda s: steps("spin")],
    }
    npc = Walkthrough(planner_of(methods, fire=False), ("top",)).do()
    assert npc.ask(fire=True, budget=300) == "b"
    assert type(npc.ask(False, avoid=(("b", ()),), budget=300)) is OutOfBudget


def test_after_a_patch_that_renames_a_method_it_plans_afresh():
    def old(state):
        return steps("a", "b")

    def new(state):
        return steps("a", "c")

    npc = Walkthrough(planner_of({"top": [old]}), ("top",)).do()
    npc.planner = planner_of({"top": [lambda s: None, old]})
    assert npc.ask() == "b"
    npc.planner = planner_of({"top": [new]})
    assert npc.ask() == "a c"


def test_arguments_that_are_no_plain_data_reach_their_methods_as_they_are():
    mood, tool = enum.Enum("Mood", ["CALM"]), object()
    domain = gtpyhop.Domain("objects")
    gtpyhop.declare_actions(operator("put", loc=lambda s, who, to: {**s.loc, who: to}), operator("a"))
    gtpyhop.declare_unigoal_methods("loc", lambda s, who, to: [("put", who, to)])
    gtpyhop.declare_multigoal_methods(gtpyhop.m_split_multigoal)
    goal = gtpyhop.Multigoal("goal", loc={"x": 1, "y": 2})

    def use(state, *args):
        assert args == (tool, mood.CALM, [1], float("inf"), 2**70, tuple(range(99)))
        return [goal, ("a", state.word)]

    gtpyhop.declare_task_methods("top", lambda s: [("use", tool, mood.CALM, [1], 1e999, 2**70, tuple(range(99)))])
    gtpyhop.declare_task_methods("use", use)
    npc = Walkthrough(Htn(domain, facts=[Fact("loc", {"x": 0, "y": 0}), Fact("word", "hi")]), ("top",)).do()
    assert npc.ask(word="ho") == "put(y, 2) a(ho)"
    assert tasks_of(npc.plan)[1].args == ("<object>", 1, (1,), "<inf>", "<int>", "<tuple>")


def test_the_decomposition_reads_as_rows():
    npc = Walkthrough(workshop(), ("job",), Later(("make",))).do(2)
    npc.ask()
    assert [(row.depth, (row.name, *row.args), row.kind, row.steps) for row in tasks_of(npc.plan)] == [
        (0, ("job",), "task", range(3)),
        (1, ("pay",), "done", range(0)),
        (1, ("walk", "bench"), "done", range(0)),
        (1, ("make",), "task", range(2)),
        (2, ("cut",), "step", range(1)),
        (2, ("nail",), "step", range(1, 2)),
        (1, ("d",), "step", range(2, 3)),
        (0, ("make",), "later", range(0)),
    ]


def expedition():
    methods = {
        "top": [lambda s: s.fire and steps("flee"), lambda s: [("walk", "cave"), Later(("fight",)), ("d",)]],
        "fight": [lambda s: s.foe and [("hit", s.foe)]],
    }
    return planner_of(methods, fire=False, foe=None)


def test_a_deferred_task_is_decomposed_on_arrival():
    npc = Walkthrough(expedition(), ("top",), ("a",))
    assert (calls(npc.plan), npc.plan.partial, npc.premises) == ([("walk", "cave")], True, ["fire"])
    assert type(npc.do().ask()) is NoPlan, "it does not travel again to put the question off"
    assert (npc.ask(foe="bat"), npc.plan.partial) == ("hit(bat) d a", False)
    assert npc.ask(fire=True) == "flee a"
    solved = expedition().solve({}, [("top",)])
    assert (calls(solved), solved.partial) == ([("walk", "cave")], True)
    assert calls(expedition().solve({"foe": "rat"}, [Later(("fight",))])) == [("hit", "rat")]
    with pytest.raises(DefinitionError, match="one task"):
        Later("fight")


def test_facts_among_a_deferred_tasks_arguments_are_read_on_arrival():
    npc = Walkthrough(expedition(), ("a",), Later(("walk", Fact("foe", None))), Later(("fight",)))
    assert npc.premises == []
    assert npc.do().ask(foe="bat") == "walk(bat)"
    assert npc.ask(foe="rat") == "walk(rat)"
    assert npc.do().ask() == "hit(rat)"


def test_an_endless_recursion_takes_no_more_room_as_it_goes():
    methods = {
        "top": [lambda s: s.fire and steps("flee"), lambda s: [("patrol", s.word, 0)]],
        "patrol": [lambda s, word, lap: [("leg", word, lap)]],
        "leg": [lambda s, word, lap: [("walk", lap), ("a", word), Later(("patrol", word, lap + 1))]],
    }
    npc, sizes = Walkthrough(planner_of(methods, fire=False, word="hi"), ("top",)), []
    for lap in range(1, 200):
        assert npc.do(2).ask() == f"walk({lap}) a(hi)"
        sizes.append(len(repr(npc.plan.decomposition)))
    assert sizes[-1] == sizes[130] < 1500
    assert npc.ask(word="ho").endswith("a(ho)")
    assert npc.ask(fire=True) == "flee"


def test_a_deep_tree_needs_no_stack():
    methods = {"count": [lambda s, k: None if k else [], lambda s, k: [("a",), ("count", k - 1), ("b",)]]}
    npc = Walkthrough(planner_of(methods), ("count", 2000)).do(1500)
    assert npc.ask() == " ".join(["a"] * 500 + ["b"] * 2000)


loaded, dead, knife, near = Fact("loaded", False), Fact("dead", {}), Fact("knife", False), Fact("near", False)
foe = Param("foe", among=Fact("foes", ("bat", "rat")))
FIGHTING = [
    Action("load", effects=[loaded.set(True)]),
    Action("shoot", params=[foe], requires=[loaded, ~Fact("jammed", False)], effects=[dead[foe].set(True)], cost=3),
    Action("close", effects=[near.set(True)]),
    Action("stab", params=[foe], requires=[knife, near], effects=[dead[foe].set(True)]),
]


def fighter(*before):
    methods = {
        "top": [lambda s: [*before, ("fight", s.prey), ("d",)]],
        "fight": [Achieve(lambda s, who: [dead[who]], Goap(FIGHTING)), lambda s, who: steps("flee")],
    }
    return planner_of(methods, operator("find", knife=True), prey="bat")


def test_goap_plans_one_task_on_the_predicted_state():
    assert calls(fighter().solve({}, [("top",)])) == [("load",), ("shoot", "bat"), ("d",)]
    assert calls(fighter(("find",)).solve({}, [("top",)])) == [("find",), ("close",), ("stab", "bat"), ("d",)]
    assert calls(fighter().solve({"jammed": True}, [("top",)])) == [("flee",), ("d",)]
    assert {"load", "stab"} <= fighter().step_names
    alone = planner_of({"fight": [Achieve([dead["bat"]], Goap(FIGHTING))]})
    assert str(alone.solve({"jammed": True}, [("fight",)])).startswith("no plan for fight: fight > achieve has no plan")
    assert type(alone.solve({}, [("fight",)], budget=3)) is OutOfBudget


def test_goaps_part_is_kept_while_it_works_and_repaired_when_it_does_not():
    npc = Walkthrough(fighter(), ("top",))
    assert npc.premises == ["dead['bat']", "foes", "prey"]
    assert npc.do().ask(knife=True) == "shoot(bat) d"
    assert npc.ask(False, jammed=True) == "close stab(bat) d"
    assert npc.ask(prey="rat") == "close stab(rat) d"
    assert npc.ask(dead={"rat": True}) == "d"


def test_goaps_jobs_are_not_done_twice():
    first, second = Action("first"), Action("second", requires=[loaded])
    planner = planner_of({"top": [Achieve([first, second], Goap([first, second, FIGHTING[0]]))]})
    npc = Walkthrough(planner, ("top",), loaded=True)
    npc.do([step.name for step in npc.plan.steps].index("first") + 1)
    assert npc.ask(False, loaded=False) == "load second"


def random_domain(chance, deferring):
    """Methods that test flags, and hand a fact on as an argument. Operators need and set flags."""
    flags = [f"f{n}" for n in range(5)]

    def test():
        wanted = {flag: chance.random() < 0.5 for flag in chance.sample(flags, chance.randrange(3))}
        return lambda s, *_: all(getattr(s, flag) == value for flag, value in wanted.items())

    def method(level):
        applies, names = test(), [f"op{n}" for n in range(6)] + [f"t{n}" for n in range(level + 1, 4)] * 3
        chosen = [(chance.choice(names), chance.random() < deferring) for _ in range(chance.randrange(4))]
        return lambda s, _: (
            applies(s) and [Later((name, s.target)) if is_later else (name, s.target) for name, is_later in chosen]
        )

    operators = [operator(f"op{n}", test(), **{chance.choice(flags): chance.random() < 0.5}) for n in range(6)]
    methods = {f"t{level}": [method(level) for _ in range(3)] for level in range(4)}
    return planner_of(methods, *operators, target=0, noise=0, **{flag: chance.random() < 0.5 for flag in flags}), flags


@pytest.mark.parametrize("seeds", [range(first, first + 100) for first in range(0, 400, 100)])
def test_on_random_domains_a_plan_holds_until_there_is_news_and_then_works_on_the_present_target(seeds):
    asked = 0
    for seed in seeds:
        planner, flags = random_domain(chance := random.Random(seed), 0.2 * (seed % 2))
        npc = Walkthrough(planner, ("t0", Fact("target", 0)), ("t1", Fact("target", 0)))
        kept = False
        while npc.plan and npc.plan.steps and (asked := asked + 1) % 20:
            npc.do(chance.randrange(len(npc.plan.steps)))
            rest, is_open = calls(npc.plan)[npc.done :], chance.random() < 0.5 or (kept and not npc.done)
            npc.ask(is_open, noise=asked)
            # A task ahead that once failed on arrival may be put off anew, as what comes after a Later is not checked.
            sure = int(is_open) if npc.plan.partial else None
            assert calls(npc.plan)[:sure] == rest[:sure], seed
            if chance.random() < 0.3:
                is_open = not npc.do(len(npc.plan.steps)).plan.partial
                if is_open:
                    break
            flag, open_call = chance.choice(flags), is_open and rest[0]
            news = {"target": asked} if chance.random() < 0.3 else {flag: not npc.facts[flag]}
            if not isinstance(npc.ask(is_open, **news), str):
                break
            new = calls(npc.plan)
            assert {target for _, target in new} <= {npc.facts["target"]}, seed
            kept = new[:1] == [open_call]
            start = predict(npc.plan.steps[0].effects if kept else (), Facts(npc.facts))
            assert calls(planner.solve({name: start[name] for name in start}, new[kept:])) == new[kept:], seed
    assert asked > 100


def test_what_a_method_reads_only_late_in_a_long_plan_is_a_premise():
    methods = {"top": [lambda s: s.laps >= 200 and s.foe and steps("hit"), lambda s: steps("lap") * 201]}
    npc = Walkthrough(planner_of(methods, operator("lap", laps=lambda s: s.laps + 1), laps=0, foe=None), ("top",))
    assert npc.premises == ["foe", "laps"]

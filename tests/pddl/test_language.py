"""The language as competitions and students write it."""

import random
from collections import Counter

import pytest

from retinue import DefinitionError
from retinue.pddl import read_pddl
from retinue.planners import Goap, NoPlan
from tests.kit import calls
from tests.pddl.referee import Referee

LIGHT = "(:action light :parameters () :precondition (and) :effect (lit))"


def written(folder, domain, problem, encoding="utf-8"):
    texts = f"(define (domain d) {domain})", f"(define (problem p) (:domain d) {problem})"
    for name, text in zip("dp", texts, strict=True):
        (folder / f"{name}.pddl").write_bytes(text.encode(encoding))
    return folder / "d.pddl", folder / "p.pddl"


def solved(*files):
    problem = read_pddl(*files)
    return problem.solve(Goap(problem.actions))


def in_words(plan):
    return [" ".join(call) for call in calls(plan)] if plan else None


@pytest.mark.parametrize(
    ("domain", "problem", "plan"),
    [
        (
            "(:predicates (open ?x)) (:action open :parameters (?x) :effect (open?x))",
            "(:objects a) (:goal (open a))",
            ["open a"],
        ),
        (
            "(:types cat dog - pet fish) (:predicates (fed ?p - (either cat dog)))"
            "(:action feed :parameters (?p - (either cat fish)) :effect (fed ?p))",
            "(:objects tom - cat rex -dog nemo - fish) (:goal (and (fed nemo) (exists (?p - pet) (fed ?p))))",
            ["feed tom", "feed nemo"],
        ),
        (
            "(:predicates (in ?t ?t)) (:action put :parameters (?a ?b) :effect (in ?a ?b))",
            "(:objects a b) (:goal (in b a))",
            ["put b a"],
        ),
        (
            f"{LIGHT} (:functions (total-cost)) (:predicates (lit)) (:requirements :anything)",
            "(:goal (lit)) (:init (not (lit)))",
            ["light"],
        ),
        (
            "(:constants é) (:predicates (点 ?x)) (:action 灯 :effect (点 É))",
            "(:objects e\u0301) (:goal (点 e\u0301))",
            ["灯"],
        ),
        ("(:predicates (lit)) (:action wait :precondition () :effect ())", "(:goal (and))", []),
        (
            "(:types ghost) (:predicates (lit)) (:action boo :parameters (?g - ghost) :effect (lit))",
            "(:goal (lit))",
            None,
        ),
    ],
)
def test_ways_of_writing_it(domain, problem, plan, tmp_path):
    assert in_words(solved(*written(tmp_path, domain, problem))) == plan


def test_a_comment_may_be_in_any_encoding_but_a_name_may_not(tmp_path):
    assert solved(*written(tmp_path, f"; café\n(:predicates (lit)) {LIGHT}", "(:goal (lit))", "latin-1"))
    with pytest.raises(DefinitionError, match="line 2: it is not UTF-8"):
        read_pddl(*written(tmp_path, "\n(:predicates (café))", "(:goal (and))", "latin-1"))


TANKER = """
(:predicates (at ?p)) (:functions (fuel) (spent) (way ?a ?b) (total-cost) - number)
(:action drive :parameters (?a ?b) :precondition (and (at ?a) (>= (fuel) (* 2 (way ?a ?b))))
 :effect (and (not (at ?a)) (at ?b) (decrease fuel (* 2 (way ?a ?b))) (increase (spent) (way ?a ?b))
              (increase (total-cost) 1) (when (< (fuel) 7) (increase (total-cost) 10))))
(:action fill :precondition (not (> (fuel) 4)) :effect (and (assign (fuel) 6) (increase (total-cost) 2)))
(:action boost :precondition (= (fuel) 6) :effect (and (scale-up (fuel) 1.5) (increase (total-cost) 2)))
"""
ROADS = "(:objects a b c) (:init (at a) (= (fuel) 0) (= (spent) 0) (= (way a b) 1) (= (way b c) 1) (= (way a c) 3))"


@pytest.mark.parametrize(
    ("metric", "plan", "cost"),
    [
        ("", ["fill", "drive a c"], 2),
        ("(:metric minimize (total-cost))", ["fill", "boost", "drive a c"], 5),
        ("(:metric minimize (+ (* 10 (spent)) (total-time)))", ["fill", "drive a b", "drive b c"], 23),
    ],
)
def test_numeric_fluents_and_metrics(metric, plan, cost, tmp_path):
    found = solved(*written(tmp_path, TANKER, f"{ROADS} (:goal (at c)) {metric}"))
    assert (in_words(found), found.cost) == (plan, cost)


def test_an_action_cannot_use_a_number_that_has_no_value(tmp_path):
    roads = "(:objects a b) (:init (at a) (= (fuel) 6) (= (spent) 0) (= (way b a) 1)) (:goal (at b))"
    assert isinstance(solved(*written(tmp_path, TANKER, roads)), NoPlan)


@pytest.mark.parametrize(
    ("domain", "problem", "says"),
    [
        ("\n(:derived (lit) (and))", "", "d.pddl, line 2: :derived is not supported"),
        ("(:action a\n:effect (probabilistic 0.5 (lit)))", "", "line 2: a probabilistic effect is not supported"),
        ("(:action a :vars (?x) :effect (lit))", "", ":vars is not supported"),
        ("(:functions (place) - room)", "", "a function whose values are objects is not supported"),
        ("", "\n\n(:init (at 10 (lit)))", "p.pddl, line 3: a timed literal is not supported"),
        ("", "(:metric maximize (total-cost))", "not minimized is not supported"),
        ("(:functions (f)) (:action a :effect (decrease (f) 1))", "(:metric minimize (f))", "sets or lowers"),
        ("(:action a :effect (lit ?x))", "", "`lit` takes 0 arguments, and here it has 1"),
        ("(:action a :parameters (?x - thng) :effect (lit))", "", "there is no type 'thng'"),
        ("(:predicates (p ?x)) (:action a :parameters (?xx) :effect (p ?x))", "", "there is no variable .x"),
        (f"{LIGHT} {LIGHT}", "", "two actions are named 'light'"),
        ("(:action a :precondition lit)", "", "a condition stands in brackets"),
        ("", "(:objects a \N{EN DASH} room)", "a name cannot begin with EN DASH"),
        ("(:acton a)", "", "Did you mean ':action'"),
        (
            "(:action a :effect (forall (?a ?b ?c ?d ?e ?f ?g ?h) (and)))",
            "(:objects a b c d e f)",
            "over 200,000 parts",
        ),
    ],
)
def test_the_rest_is_refused_by_name_with_file_and_line(domain, problem, says, tmp_path):
    with pytest.raises(DefinitionError, match=says):
        read_pddl(*written(tmp_path, f"(:predicates (lit)) {domain}", f"(:goal (lit)) {problem}"))


def test_files_in_the_wrong_order(tmp_path):
    with pytest.raises(DefinitionError, match="this is a problem, and a domain was expected"):
        read_pddl(*written(tmp_path, "", "")[::-1])


def test_no_slip_of_the_pen_raises_anything_but_our_own_error(tmp_path):
    chance, refused = random.Random(0), 0
    texts = [TANKER, f"{ROADS} (:goal (at c)) (:metric minimize (+ (spent) (total-cost)))"]
    for _ in range(400):
        words = [text.replace("(", " ( ").replace(")", " ) ").split() for text in texts]
        spoilt = chance.choice(words)
        at = chance.choice([at for at, word in enumerate(spoilt) if word not in "()"])
        spoilt[at] = chance.choice(["", "()", "(())", "-", "?", "0", "1e999", *spoilt])
        try:
            read_pddl(*written(tmp_path, *map(" ".join, words)))
        except DefinitionError as error:
            refused += ".pddl, line 1: " in str(error) or pytest.fail(str(error))
    assert refused > 200


class Author:
    """Of random domains with every kind of condition and effect."""

    def __init__(self, seed):
        self.chance = random.Random(seed)

    def atom(self, terms, names=("p", "q", "r", "map", "mark")):
        name = self.chance.choice(names)
        return f"({name} {' '.join(self.chance.choices(terms, k={'r': 0, 'map': 2}.get(name, 1)))})"

    def condition(self, terms, depth):
        kind = self.chance.choice(
            ["atom"] * 5 + ["not", "="] + ["and", "or", "imply", "forall", "exists"] * (depth > 0)
        )
        if kind in ("forall", "exists"):
            return f"({kind} (?v{depth}) {self.condition([*terms, f'?v{depth}'], depth - 1)})"
        if kind in ("and", "or", "imply"):
            return f"({kind} {self.condition(terms, depth - 1)} {self.condition(terms, depth - 1)})"
        atom = self.atom(terms) if kind != "=" else f"(= {' '.join(self.chance.sample(sorted({*terms}), 2))})"
        return atom if kind == "atom" or self.chance.random() < 0.3 else f"(not {atom})"

    def effect(self, terms):
        kind, inner = self.chance.choice(["plain", "plain", "when", "forall"]), [*terms, "?e"]
        scope = inner if kind == "forall" else terms
        effect = self.chance.choice(["{}", "{}", "(not {})"]).format(self.atom(scope, ("p", "p", "q", "r")))
        effect = effect if kind == "plain" else f"(when {self.condition(scope, 1)} {effect})"
        return f"(forall (?e) {effect})" if kind == "forall" else effect

    def files(self, folder):
        terms, objects = ["?a", "?b", "?a", "?b", "x"], ["x", "y", "z"]
        actions = [
            f"(:action a{n} :parameters (?a ?b) "
            f":precondition (and {self.condition(terms, 2)} {self.condition(terms, 0)})"
            f" :effect (and {self.effect(terms)} {self.effect(terms)}))"
            for n in range(4)
        ]
        start = " ".join(self.atom(objects, ("p", "q", "map", "map", "map", "mark")) for _ in range(7))
        goal = " ".join(
            self.chance.choice(["{}", "{}", "(not {})"]).format(self.atom(objects, ("p", "q"))) for _ in range(3)
        )
        predicates = "(:constants x) (:predicates (p ?a) (q ?a) (r) (map ?a ?b) (mark ?a))"
        return written(
            folder, f"{predicates} {' '.join(actions)}", f"(:objects y z) (:init {start}) (:goal (and {goal}))"
        )


def test_random_domains_mean_the_same_to_another_implementation(tmp_path):
    lengths = Counter()
    for seed in range(120):
        files = Author(seed).files(tmp_path)
        plan = solved(*files)
        try:
            referee = Referee(*files)
        except AssertionError:  # plado cannot compile some quantifiers
            continue
        length = len(plan.steps) if plan else None
        assert length == referee.shortest(1000), seed
        assert not plan or referee.accepts(calls(plan)), seed
        lengths[length] += 1
    assert lengths.total() > 100
    assert min(lengths[None], lengths[1], lengths[2], lengths[3]) > 0

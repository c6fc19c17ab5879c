import codecs
import csv
import json
import os

import pytest
from unified_planning.engines import SequentialPlanValidator
from unified_planning.io import PDDLReader

from examples.pddl_npc import house
from retinue import Action, DefinitionError, Fact, Facts, RetinueError
from retinue.pddl import Engine, read_pddl
from retinue.planners import Goap, Query
from retinue.testing import PlannerContract
from tests.in_process import retinue_in_process
from tests.kit import ACTIONS, ROOT, calls, enemy_down, python, retinue
from tests.pddl.referee import Referee

COMPETITION = ROOT.parent / "shared" / "pddl"
TOO_HARD = ("agricola", "assembly", "cavediving")
"""For the small budget of a test."""
HOUSE = [ROOT / "examples" / "house" / name for name in ("domain.pddl", "problem.pddl")]


def test_every_competition_problem_is_solved_at_its_optimal_length_and_validated():
    if not COMPETITION.is_dir():
        pytest.skip("the competition problems are not beside this checkout")
    rows = list(csv.DictReader((COMPETITION / "optimal.tsv").read_text().splitlines(), delimiter="\t"))
    for row in rows:
        files = [str(COMPETITION / row["domain"] / name) for name in ("domain.pddl", row["problem"])]
        problem = read_pddl(*files)
        plan = problem.solve(Goap(problem.actions, optimal=True), budget=1_000_000)
        assert len(plan.steps) == int(row["optimal_steps"]), row
        theirs = (reader := PDDLReader()).parse_problem(*files)
        steps = reader.parse_plan_string(theirs, "\n".join(f"({' '.join(call)})" for call in calls(plan)))
        assert SequentialPlanValidator().validate(theirs, steps).status.name == "VALID", row
    assert rows


@pytest.mark.parametrize("folder", sorted(COMPETITION.glob("wild/*")), ids=lambda folder: folder.name)
def test_domains_from_the_wild_are_read_and_planned_and_another_implementation_agrees(folder):
    [problem] = set(folder.iterdir()) - {domain := folder / "domain.pddl"}
    done = retinue_in_process("plan", domain, problem, "--satisficing", "--json", "--budget", 50_000)
    if ":derived" in domain.read_text():
        assert (done.returncode, ":derived is not supported" in done.stderr) == (2, True)
    elif folder.name.startswith(TOO_HARD):
        assert json.loads(done.stdout)["steps"] or "its budget of 50000" in done.stdout
    else:
        assert Referee(domain, problem).accepts(json.loads(done.stdout)["steps"])


@pytest.mark.parametrize("planner", ["goap", "fast-downward-opt"])
def test_types_negative_preconditions_and_costs(planner, tmp_path):
    (tmp_path / "output.sas").write_text("another run's")
    answer = json.loads(retinue("plan", *HOUSE, "--planner", planner, "--json", cwd=tmp_path).stdout)
    assert (tmp_path / "output.sas").read_text() == "another run's"
    assert (answer["cost"], answer["steps"][0], len(answer["steps"])) == (15, ["unlock", "hall", "study"], 8)


def edited(folder, which, old, new):
    files = [folder / file.name for file in HOUSE]
    for at, (copy, original) in enumerate(zip(files, HOUSE, strict=True)):
        text = original.read_text()
        assert at != which or old in text
        copy.write_text(text.replace(old, new) if at == which else text)
    return files


def test_files_saved_on_windows_in_capitals_with_comments_in_any_script(tmp_path):
    for file in HOUSE:
        text = f"; 曹操 (\n{file.read_text().upper()}".replace("\n", "\r\n")
        (tmp_path / file.name).write_bytes(codecs.BOM_UTF8 + text.encode())
    problem = read_pddl(*(tmp_path / file.name for file in HOUSE))
    assert calls(problem.solve(Goap(problem.actions))) == calls(house.solve(Goap(house.actions)))


def test_an_add_beats_a_delete_of_the_same_atom_and_equality_is_understood(tmp_path):
    (tmp_path / "d").write_text(
        "(define (domain d) (:requirements :equality :negative-preconditions) (:predicates (at ?x) (moved))"
        " (:action go :parameters (?a ?b) :precondition (and (at ?a) (= ?a ?b))"
        " :effect (and (at ?b) (not (at ?a)) (moved))))"
    )
    for goal, steps in (("(at x)", [("go", "x", "x")]), ("(not (at x))", None), ("(at y)", None)):
        (tmp_path / "p").write_text(
            f"(define (problem p) (:domain d) (:objects x y) (:init (at x)) (:goal (and (moved) {goal})))"
        )
        problem = read_pddl(tmp_path / "d", tmp_path / "p")
        result = problem.solve(Goap(problem.actions))
        assert (calls(result) if result else None) == steps


@pytest.mark.parametrize(
    ("which", "old", "new", "says"),
    [
        (0, "(:action drop", "(:durative-action drop", "domain.pddl, line 20: :durative-action is not supported"),
        (0, "(not (locked ?b)))", "(not (lokced ?b)))", "domain.pddl, line 10: .*'lokced'. Did you mean 'locked'"),
        (0, ":parameters (?t", ":parameters ?t", "domain.pddl, line 23: this `.` closes nothing"),
        (1, "(lies ink study)", "(lies pen study)", "problem.pddl, line 9: there is no object 'pen'"),
        (1, "(here hall)", "(" * 3000, "problem.pddl, line 4: brackets may be nested 50 deep"),
    ],
    ids=lambda part: str(part)[:20],
)
def test_what_cannot_be_read_is_named_with_its_place(which, old, new, says, tmp_path):
    with pytest.raises(DefinitionError, match=says):
        read_pddl(*edited(tmp_path, which, old, new))


def test_no_plan(tmp_path):
    done = retinue_in_process("plan", *edited(tmp_path, 1, "(lies ink cellar)", ""))
    assert (done.returncode, done.stdout.startswith("no plan for lies")) == (1, True)


def test_a_package_registers_a_planner_by_entry_point(tmp_path):
    (tmp_path / "hasty.py").write_text(
        "from retinue.planners import Goap\ndef make(actions):\n    print('made')\n    return Goap(actions, weight=9)"
    )
    (info := tmp_path / "hasty-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: hasty\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[retinue.planners]\nhasty = hasty:make\n")
    found, misspelt = (
        retinue("plan", *HOUSE, "--json", "--planner", name, env=os.environ | {"PYTHONPATH": str(tmp_path)})
        for name in ("hasty", "hsty")
    )
    assert (found.stderr, json.loads(found.stdout)["steps"][-1]) == ("made\n", ["drop", "ink", "study"])
    assert "Did you mean 'hasty'" in misspelt.stderr


def test_without_the_extra_goap_plans_and_an_engine_says_what_to_install():
    script = "import sys; sys.modules['unified_planning'] = None; from retinue.cli import main; main()"
    assert "; cost = 15" in python("-c", script, "plan", *HOUSE).stdout
    assert 'pip install ".[pddl]"' in python("-c", script, "plan", *HOUSE, "--planner", "fast-downward").stderr


class TestFastDownward(PlannerContract):
    goal, facts, unsolvable = house.goal, house.facts.values(), {"lies": {}}

    def make_planner(self):
        return Engine("fast-downward-opt", house.actions, seconds=60)


def test_an_engine_is_not_given_what_it_would_get_wrong():
    facts = Facts({"ammo": 0, "in_range": False, "enemy_down": False, "door_open": True})
    with pytest.raises(RetinueError, match="ammo is counted"):
        Engine("fast-downward-opt", ACTIONS).plan(Query(facts, (enemy_down == True,)))  # noqa: E712


def test_an_engine_gets_costs_in_its_range_or_none():
    half, done = Fact("half", False), Fact("done", False)

    def plan(step, last_resort):
        actions = [
            Action("last_resort", effects=[done.set(True)], cost=last_resort),
            Action("begin", effects=[half.set(True)], cost=step),
            Action("end", requires=[half], effects=[done.set(True)], cost=step),
        ]
        query = Query(Facts({"half": False, "done": False}), (done == True,))  # noqa: E712
        return [step.name for step in Engine("fast-downward-opt", actions, seconds=60).plan(query).steps]

    assert (plan(1.5, 3e6), plan(0.0002, 0.0003)) == (["begin", "end"], ["last_resort"])
    with pytest.raises(RetinueError, match="too far apart"):
        plan(1.5, 1e12)

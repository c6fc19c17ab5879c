"""The tests that any planner should pass."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, ClassVar

import trio

from retinue.machines.machine import Machine, chart_of
from retinue.machines.modes import Mode
from retinue.model.expr import ConditionLike
from retinue.model.facts import Fact
from retinue.model.tables.table_view import TableView
from retinue.model.things import Things
from retinue.planners import NoPlan, OutOfBudget, Plan, Planner
from retinue.planners.protocol import DEFAULT_BUDGET, snapshot_of
from retinue.planners.results import Candidate
from retinue.planners.solver import Request, Solver
from retinue.runtime.loops.kinds import TrioLoop
from retinue.runtime.opening import open_runtime
from retinue.runtime.workers.options import WorkerKind


class PlannerContract:
    """Subclass it under a name that starts with `Test`, describe a problem, and let pytest collect it.

    `solvable` and `unsolvable` are facts, on top of the defaults; under a `Things`, a dict from each id to its
    fields. Solving must take more than one expansion.
    """

    goal: ClassVar[Iterable[ConditionLike]] = ()
    tasks: ClassVar[Iterable[Any]] = ()
    facts: ClassVar[Iterable[Fact]] = ()
    solvable: ClassVar[Mapping[Any, object]] = {}
    unsolvable: ClassVar[Mapping[Any, object]]
    workers: ClassVar[tuple[WorkerKind, ...]] = ("inline", "thread", "process")

    def make_planner(self) -> Planner:
        """Override it to return a new instance of your planner."""
        raise NotImplementedError("return a new instance of your planner from make_planner()")

    def test_its_plan_is_valid(self) -> None:
        self._plan(self._solver())

    def test_it_says_when_there_is_no_plan(self) -> None:
        answer = self._ask(self._solver(), self.unsolvable)
        assert isinstance(answer, NoPlan | OutOfBudget), f"the unsolvable facts got: {answer}"

    def test_it_stops_at_its_budget(self) -> None:
        answer = self._ask(self._solver(), self.solvable, budget=1)
        assert isinstance(answer, OutOfBudget), f"with query.budget at 1 it should give OutOfBudget, not: {answer}"

    def test_the_same_query_gets_the_same_answer(self) -> None:
        solver = self._solver()
        first = self._plan(solver)
        self._ask(solver, self.unsolvable)
        for again in (self._plan(solver), self._plan(self._solver())):
            assert again == first, f"it answered {first}, then {again}; take chance from query.seed, and keep no state"

    def test_its_read_set_covers_what_decided_the_answer(self) -> None:
        solver = self._solver()
        solvable, unsolvable = (
            _comparable(snapshot_of(facts, solver.declared)) for facts in (self.solvable, self.unsolvable)
        )
        differing = {name for name in solvable if solvable[name] != unsolvable[name]}
        for facts in (self.solvable, self.unsolvable):
            read = {read.fact for read in self._ask(solver, facts).reads or ()}
            assert read & differing, f"the answer depends on one of {sorted(differing)}, which is not in its reads"

    def test_it_does_without_a_step_that_it_is_to_avoid_or_else_keeps_its_plan(self) -> None:
        solver = self._solver()
        plan = self._plan(solver)
        answer = self._ask(solver, self.solvable, avoid=(plan.steps[0].call,))
        assert isinstance(answer, Plan), f"avoiding {plan.steps[0]} left it with: {answer}"
        assert answer.steps == plan.steps or plan.steps[0].call not in [step.call for step in answer.steps]

    def test_it_drives_an_npc_alike_on_every_kind_of_worker(self) -> None:
        first = self._plan(self._solver()).steps[0]
        for workers in self.workers:
            with open_runtime(workers=workers, worker_count=1, lockstep=True, strict=True) as ai:
                self._spawn(ai)
                orders = [(command.name, command.args) for _ in range(2) for command in ai.tick()]
            assert orders == [first.call], f"on {workers} workers the NPC was given {orders}, not {first}"

    def _spawn(self, ai: Any) -> None:
        tables = {fact: rows for fact, rows in self.solvable.items() if isinstance(fact, Things)}
        facts = {fact: value for fact, value in self.solvable.items() if fact not in tables}
        npc = ai.spawn("npc", self._machine(), facts, squad="squad" if tables else None)
        for table, rows in tables.items():
            (ai if table._table.shared == "world" else npc).put_many(table, rows)

    def _machine(self) -> Machine:
        return Machine(Mode("work", goal=self.goal, tasks=self.tasks, planner=self.make_planner()), facts=self.facts)

    def _solver(self) -> Solver:
        solver = chart_of(self._machine()).find("work").solver
        assert solver is not None
        return solver

    def _plan(self, solver: Solver) -> Plan:
        answer = self._ask(solver, self.solvable)
        assert isinstance(answer, Plan), f"the solvable facts got: {answer}\n{getattr(answer, 'traceback', '')}"
        assert answer.steps, "the solvable facts need a plan with steps"
        return answer

    def _ask(
        self, solver: Solver, facts: Mapping[Any, object], budget: int = DEFAULT_BUDGET, avoid: Any = ()
    ) -> Candidate:
        snapshot = deepcopy(snapshot_of(facts, solver.declared))
        request = Request(snapshot, budget, avoid, stream="0/npc/0/query 1")  # the stream of the NPC's first query
        if solver.is_async:
            answer = trio.run(solver.answer_async, request, {}, TrioLoop().in_game)
        else:
            answer = solver.answer(request, {})
        given = _comparable(snapshot_of(facts, solver.declared))
        assert _comparable(snapshot) == given, "it changed the facts that it was given"
        return answer.candidate


def _comparable(snapshot: Mapping[str, object]) -> dict[str, object]:
    return {name: dict(v.table.items()) if isinstance(v, TableView) else v for name, v in snapshot.items()}

"""What a plan rests on: all that could spoil it, and as little else as can be."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from retinue.model.actions import cost_term, inputs_in, open_rules
from retinue.model.expr import Compare
from retinue.model.refs import Ref, fact_of, mentions
from retinue.model.values import total
from retinue.model.view import Declared, view_of
from retinue.planners.goap.lifted import LiftedSpace
from retinue.planners.goap.schemas import variable_written, variables_in
from retinue.planners.goap.search import Outcome
from retinue.planners.goap.states import StateSpace
from retinue.planners.goap.task import CompiledTask, Operator
from retinue.planners.protocol import Query
from retinue.planners.results import Plan
from retinue.planners.simulation import ReadSet, simulate

_NOISE = 1e-9


def plan_of(space: StateSpace, things: LiftedSpace | None, outcome: Outcome, query: Query) -> Plan:
    """`things` is the same space, if it has targets."""
    task, path, facts = space.task, outcome.path, view_of(query.facts)
    steps, reads = tuple([operator.step for operator in path]), ReadSet(facts, query.declared)
    # A true comparison that the plan does not need can only turn false, which takes away options not chosen.
    _add_atoms(reads, space, ~space.start[0] | reduce(or_, [operator.needs for operator in path], task.goal_bits))
    seen = (
        [ref for ref in space.code_view.seen if type(ref) is str]
        if things
        else space.code_view.seen | space.cost_view.seen
    )
    reads.add_values([*seen, *_calculated_with(space, path)])
    if from_facts := [param for param in task.params if isinstance(param.among, Declared)]:
        unused = {option for param in from_facts for option in param.options(facts)}
        unused.difference_update(*[step.args for step in steps])
        reads.keep_only(lambda ref: not mentions(ref, unused))
    reads.add_values([ref for operator in path for ref in _fixed_reads(task, operator)] if task.join else ())
    cost = outcome.cost
    if things or from_facts:  # the search has not looked at all that these steps rest on
        moments = simulate(steps, reads.facts, {op.step.name: op.schema.action for op in path})
        cost = total([reads.add_step(moment) for moment in moments])
        reads.add_conditions(query.goal)
    reasons = [
        target.reason(op.step.args, len({args[target.at] for args in things.considered[op.lifted]}))
        for op in path
        if things and op.lifted
        for target in op.schema.targets
    ]
    return Plan(steps, cost, reads.reads(), tuple(reasons), optimal=outcome.cost <= outcome.lower_bound + _NOISE)


def _add_atoms(reads: ReadSet, space: StateSpace, wanted: int) -> None:
    task, bits = space.task, space.start[0]
    reads.add([both[atom.bit & bits != 0] for atom, both in task.plain_reads.items() if atom.bit & wanted])
    if len(task.plain_reads) < len(task.atoms):
        reads.add_truths([atom.condition for atom in task.atoms.values() if type(atom.condition) is not Compare])


def _fixed_reads(task: CompiledTask, operator: Operator) -> list[Ref]:
    """What grounding had settled before the search could look at it."""
    if task.join and not operator.lifted and operator not in task.fixed_reads:
        schema, fixed = operator.schema, task.join.fixed
        rules, term = open_rules(schema.action, operator.step.args), cost_term(schema.action)
        facts, left = task.join.facts.apart(), list[Ref]()
        for part in (*inputs_in(rules), term):
            if part is not None and not part.names.isdisjoint(fixed):
                left += part.simplify(facts, fixed.keys(), operator.step.args).reads()
        task.fixed_reads[operator] = [ref for ref in (*facts.seen, *left) if fact_of(ref) in fixed]
    return task.fixed_reads.get(operator, [])


def _calculated_with(space: StateSpace, operators: Iterable[Operator]) -> list[Ref]:
    task, refs = space.task, list[Ref]()
    for operator in dict.fromkeys([operator.lifted or operator for operator in operators if operator.writes]):
        if (operands := task.operands.get(operator)) is None:
            added_to = [variable_written(effect) for effect in operator.writes if effect.op == "+="]
            found = added_to + variables_in(*[part for effect in operator.writes for part in effect.inputs])
            operands = [ref for ref in found if fact_of(ref) not in task.tables and ref not in task.jobs.by_fact]
        refs += task.operands.setdefault(operator, operands)
    return refs if task.lifted else refs + [ref for ref in space.view.seen if fact_of(ref) in task.tables]

"""What an answer rests on: all that could spoil a plan or undo a proof, and as little else as can be."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import or_

from msgspec.structs import replace

from retinue.model.actions import cost_term, open_rules
from retinue.model.expr import Compare, Search
from retinue.model.reads import Read, read
from retinue.model.refs import Field, Free, Ref, fact_of, mentions
from retinue.model.tables.finding import plain_search
from retinue.model.view import Declared, View, view_of
from retinue.planners.goap.lifted import LiftedSpace
from retinue.planners.goap.schemas import Target, variable_written, variables_in
from retinue.planners.goap.search import Outcome
from retinue.planners.goap.states import StateSpace
from retinue.planners.goap.task import CompiledTask, Operator
from retinue.planners.protocol import Query
from retinue.planners.results import Plan
from retinue.planners.simulation import ReadSet, simulate

_NOISE = 1e-9
_MOST_THINGS_READ = 256
"""Of the things that stood in a plan's way, those that were looked at first."""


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
    if things or from_facts:  # the search has not looked at all that these steps rest on
        for moment in simulate(steps, reads.facts, {op.step.name: op.schema.action for op in path}):
            reads.add_step(moment)
        reads.add_conditions(query.goal)
    reasons = [
        target.reason(op.step.args, len({args[target.at] for args in things.considered[op.lifted]}))
        for op in path
        if things and op.lifted
        for target in op.schema.targets
    ]
    return Plan(
        steps, outcome.cost, reads.reads(), tuple(reasons), optimal=outcome.cost <= outcome.lower_bound + _NOISE
    )


def reads_of_failure(space: StateSpace, things: LiftedSpace | None, query: Query, is_proof: bool) -> tuple[Read, ...]:
    task, facts = space.task, view_of(query.facts)
    reads, options = ReadSet(facts, query.declared), facts.apart()
    for param in task.params:
        param.options(options)
    _add_atoms(reads, space, -1)
    refs = options.seen | space.code_view.seen
    if things:
        reads.add(_counts_of_lacking(things, refs, facts, is_proof))
        for ref in list(islice([ref for ref in refs if type(ref) in (Field, Free)], _MOST_THINGS_READ, None)):
            del refs[ref]
    reads.add_values([*refs, *(() if things else space.cost_view.seen), *_calculated_with(space, task.operators)])
    reads.add_values(task.join.facts.untracked if task.join else ())  # any change to what was joined might help
    return reads.reads()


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
        parts = [*rules.requires, *[part for effect in rules.effects for part in effect.inputs], term]
        refs = [
            ref
            for part in parts
            if part is not None and not part.names.isdisjoint(fixed)
            for ref in part.given(operator.step.args).reads()
        ]
        task.fixed_reads[operator] = [ref for ref in refs if fact_of(ref) in fixed]
    return task.fixed_reads.get(operator, [])


def _calculated_with(space: StateSpace, operators: Iterable[Operator]) -> list[Ref]:
    task, refs = space.task, list[Ref]()
    if not task.slots:
        return refs
    for effect in {id(effect): effect for operator in operators for effect in operator.writes}.values():
        refs += [variable_written(effect)] * (effect.op == "+=") + variables_in(*effect.inputs)
    refs = [ref for ref in refs if fact_of(ref) not in task.tables and ref not in task.jobs.by_fact]
    return refs + [ref for ref in space.view.seen if fact_of(ref) in task.tables and not task.lifted]


def _counts_of_lacking(things: LiftedSpace, refs: dict[Ref, None], facts: View, is_proof: bool) -> list[Read]:
    """Of the targets of which more could help. What else stood in the way is added to `refs`."""
    task, bounds = things.task, things.bounds
    if bounds is None:
        targets = things.reach.lacking()
    elif bounds.shortage:
        targets = [*bounds.shortage.targets, *things.reach.empty]
        refs |= bounds.facts.seen if bounds.shortage.unit else {}
    else:
        targets = [target for operator in task.lifted for target in operator.schema.targets]
        places = {target.position for target in targets}
        refs |= things.check_view.seen | (things.cost_view.seen if things.refused else {})
        refs |= {ref: None for ref in things.view.seen if isinstance(ref, Field | Free) and ref.at(None) not in places}
        for operator, options in things.considered.items():
            for target in operator.schema.targets:
                refs |= {ref: None for ref in target.chosen_by if fact_of(ref) not in task.tables}
                if target.need and target.need.field:  # a stack that grows serves more steps
                    refs |= {Free(target.table, args[target.at], target.need.field): None for args in options}
    nearby = [] if is_proof else [target for target in things.roaming if not target.find.has_args]
    stranded = [target for target in nearby if not things.things(target, (), things.start[1], 1)[0]]
    return [read for target in stranded or targets for read in _counts(things, target, facts, refs, target in nearby)]


def _counts(
    things: LiftedSpace, target: Target, facts: View, refs: dict[Ref, None], from_start: bool
) -> Iterator[Read]:
    """Of the things that match now, and of those that a plan might make match."""
    pool, present = things.reach.pool(target), things.reach.pool(target, frozenset())
    around = target if from_start else pool
    origin = None if around.radius is None else around.origin
    for each in dict.fromkeys((present, pool)):
        refs |= {ref: None for ref in things.reach.reads.get(each, ()) if type(ref) is not Search}
        find, folded = each.but(origin=origin, radius=around.radius, need=target.need), facts.apart()
        if (search := plain_search(folded, find, (), target.rules, counts=True)) is not None:
            count = facts.read(search := search if search.radius is not None else replace(search, origin=None))
            yield read(Compare(replace(search, limit=count + 1), "<=", count), True)
        refs |= folded.seen

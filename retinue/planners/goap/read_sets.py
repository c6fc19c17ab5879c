"""What an answer rests on: all that could spoil a plan or undo a proof, and as little else as can be."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import islice
from operator import or_

from retinue.model.binding import has_param
from retinue.model.conditions import first_unmet
from retinue.model.effects import predict
from retinue.model.operands import Operand
from retinue.model.reads import HAS, Read, reads_by_value, reads_of
from retinue.model.tables.finding import plain_search
from retinue.model.tables.searches import COUNT, is_search
from retinue.model.values import Ref, Value, ref_of, split_ref
from retinue.model.view import View, view_of
from retinue.planners.goap.problem import Operator, Source
from retinue.planners.goap.search import Search
from retinue.planners.goap.trail import Footing, Trail
from retinue.planners.goap.widening import WideningSearch
from retinue.planners.protocol import Query
from retinue.planners.results import Plan

_NOISE = 1e-9
_MOST_THINGS_READ = 256
"""Of the things that stood in a plan's way, those that were looked at first."""


def plan_of(search: Search, query: Query, footings: Mapping[str, Footing]) -> Plan:
    path, facts = search.path, view_of(query.facts)
    steps, cost = tuple([operator.ground.step for operator in path]), search.cost
    optimal = cost <= search.lower_bound + _NOISE
    reads, refs = _of_atoms(search, query, path), _calculated_with(search, path)
    seen = search.callable_view.seen | search.term_view.seen
    if not isinstance(search, WideningSearch):
        reads += reads_by_value(seen | refs, facts, query.declared)
        return Plan(steps, cost, tuple(_without_unused_options(reads, search, path, query)), optimal=optimal)
    trail = Trail(facts, query.declared, search.problem.tables)
    for operator in path:
        action, args = operator.ground.action, operator.ground.step.args
        options = search.considered[operator.lifted] if operator.lifted else {}
        places = [target.at for target in footings[action.name].schema.targets]
        trail.take(
            footings[action.name], args, action.rules(args), {at: len({o[at] for o in options}) for at in places}
        )
    trail.rest_on(search.problem.goal_checks)
    trail.by_value |= refs | {ref: None for ref in search.callable_view.seen if type(ref) is str}
    reads = _without_unused_options(reads, search, path, query) + trail.reads()
    return Plan(steps, cost, tuple(dict.fromkeys(reads)), tuple(trail.reasons), optimal=optimal)


def reads_of_failure(search: Search, query: Query, is_proof: bool) -> tuple[Read, ...]:
    facts, problem = view_of(query.facts), search.problem
    options = facts.apart()
    for param in problem.params:
        param.options(options)
    reads, refs = _of_atoms(search, query, None), options.seen | search.callable_view.seen
    if isinstance(search, WideningSearch):
        reads += _of_things(search, refs, facts, is_proof)
    else:
        refs |= search.term_view.seen
    return (*reads, *reads_by_value(refs | _calculated_with(search, problem.operators), facts, query.declared))


def _of_atoms(search: Search, query: Query, path: list[Operator] | None) -> list[Read]:
    """Each relevant comparison, by its truth."""
    problem, bits = search.problem, search.start[0]
    # A true comparison that the plan does not need can only turn false, which takes away options not chosen.
    matters = -1 if path is None else ~bits | reduce(or_, [operator.needs for operator in path], problem.goal_bits)
    reads = [both[atom.bit & bits != 0] for atom, both in problem.plain_reads.items() if atom.bit & matters]
    return reads + reads_of(problem.compound, view_of(query.facts), query.declared) if problem.compound else reads


def _calculated_with(search: Search, operators: list[Operator]) -> dict[Ref, None]:
    problem, refs = search.problem, dict[Ref, None]()
    for operator in operators:
        for _, effect in operator.writes:
            if effect.op == "+=" and effect.fact not in problem.jobs.facts:
                is_of_target = bool(operator.sources or operator.lifted) and effect.fact in problem.tables
                if not is_of_target:
                    refs[effect.fact if has_param(effect.key) else ref_of(effect.fact, effect.key)] = None
            if effect.has_fixed_operand or operator.lifted:  # the trail reads for a step that has targets
                continue
            for fact, key in map(split_ref, effect.reads):
                if fact not in problem.tables:
                    refs[fact if has_param(key) else ref_of(fact, key)] = None
    if not isinstance(search, WideningSearch) and problem.tables:
        refs |= {ref: None for ref in search.view.seen if split_ref(ref)[0] in problem.tables}
    return refs


def _without_unused_options(reads: list[Read], search: Search, path: list[Operator], query: Query) -> list[Read]:
    """Of a fact that a parameter ranges over, a plan needs only that its own options are still there."""
    if not (params := [param for param in search.problem.params if isinstance(param.among, Operand)]):
        return reads
    facts = view_of(query.facts)
    unused = {option for param in params for option in param.options(facts)}
    predicted, kept = facts.apart(), []
    for operator in path:
        action, args = operator.ground.action, operator.ground.step.args
        for param, arg in zip(action.params, args, strict=True):
            if isinstance(param.among, Operand):
                kept.append(Read(param.among.name, param.among.key, HAS, arg, True))
                unused.discard(arg)
        rules = action.rules(args)
        first_unmet(rules.requires, predicted)
        action.cost_in(predicted, args)
        predicted = predict(rules.effects, predicted)
    first_unmet(query.goal, predicted)

    def is_needed(read: Read) -> bool:
        parts = (read.key, *read.key) if type(read.key) is tuple else (read.key,)
        return read.key is None or unused.isdisjoint(parts) or (read.fact, read.key) in predicted.seen

    return [*filter(is_needed, reads), *dict.fromkeys(kept)]


def _of_things(search: WideningSearch, refs: dict[Ref, None], facts: View, is_proof: bool) -> list[Read]:
    """The counts of the targets of which more could help. What else stood in the way is added to `refs`."""
    problem, survey, demand = search.problem, search.survey, search.demand
    obstacles: dict[Ref, None] = {}
    if demand is None:
        sources = survey.lacking()
    elif demand.shortage:
        sources = [*demand.shortage.sources, *survey.empty]
        obstacles |= demand.facts.seen if demand.shortage.unit else {}
    else:
        sources = [source for operator in problem.lifted for source in operator.sources]
        places = {(source.target.table, source.target.position) for source in sources}
        obstacles |= search.check_view.seen
        obstacles |= search.term_view.seen if search.refused else {}
        obstacles |= {ref: None for ref in search.view.seen if _is_field(ref, search) and _field(ref) not in places}
        for source in sources:
            chosen_by = map(split_ref, source.target.chosen_by)
            obstacles |= {ref_of(fact, key): None for fact, key in chosen_by if fact not in problem.tables}
            if (need := source.target.need) and need[0]:  # a stack that grows serves more steps
                things = [args[source.target.at] for args in search.considered_for(source)]
                obstacles |= {(source.target.table, (thing, f".unclaimed {need[0]}")): None for thing in things}
    reads: list[Read] = []
    nearby = [] if is_proof else [source for source in search.roaming if not source.target.is_dependent]
    for source in dict.fromkeys((nearby and search.out_of_reach()) or sources):
        reads += _counts(search, source, facts, obstacles, source in nearby)
    fields = dict.fromkeys(ref for ref in (*refs, *obstacles) if _is_field(ref, search))
    refs |= obstacles
    for ref in islice(fields, _MOST_THINGS_READ, None):
        del refs[ref]
    return list(dict.fromkeys(reads))


def _counts(
    search: WideningSearch, source: Source, facts: View, obstacles: dict[Ref, None], is_from_start: bool
) -> Iterable[Read]:
    """Of the things that match now, and of those that a plan might make match."""
    survey, target = search.survey, source.target
    pool, present = survey.pool(source), survey.pool(source, frozenset())
    if target.calls_code:
        rested_on = [*survey.reads.get(present, ()), *survey.reads.get(pool, ())]
        obstacles |= {ref: None for ref in rested_on if type(ref) is str or _is_field(ref, search)}
    origin, radius = (target.origin, target.radius) if is_from_start else pool[4:6] if pool[5] else (None, None)
    for where in dict.fromkeys((present[3], pool[3])):
        folded = facts.apart()
        plain = plain_search(folded, (*pool[:3], where, origin, radius, None, None, target.need), target.rules)
        obstacles |= folded.seen
        if plain is not None:
            key = plain._replace(verb=COUNT, origin=None if plain.radius is None else plain.origin)
            count = facts.read(target.table, tuple(key))
            yield Read(target.table, tuple(key._replace(limit=count + 1)), "<=", count, True)


def _is_field(ref: Ref, search: Search) -> bool:
    fact, key = split_ref(ref)
    return fact in search.problem.tables and key is not None and not is_search(key) and not key[1].startswith(".used")


def _field(ref: Value) -> Ref:
    return ref[0], ref[1][1]

"""Saying which things a target could have been, and why none would do."""

import math

from retinue.model.binding import bound
from retinue.model.conditions import shortfall
from retinue.model.formulas import Formula, evaluate, matches_in_words
from retinue.model.view import View
from retinue.planners.goap.beam import WIDTH
from retinue.planners.goap.demand import Shortage
from retinue.planners.goap.problem import Operator, Source
from retinue.planners.goap.states import State
from retinue.planners.goap.widening import WideningSearch


def obstacle(search: WideningSearch, operator: Operator, state: State) -> tuple[Source, str] | None:
    """What it needs and cannot have in that state, as in "a log: 4 items where kind == 'log', all claimed"."""
    facts, args = search.view.apart(), operator.ground.step.args
    facts.slot_values = state[1]
    for source in operator.sources:
        at = source.target.at
        things, _ = search.candidates.best(source, args[:at], state[1], WIDTH)
        if not things:
            among = bound(source.target.search(None), source.schema.bind(args))
            return source, _none_left(search, source, among, facts)
        args = (*args[:at], things[0], *args[at + 1 :])
    source = operator.sources[-1]
    among = bound(source.target.search(None), source.schema.bind(args))
    found = f"{_wanted(source)}: {_some(_count(among, facts, need=source.target.need))} {matches_in_words(among)}"
    if (unmet := search.unmet(operator, args, state[1])) is not None:
        return source, f"{found}, and none will do: {shortfall(unmet, facts)}"
    return (source, f"{found}, and none can be reached") if source.schema.cost_in(facts, args) == math.inf else None


def emptiness(search: WideningSearch, source: Source) -> str:
    return _none_left(search, source, search.survey.pool(source), search.survey.facts.apart())


def too_few(search: WideningSearch, shortage: Shortage) -> str:
    source = shortage.sources[0]
    if source in search.survey.empty:
        return emptiness(search, source)
    pool, facts = search.survey.pool(source), search.survey.facts.apart()
    count, everything = _count(pool, facts, need=pool[8], reached=True), _count(pool, facts)
    found = f"{_wanted(source)}: of {matches_in_words(pool)} there {'is' if count == 1 else 'are'} {count}"
    if shortage.unit:
        text = f"{found}, good for {shortage.supply:g} {shortage.unit}, and the plan needs {shortage.needed:g}"
    else:
        text = f"{found}, and the plan needs {shortage.needed:g}"
    text += f" ({everything - count} more claimed or out of reach)" if everything > count else ""
    is_tool = len(set(shortage.operators)) > 1 or source.schema.action.name in search.problem.jobs.names
    return f"{text}; {_sharing(source)}" if is_tool and not shortage.unit else text


def _none_left(search: WideningSearch, source: Source, among: Formula, facts: View) -> str:
    wanted, words, start = _wanted(source), matches_in_words(among), search.survey.facts.apart()
    if not (count := _count(among, facts)):
        if count := _count(among, start, need=among[8], reached=True):
            return f"{wanted}: {_some(count)} {words}, {_sharing(source)}"
        return f"{wanted}: of {words} there are none"
    if _count(among, facts, need=among[8]):
        return f"{wanted}: {_some(count)} {words}, and none can be reached"
    if _count(among, start, need=among[8]):
        return f"{wanted}: {_some(count)} {words}, claimed or {_sharing(source)}"
    need = among[8]
    return f"{wanted}: {_some(count)} {words}, " + (
        f"none with {need[1]:g} {need[0]} unclaimed" if need[0] else "all claimed"
    )


def _count(among: Formula, facts: View, *, need: object = None, reached: bool = False) -> int:
    origin = among[4] if reached or among[5] else None
    return int(evaluate((*among[:2], "count", among[3], origin, among[5], None, None, need), facts))


def _some(count: int) -> str:
    return "1 of the" if count == 1 else str(count)


def _wanted(source: Source) -> str:
    name = source.target.param.name
    return f"{'an' if name[:1].lower() in 'aeiou' else 'a'} {name}"


def _sharing(source: Source) -> str:
    return f"used up by an earlier step; Claim({source.target.param.name}, reusable=True) lets steps share it"

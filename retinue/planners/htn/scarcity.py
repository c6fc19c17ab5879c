"""Saying which search came up short at a dead end, or which of an action's needs was not met."""

from typing import Any

from retinue.model.actions import target_search
from retinue.model.conditions import shortfall
from retinue.model.expr import Find
from retinue.model.params import table_of
from retinue.model.view import View
from retinue.planners.htn.operators import Ruled
from retinue.planners.htn.search import DeadEnd
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.workspace import Workspace


def scarcity(dead_end: DeadEnd, space: Workspace) -> str | None:
    """The end of a sentence about the function that declined. `space` is the state that it met."""
    function, args, tables = dead_end.function, dead_end.args, space.tables
    if function is None:
        return None
    if type(function) is Ruled:
        values = {name: stored(value) for name, value in space.base.items()}
        facts = View(values | tables, tables.statics) if tables else View(values)
        if (search := _search_for_missing_target(function, args)) is not None:
            found = _found_by(search, facts)
            return f"was given None for a target, and finds {found}"
        if (unmet := function.unmet(space, args)) is not None:
            return f"needs {shortfall(unmet, facts)}"
        function, space = function.operator, space.beside(space.base)
    if tables is None:
        return None
    if (result := function(space.state, *args)) is not None and result is not False:
        return None  # it would apply, but was to be avoided
    # A search is to blame only if the function read nothing more after it.
    search, reads = next(reversed(space.facts.searches.items()), (None, None))
    return (
        f"finds {_found_by(search, space.facts)}" if search is not None and reads == space.facts.reads_so_far else None
    )


def _search_for_missing_target(ruled: Ruled, args: Any) -> Find | None:
    for at, (param, arg) in enumerate(zip(ruled.action.params, args, strict=False)):
        if arg is None and table_of(param):
            return target_search(ruled.action, at).given(stored(args[:at]))  # type: ignore[return-value]
    return None


def _found_by(search: Find, facts: View) -> str:
    need = search.need
    total, free = (search.but(verb="count", score=None, limit=None, need=n).evaluate(facts) for n in (None, need))
    found = f"{total or 'no'} {search.matches_in_words()}"
    if facts.table(search.table).predicted:
        found += " after the steps before it"
    if free == total or need is None:
        return found
    if need.field:
        return f"{found}, {free or 'none'} with {need.amount} of {need.field} unclaimed"
    return f"{found}, {total - free if free else 'all'} claimed"

"""The state from which a search starts, out of an NPC's facts or what a user types."""

from collections.abc import Mapping
from typing import Any

from retinue.model.declarations import TableRules
from retinue.model.refs import store
from retinue.model.rows import table_view_of
from retinue.model.tables.table_view import TableView
from retinue.model.things import Things
from retinue.model.view import Declared, View
from retinue.planners.htn.language import State
from retinue.planners.htn.predicted_tables import PredictedTables
from retinue.planners.htn.states import class_of
from retinue.planners.htn.thawing import Thawed, thaw
from retinue.planners.htn.workspace import Workspace


def variables_of(state: Any) -> dict[Any, Any]:
    variables = dict(vars(state) if isinstance(state, State) or not isinstance(state, Mapping) else state)
    variables.pop("__name__", None)
    return variables


def start_from(
    state: Any, defaults: dict[str, Any], tables: Mapping[str, TableRules], kind: type, logged: bool
) -> Workspace:
    """`state` is a GTPyhop State, or a dict keyed by names, facts and tables."""
    given, kind = variables_of(state), class_of(state, kind)
    if not tables and (isinstance(state, State) or {str}.issuperset(map(type, given))):
        return Workspace(defaults | given, None, kind, logged)
    base, views = dict(defaults), {name: table_view_of(rules, {}) for name, rules in tables.items()}
    for fact, value in given.items():
        if isinstance(fact, Declared):
            base.setdefault(fact.name, fact.declaration.written_as)
            store(views if fact.name in views else base, fact._expr.ref, value)
        elif rules := fact._rules if isinstance(fact, Things) else tables.get(fact):
            views[rules.name] = table_view_of(rules, value)
        else:
            base[fact] = value
    return Workspace(base, PredictedTables(views, {}) if views else None, kind, logged)


def start_on(facts: View, declared: Mapping[str, Thawed], kind: type, logged: bool) -> Workspace:
    """The facts as the domain expects them. `declared` has those that need thawing."""
    base, views, handles = dict(facts.untracked), {}, set()
    for name, value in facts.untracked.items():
        if type(value) is TableView:
            views[name] = base.pop(name)
        elif type(value) is str and (data := facts.resolve(value)) is not value:
            base[name] = data
            handles.add(name)
        elif known := declared.get(name):
            base[name] = known.thawed if value is known.default else thaw(value, known.shape)
    space = Workspace(base, PredictedTables(views, facts.statics) if views else None, kind, logged)
    space.handles, space.kinds = handles, facts.kinds
    return space

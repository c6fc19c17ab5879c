"""Compiling a planner's actions for a goal, and keeping the result for the queries that follow."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from retinue.model.actions import Action
from retinue.model.conditions import AnyOf, declared_in
from retinue.model.declarations import by_name, kinds_in
from retinue.model.params import Param, table_of
from retinue.model.values import Ref
from retinue.model.view import View, view_of
from retinue.planners.goap.folding import Folder
from retinue.planners.goap.grounding import Grounder, Reach
from retinue.planners.goap.jobs import Jobs
from retinue.planners.goap.joining import Join, Row, joinable_facts
from retinue.planners.goap.problem import Problem
from retinue.planners.goap.variables import Tables
from retinue.planners.protocol import Query

_Kept = TypeVar("_Kept")
_MOST_KEPT, _MOST_JOINS_KEPT = 128, 8
_FEW_PARTS = 6
_LARGE = 500
"""So many combinations of two or more parameters are worth a join, though other facts may then need another."""
_LEAST_LIMIT, _MOST_LIMIT = 10_000, 1_000_000


class _Compiled(NamedTuple):
    problem: Problem
    kept: dict[object, Any]
    """What its searches have worked out about it."""
    size: int


class Compiler:
    def __init__(self, actions: Sequence[Action], tables: Tables) -> None:
        self._actions, self._tables = actions, tables
        self._params = tuple(dict.fromkeys(p for action in actions for p in action.params if table_of(p) is None))
        self._combining = [action for action in actions if len(action.params) > 1 and not action.has_targets]
        self._folds = any(map(_is_worth_folding, actions))
        self._compiled: dict[object, _Compiled] = {}
        self._joins: dict[object, Reach] = {}

    def compile(self, query: Query, watched: frozenset[Ref]) -> tuple[Problem, dict[object, Any]]:
        """What is kept is used only under a limit that it would have met, so that no answer depends on the past."""
        # Only the parameters that turn out to be relevant count as read.
        unread, limit = view_of(query.facts).apart(), min(max(query.budget // 2, _LEAST_LIMIT), _MOST_LIMIT)
        options = {param: param.options(unread) for param in self._params}
        key: object = (repr((query.goal, query.avoid, list(options.values()))), query.tasks, watched)
        reach = None
        if self._folds or sum([math.prod(len(options[p]) for p in a.params) for a in self._combining]) > _LARGE:
            reach = self._reach(query, options, limit)
            key = key, tuple(reach.arguments.values()), tuple(reach.folder.fixed_values)
        if (compiled := self._compiled.get(key)) is None or compiled.size > limit:
            grounder = Grounder(
                self._actions, options, query.avoid, Jobs(query.tasks), self.tables_for(query), limit, reach
            )
            compiled = _Compiled(Problem(query.goal, grounder, watched), {}, grounder.count)
            _keep(self._compiled, key, compiled, _MOST_KEPT if reach is None else _MOST_JOINS_KEPT)
        return compiled.problem, compiled.kept

    def tables_for(self, query: Query) -> Tables:
        return {**{found.name: found.table for found in declared_in(query.goal) if found.table}, **self._tables}

    def _reach(self, query: Query, options: Mapping[Param, Row], limit: int) -> Reach:
        declared = by_name([found for action in self._actions for found in action.facts.values()])
        facts, values = view_of(query.facts), dict[str, Any]()
        folder = Folder(
            declared,
            (name for action in self._actions for name in action.writes),
            View(values, kinds=kinds_in(declared)),
        )
        values |= {name: facts.read(name) for name in (*folder.fixed, *joinable_facts(self._actions, folder.is_plain))}
        key = repr(list(options.values())), tuple(values.values())
        if (reach := self._joins.get(key)) is None or reach.join.needed > limit:
            join = Join(self._actions, options, folder, limit)
            _keep(self._joins, key, reach := Reach(join.arguments(), folder, join), _MOST_JOINS_KEPT)
        return reach

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_compiled": {}, "_joins": {}}


def _is_worth_folding(action: Action) -> bool:
    """Whether it looks like a quantifier spelt out, most of whose parts the fixed facts will settle."""
    rules = action.rules(action.params)
    compound = [need for need in rules.requires if isinstance(need, AnyOf)]
    return sum(len(need.parts) for need in compound) > _FEW_PARTS or any(e.is_conditional for e in rules.effects)


def _keep(kept: dict[object, _Kept], key: object, value: _Kept, most: int) -> None:
    if len(kept) >= most:
        kept.clear()
    kept[key] = value

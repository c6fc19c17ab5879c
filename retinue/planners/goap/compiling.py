"""Compiling a planner's actions for a goal, and keeping the result for the queries that follow."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from retinue.model.actions import Action
from retinue.model.conditions import declared_in
from retinue.model.params import table_of
from retinue.model.values import Ref
from retinue.model.view import view_of
from retinue.planners.goap.grounding import Grounder
from retinue.planners.goap.jobs import Jobs
from retinue.planners.goap.problem import Problem
from retinue.planners.goap.variables import Tables
from retinue.planners.protocol import Query

Compiled: TypeAlias = tuple[Problem, dict[object, Any]]
"""A problem, and what its searches have worked out about it."""
_MOST_KEPT = 128


class Compiler:
    def __init__(self, actions: Sequence[Action], tables: Tables) -> None:
        self._actions, self._tables = actions, tables
        self._params = tuple(dict.fromkeys(p for action in actions for p in action.params if table_of(p) is None))
        self._compiled: dict[object, Compiled] = {}

    def compile(self, query: Query, watched: frozenset[Ref]) -> Compiled:
        # Only the parameters that turn out to be relevant count as read.
        unread = view_of(query.facts).apart()
        options = {param: param.options(unread) for param in self._params}
        key = (repr((query.goal, query.avoid, list(options.values()))), query.tasks, watched)
        if (compiled := self._compiled.get(key)) is None:
            grounder = Grounder(self._actions, options, query.avoid, Jobs(query.tasks), self.tables_for(query))
            problem = Problem(query.goal, grounder, watched)
            if len(self._compiled) >= _MOST_KEPT:
                self._compiled.clear()
            compiled = self._compiled[key] = problem, {}
        return compiled

    def tables_for(self, query: Query) -> Tables:
        return {**{found.name: found.table for found in declared_in(query.goal) if found.table}, **self._tables}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_compiled": {}}

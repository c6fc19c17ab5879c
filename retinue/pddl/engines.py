"""Other people's planners: those registered by entry point, and unified-planning's engines."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

from retinue import Action, DefinitionError, Fact, UsageError
from retinue.model.errors import suggest
from retinue.planners import Goap, Plan, Planner, Query
from retinue.planners.results import Result
from retinue.runtime.workers.launchers import has_python

ENTRY_POINTS = "retinue.planners"


class Engine:
    """A unified-planning engine, by name, planning with Retinue's actions. They must not count or copy values.

    An engine cannot be stopped after so many expansions, so it is stopped after `seconds`.
    """

    cacheable = False

    def __init__(self, name: str, actions: Iterable[Action], *, facts: Iterable[Fact] = (), seconds: float = 4) -> None:
        if name not in (installed := _unified().engine_names()):
            raise DefinitionError(f"unified-planning has no engine {name!r}. {suggest(name, installed)}")
        if name.startswith("fast-downward") and not has_python():  # its wrapper runs `sys.executable`
            raise DefinitionError(f"{name} needs a Python to start, and a packaged or embedded game has none; use Goap")
        self.name, self.seconds = name, seconds
        self._compiler = compiler = Goap(actions, facts=facts)
        self.actions, self.facts, self.step_names, self.check = (
            compiler.actions,
            compiler.facts,
            compiler.step_names,
            compiler.check,
        )

    def plan(self, query: Query) -> Result:
        """Put the query to the engine. Running out of time gives `OutOfBudget`."""
        strips = self._compiler.as_strips(query)
        if strips.goal <= strips.start:
            return Plan([])
        if not strips.moves:
            return self._compiler.plan(query)  # which proves it at once, and says why
        result: Result = _unified().solve(self.name, strips, self.seconds, query.budget)
        return result


def _unified() -> Any:
    """It is an extra, and slow to import."""
    if find_spec("unified_planning") is None:
        raise UsageError('an engine needs unified-planning; in Retinue\'s folder, run: pip install ".[pddl]"')
    from retinue.pddl import unified

    return unified


def find_planner(name: str, actions: Iterable[Action], seconds: float = 4) -> Planner:
    """A registered planner, made by calling its entry point with the actions; or else an engine."""
    registered = entry_points(group=ENTRY_POINTS)
    if name in registered.names:
        try:
            planner: Planner = registered[name].load()(actions)
        except Exception as error:
            raise UsageError(
                f"the planner {name!r}, from {registered[name].value}, could not be made: {error!r}"
            ) from error
        return planner
    if name not in (engines := _unified().engine_names()):
        hint = ' In Retinue\'s folder, run: pip install ".[fast-downward]"' if name.startswith("fast") else ""
        raise UsageError(f"there is no planner {name!r}. {suggest(name, [*registered.names, *engines])}{hint}")
    return Engine(name, actions, seconds=seconds)

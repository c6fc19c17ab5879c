"""`Later`: the mark that makes a plan partial."""

from dataclasses import dataclass
from typing import Any

from retinue.model.errors import DefinitionError
from retinue.model.values import call_label
from retinue.model.view import Declared, Operand, View, kind_of
from retinue.planners.htn.language import Multigoal
from retinue.planners.htn.predicted_tables import with_ids
from retinue.planners.htn.search import Ancestry, Branch, Directive, Search, Todo, Trace, steps_in
from retinue.planners.htn.thawing import thaw_argument


@dataclass(frozen=True, slots=True, eq=False)
class Later(Directive):
    """A task that an `Htn` leaves undecomposed until the steps before it are done: `Later(("fight", enemy))`.

    A fact among its arguments has the value that it has by then.
    """

    task: Any

    def __post_init__(self) -> None:
        if not (isinstance(self.task, tuple | list | Multigoal) and self.task):
            raise DefinitionError(f'Later takes one task, as in Later(("fight",)); got {self.task!r}')

    def follow(self, search: Search, ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch:
        """The search ends here, unless no step comes before."""
        if steps_in(trace):
            search.deferred = (self, ancestry, todo)
            return None, trace
        task = with_values(self.task, search.space.facts)
        return (task, ancestry, todo), search.note(task, self, ancestry, trace)

    def __str__(self) -> str:
        task = self.task
        return f"later {task.__name__ if isinstance(task, Multigoal) else call_label(str(task[0]), tuple(task[1:]))}"


def with_values(task: Any, facts: View) -> Any:
    """With each fact, term, search and thing among its arguments replaced by its value."""
    if not isinstance(task, tuple):
        return with_ids(task)
    return tuple([_value_of(part, facts) if isinstance(part, Operand) else with_ids(part) for part in task])


def _value_of(part: Operand, facts: View) -> Any:
    value = part._expr.evaluate(facts)
    if kind := kind_of(part):
        return kind.revive(value)
    if isinstance(part, Declared) and not part.declaration.table:
        return thaw_argument(value, part._expr.ref, part.declaration.written_as)
    return value

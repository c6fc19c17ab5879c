"""A search's state as `Facts`, so that any search, term or condition can be asked of it."""

from collections.abc import Iterator
from typing import Any, Self

from retinue.model.declarations import unknown_fact
from retinue.model.errors import UsageError
from retinue.model.expr import Condition, Expr, Find
from retinue.model.refs import Ref, fact_of
from retinue.model.values import Keyed, Value, freeze
from retinue.model.view import Operand, View
from retinue.planners.htn.predicted_tables import PredictedTables
from retinue.planners.htn.tables import ATOMIC, Recorder, Table, variable_in


class StateFacts(View):
    """It follows the state as that changes. What is read through it is read from the state."""

    __slots__ = ("_space", "_tables", "_variables", "searches")

    def __init__(self, space: Recorder, variables: Table, tables: PredictedTables | None) -> None:
        self._space, self._variables, self._tables = space, variables, tables or PredictedTables({}, {})
        super().__init__(self._tables, self._tables.statics)
        self.searches: dict[Find, int] = {}
        """Those that were asked, the latest last, each with the `reads_so_far` just after it."""

    @property
    def reads_so_far(self) -> int:
        return len(self._space.reads) + len(self._tables.asked)

    def ask(self, question: object) -> Any:
        if not isinstance(question, Operand | Expr):
            raise UsageError(f"state[...] takes a search, a term, a Fact or a condition, not {question!r}")
        answer, expr = (
            (self.meets(question), question) if isinstance(question, Expr) else (self[question], question._expr)
        )
        if (search := next((node for node in expr.walk() if type(node) is Find), None)) is not None:
            self.searches.pop(search, None)
            self.searches[search] = self.reads_so_far
        return answer

    def meets(self, condition: Condition) -> bool:
        return condition.holds(self) if (truth := self._tables.test(condition)) is None else truth

    def read(self, ref: Ref) -> Value:
        if (name := fact_of(ref)) in self._tables:
            if isinstance(ref, str):
                raise UsageError(f"a table is asked for by its Things object, not by the name {name!r}")
            return self._tables.read(ref)
        if name not in self._variables:
            raise unknown_fact(name, self._space.base)
        value = self._variables[name]
        if not isinstance(ref, str):
            return stored(ref.found_in(value))
        changed = (variable_in(table.name, at) for table, at, _ in self._space.trail if table is not self._tables)
        if isinstance(value, Table) and name not in changed:
            self._space.reads[name, None] = self._space.log[name, None] = None
            value = self._space.base[name]
        # A map that the game's own distance reads is too large to copy on each call.
        return value if value is self._space.base.get(name) and type(value) in (Keyed, tuple) else stored(value)

    def resolve(self, text: str) -> Value:
        return self.statics.get(text, text)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._variables, *self._tables])

    def __len__(self) -> int:
        return len(self._variables) + len(self._tables)

    def __deepcopy__(self, _: object) -> Self:
        return self


def stored(value: Any) -> Any:
    if type(value) in ATOMIC:
        return value
    try:
        return freeze(value)
    except UsageError:  # fine for solve(); under a runtime, validation names the step
        return value

"""A search's state as `Facts`: the tables as its steps have left them, and what their answers rest on."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Self

from msgspec.structs import replace

from retinue.model.declarations import unknown_fact
from retinue.model.errors import UsageError
from retinue.model.expr import Column, Compare, Condition, Const, Expr, Op, Search, negated
from retinue.model.operators import IN
from retinue.model.reads import Read, facts_among, read, read_of_nearness, reads_of
from retinue.model.refs import Field, Free, Part, Ref, ThingPart, Used, fact_of
from retinue.model.tables.table import ThingId, rank_of
from retinue.model.tables.table_view import TableView
from retinue.model.values import Value
from retinue.model.view import View


class PredictedTables(dict[str, TableView]):
    """By name. A view is replaced, never changed, so the workspace's trail can put the old one back."""

    def __init__(self, views: Mapping[str, TableView], statics: Mapping[str, Value]) -> None:
        super().__init__(views)
        self.statics = statics
        self.answers: list[Condition] = []
        """For each question that was asked of them, the condition that its answer is the same."""
        self.relied_on: dict[Part | Condition | Read, None] = {}
        """In the real tables: refs, conditions whose truth alone matters, and GOAP's reads."""
        self.log: dict[Any, None] = {}
        """The workspace's log, which has the same."""

    def __missing__(self, name: str) -> TableView:
        raise unknown_fact(name, self)

    def apart(self) -> "PredictedTables":
        """The same tables, with nothing read yet."""
        return PredictedTables(self, self.statics)

    def restore(self, name: str, old: TableView) -> None:
        self[name] = old

    def read(self, ref: Part) -> Value:
        view = self[ref.fact]
        for real in _refs_behind(ref, view) if view.predicted and isinstance(ref, Search) else [ref]:
            self.rely_on(real)
        self.answers.append(Compare(ref, "==", answer := ref.found_in(view)))
        return answer

    def test(self, condition: Condition) -> bool | None:
        """Whether it holds, if it is only about things that no step has touched. Then only its truth is relied on."""
        if not condition.is_data or not all(map(self._is_untouched, condition.reads())):
            return None
        self.rely_on(condition)
        self.answers.append(condition if (holds := condition.holds(View(self))) else negated(condition))
        return holds

    def rely_on(self, question: Part | Condition | Read) -> None:
        self.relied_on[question] = self.log[question] = None

    def has_relied_on_any_of(self, reads: Iterable[Read]) -> bool:
        """Whether it has, on anything in the same tables."""
        own = (q if isinstance(q, Read) else read(q, None) for q in self.relied_on)
        return not set(facts_among(own)).isdisjoint(facts_among(reads))

    def reads_in(self, facts: View, among: Iterable[Any] | None = None) -> list[Read]:
        """What was relied on, at its versions in the real facts."""
        questions = list(self.relied_on if among is None else among)
        reads = [question.renewed(facts) for question in questions if isinstance(question, Read)]
        for ref in (question for question in questions if isinstance(question, Part)):
            rules, value = self[ref.fact].rules, facts.read(ref)
            if rules.grain and type(ref) is Field and ref.field == rules.layout.position and value is not None:
                reads.append(read_of_nearness(ref, value, rules.grain))
            else:
                reads.append(read(ref, value))
        return reads + reads_of([question for question in questions if isinstance(question, Expr)], facts, {})

    def _is_untouched(self, ref: Ref) -> bool:
        """What a search looks at is of no thing in particular, so it may have been touched."""
        return isinstance(ref, ThingPart) and ref.fact in self and ref.thing not in [None, *_touched(self[ref.fact])]


class StateFacts(View):
    """So that any search, term or condition can be asked of a state. What is read through it is read from the state."""

    __slots__ = ("_read_variable", "_tables", "_variables")

    def __init__(
        self, variables: Collection[str], read_variable: Callable[[Ref], Value], tables: PredictedTables | None
    ) -> None:
        self._variables, self._read_variable, self._tables = variables, read_variable, tables or PredictedTables({}, {})
        super().__init__(self._tables, self._tables.statics)

    def meets(self, condition: Condition) -> bool:
        return condition.holds(self) if (truth := self._tables.test(condition)) is None else truth

    def read(self, ref: Ref) -> Value:
        if fact_of(ref) not in self._tables:
            return self._read_variable(ref)
        if isinstance(ref, str):
            raise UsageError(f"a table is asked for by its Things object, not by the name {ref!r}")
        return self._tables.read(ref)

    def resolve(self, text: str) -> Value:
        return self.statics.get(text, text)

    def __iter__(self) -> Iterator[str]:
        return (name for name in [*self._variables, *self._tables] if name != "__name__")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __deepcopy__(self, _: object) -> Self:
        return self


def _touched(view: TableView) -> list[ThingId]:
    return sorted({ref.thing for ref in view.predicted}, key=rank_of)


def _refs_behind(search: Search, view: TableView) -> list[Part]:
    """The same search among the things that no step has touched; and of the others, the fields that it looks at."""
    table, touched = search.fact, _touched(view)
    untouched = ~Op(IN, (Column(table, "id"), Const(tuple(touched))))
    fields = ["id", *(column.field for column in search.columns)]
    fields += [str(view.rules.layout.position)] * (search.origin is not None)
    parts: list[Part] = [Field(table, None, field) for field in fields]
    parts += [] if search.need is None else [Free(table, None, search.need.field)]
    left = [thing for thing in touched if not Used(table, thing).found_in(view)]
    return [replace(search, where=(*search.where, untouched)), *(part.at(thing) for thing in left for part in parts)]

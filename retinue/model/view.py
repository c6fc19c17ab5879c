"""An NPC's facts as users read them, and the view behind that, which remembers what was read."""

from abc import ABCMeta
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, overload

from retinue.model.declarations import Declaration, TableRules, unknown_fact
from retinue.model.errors import UsageError
from retinue.model.kinds import Kind, Parts
from retinue.model.refs import Ref
from retinue.model.values import STATIC_NAME, Value

if TYPE_CHECKING:  # a bare `Fact` means `Fact[Any]`, which `typing` cannot say before Python 3.13
    import typing_extensions

    Held = typing_extensions.TypeVar("Held", covariant=True, default=Any)
else:
    Held = TypeVar("Held", covariant=True)

_NO_STATICS: Mapping[str, Value] = MappingProxyType({})
_NO_KINDS: Mapping[str, Kind] = MappingProxyType({})


class Operand:
    """What users write conditions with: a fact, a term, a search or a parameter. It stands for an expression."""

    __slots__ = ()

    _expr: Any

    def _read(self, facts: "View") -> Value:
        """What `facts[self]` gives."""
        value = self._expr.evaluate(facts)
        return value if (kind := self._kind) is None else kind.revive(value)

    @property
    def _kind(self) -> Kind | None:
        """If its values are of the game's own type."""
        return None


class Declared(Operand, Generic[Held]):
    """A declared fact, or one part of it."""

    __slots__ = ("_expr", "_ref", "declaration", "key", "name")

    declaration: Declaration
    key: Value
    name: str
    _ref: Ref | None
    """None if its key has to be worked out."""

    @property
    def _kind(self) -> Kind | None:
        return self.declaration.kind_at(self._expr.ref)

    def __repr__(self) -> str:
        return str(self._expr)


def kind_of(operand: object) -> Kind | None:
    """The game's own type that an operand, or a tuple of those, gives."""
    if type(operand) is tuple and any(parts := tuple(map(kind_of, operand))):
        return Parts(parts)
    return operand._kind if isinstance(operand, Operand) else None


class _BuildsView(ABCMeta):
    """Every `Facts` is a `View`. A `__new__` would do, but `View` would inherit it and pay a call each time."""

    def __call__(cls, *args: Any, **named: Any) -> Any:
        return View(*args, **named)


class _BuildsItself(_BuildsView):
    __call__ = type.__call__


class Facts(Mapping[str, Value], metaclass=_BuildsView):
    """Facts that can only be read: `facts[hp]`, `facts[stock["wood"]]` or `facts["hp"]`.

    `Facts({"hp": 80})` makes some, to try out a planner or a function.
    """

    __slots__ = ()

    if TYPE_CHECKING:  # `View` has the code

        def __init__(self, values: Mapping[str, Value]) -> None: ...

        @overload
        def __getitem__(self, fact: Declared[Held]) -> Held: ...
        @overload
        def __getitem__(self, fact: str | Operand) -> Value: ...
        def __getitem__(self, fact: str | Operand) -> Value: ...

        def __iter__(self) -> Iterator[str]: ...

        def __len__(self) -> int: ...


class View(Facts, metaclass=_BuildsItself):
    """`seen` collects the reads, which become read sets, cache keys and the list of what wakes an NPC."""

    __slots__ = ("kinds", "seen", "statics", "untracked")

    reads_plainly = False
    """Whether `read` is known to do no more than look in `untracked` and note that."""

    def __init__(
        self,
        values: Mapping[str, Value],
        statics: Mapping[str, Value] = _NO_STATICS,
        seen: dict[Ref, None] | None = None,
        kinds: Mapping[str, Kind] = _NO_KINDS,
    ) -> None:
        self.kinds = kinds
        self.untracked = values
        self.statics = statics
        self.seen = {} if seen is None else seen

    def read(self, ref: Ref) -> Value:
        """In its stored form."""
        name: Any = ref if type(ref) is str else ref.fact  # type: ignore[union-attr]
        try:
            value = self.untracked[name]
        except KeyError:
            raise unknown_fact(name, self.untracked) from None
        self.seen[ref] = None
        return value if name is ref else ref.found_in(value)  # type: ignore[union-attr]

    def answer(self, expr: Any, args: Sequence[Value] = ()) -> Value:
        """The value of an expression, where nothing else about its facts matters to the caller."""
        return expr.evaluate(self, args)

    def __getitem__(self, fact: str | Operand) -> Value:
        if isinstance(fact, Declared):
            value = fact._expr.evaluate(self) if fact._ref is None else self.read(fact._ref)
            if (fact.declaration.kind or fact.declaration.table) and (kind := fact._kind):
                return kind.revive(value)
        elif isinstance(fact, str):
            value = self.read(str(fact))
            if self.kinds and fact in self.kinds:
                return self.kinds[fact].revive(value)
        else:
            return fact._read(self)
        return self.resolve(value) if type(value) is str else value

    def plain(self, fact: Declared) -> Value:
        """As `facts[fact]`, but not as the game's own type."""
        value = fact._expr.evaluate(self)
        return self.resolve(value) if type(value) is str else value

    def table(self, name: str) -> Any:
        """Its `TableView`. What is then read of it is noted, and not the whole."""
        try:
            return self.untracked[name]
        except KeyError:
            raise unknown_fact(name, self.untracked) from None

    def rules_of(self, table: str) -> TableRules:
        rules: TableRules = self.untracked[table].rules
        return rules

    def resolve(self, text: str) -> Value:
        """The registered data that `text` names, or else the text."""
        if text in self.statics:
            return self.statics[text]
        if text.startswith("static:") and STATIC_NAME.fullmatch(text):
            raise UsageError(f"{text} is no longer registered; keep what register() returns, or register it again")
        return text

    def __iter__(self) -> Iterator[str]:
        return iter(self.untracked)

    def __len__(self) -> int:
        return len(self.untracked)

    def __repr__(self) -> str:
        return f"Facts({dict(self.untracked)!r})"

    def apart(self) -> "View":
        """The same facts with an empty list of reads."""
        return View(self.untracked, self.statics, None, self.kinds)

    def over(self, values: Mapping[str, Value], seen: dict[Ref, None] | None = None) -> "View":
        """Other values of the same facts."""
        return View(values, self.statics, seen, self.kinds)


NO_FACTS = View(MappingProxyType({}))
"""For an expression that has only arguments in it."""


class OfFacts(Protocol[Held]):
    """A function of the facts, and then of a step's arguments if it has any."""

    def __call__(self, facts: Facts, /, *args: Any, **named: Any) -> Held: ...


def view_of(facts: Facts) -> View:
    """The inner side of facts that came through a public signature."""
    return facts  # type: ignore[return-value]

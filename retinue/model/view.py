"""An NPC's facts as users read them, and the view behind that, which remembers what was read."""

from abc import ABCMeta
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, overload

from retinue.model.declarations import TableRules, unknown_fact
from retinue.model.errors import UsageError
from retinue.model.kinds import Kind
from retinue.model.operands import Computed, Held, Operand
from retinue.model.paths import entry, with_path
from retinue.model.values import STATIC_NAME, Keyed, Ref, Value, is_path

_NO_STATICS: Mapping[str, Value] = MappingProxyType({})
_NO_KINDS: Mapping[str, Kind] = MappingProxyType({})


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
        def __getitem__(self, fact: Operand[Held]) -> Held: ...
        @overload
        def __getitem__(self, fact: str | Computed) -> Value: ...
        def __getitem__(self, fact: str | Operand | Computed) -> Value: ...

        def __iter__(self) -> Iterator[str]: ...

        def __len__(self) -> int: ...


class View(Facts, metaclass=_BuildsItself):
    """`seen` collects the reads, which become read sets, cache keys and the list of what wakes an NPC."""

    __slots__ = ("kinds", "seen", "statics", "untracked")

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

    def read(self, name: str, key: Value = None) -> Value:
        """The stored value of a fact, or of one of its keys. An absent key reads as None."""
        try:
            value = self.untracked[name]
        except KeyError:
            raise unknown_fact(name, self.untracked) from None
        if key is None:
            self.seen[name] = None
            return value
        self.seen[name, key] = None
        if hasattr(value, "get") and ((found := value.get(key)) is not None or not isinstance(value, dict)):
            return found
        return entry(value, key) if type(key) is tuple else None

    def __getitem__(self, fact: str | Operand | Computed) -> Value:
        if isinstance(fact, str):
            value = self.read(fact)
            if self.kinds and fact in self.kinds:
                return self.kinds[fact].revive(value)
        elif isinstance(fact, Computed):
            return fact._read(self)
        else:
            value, declared = self.read(fact.name, fact.key), fact.declaration
            if (declared.kind or declared.table) and (kind := declared.kind_at(fact.key)):
                return kind.revive(value)
        return self.resolve(value) if type(value) is str else value

    def plain(self, fact: Operand) -> Value:
        """As `facts[fact]`, but not as the game's own type."""
        value = self.read(fact.name, fact.key)
        return self.resolve(value) if type(value) is str else value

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


class OfFacts(Protocol[Held]):
    """A function of the facts, and then of a step's arguments if it has any."""

    def __call__(self, facts: Facts, /, *args: Any, **named: Any) -> Held: ...


def view_of(facts: Facts) -> View:
    """The inner side of facts that came through a public signature."""
    return facts  # type: ignore[return-value]


def store(values: dict[str, Value], name: str, key: Value, value: Value) -> None:
    """Write one fact. A keyed fact's dict is replaced, never changed, so snapshots can share it."""
    if key is None:
        values[name] = value
    elif type(key) is tuple and is_path(key):
        values[name] = with_path(values[name], key, value)
    else:
        old = values[name]
        values[name] = Keyed({**old, key: value}) if isinstance(old, Mapping) else old.with_entry(key, value)

"""`Fact`: the handle from which users write conditions and effects."""

from collections.abc import Iterable, Mapping, Set
from copy import copy, deepcopy
from enum import Enum
from typing import Any, ClassVar, Generic, Literal, Never, Protocol, TypeAlias, TypedDict, TypeVar, Unpack, overload

from retinue.model.binding import Placeholder, freeze_template, has_param
from retinue.model.conditions import Compare, Condition, ConditionLike, as_condition, refuse_bool
from retinue.model.declarations import Declaration, Sharing
from retinue.model.effects import Effect
from retinue.model.errors import DefinitionError, UsageError
from retinue.model.formulas import loose_column, loose_columns
from retinue.model.kinds import kind_held, kind_like
from retinue.model.operands import Computed, Held, Operand, declarations_in
from retinue.model.terms import Arithmetic, Term, operand_formula, relation
from retinue.model.values import Value, freeze, freeze_name, in_order, plain_number

_T = TypeVar("_T")
_Scalar = TypeVar("_Scalar", bool, int, float, str)
_Own = TypeVar("_Own", bound="Enum | _Dataclass | _NamedTuple")
_Like: TypeAlias = "_T | Fact[_T] | Placeholder | Term | Enum"
_Number: TypeAlias = "float | Fact[float | None] | Placeholder | Term | Enum"
_Items: TypeAlias = tuple[_T, ...] | list[_T] | Set[_T]
"""What is stored as a tuple."""


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class _NamedTuple(Protocol):
    def _asdict(self) -> dict[str, Any]: ...


class _Options(TypedDict, Generic[_T], total=False):
    """The options with which the default still decides the type."""

    owned: bool
    grain: float | None
    choices: Iterable[_T] | None
    typed: Literal[True]
    shared: Sharing | None


class Fact(Operand[Held], Arithmetic):
    """Something that an NPC knows. The default fixes its type; None allows any, and a dict makes it keyed.

    owned: it is the NPC's own memory, written by its steps and hooks. Otherwise the game observes it.
    grain: where its value is used, and not only compared, it changes only on crossing a multiple of this.
    choices: the only values that it may hold, as a list or an Enum class.
    holds: the game's own class for its value, items or entries, where the default does not show it.
    typed: False lets it hold values of any type.
    shared: "world" or "squad" stores it once for all those NPCs. The game sets it with `Runtime.share`.

    A value is None, a bool, a 64-bit integer, a float other than NaN, a string, or a tuple or dict of those, nested
    32 deep at most. A list or an array becomes a tuple, a set a sorted tuple, and a NumPy scalar a Python number.

    A keyed fact's entries have the type of its default's. When one key changes, only that key goes to the journal and
    the workers. The same goes for a new dict of 32 keys or more that differs in a few. Each change copies the dict.

    Enums, named tuples and frozen dataclasses are stored as plain data, so loading imports nothing and `__post_init__`
    does not run again. A record's fields get their types from its annotations, which may use `X | None`, tuples,
    lists, sets and dicts; a union of several types stays plain. You see the plain form in `npc.steps`, `why()`, the
    keys of an HTN state's dicts, the arguments of a table's `distance`, and a fact with `choices` or `typed=False`.
    In one machine, commands of the same name share the types that their facts and parameters declare.

    To a type checker, `Fact("hp", 100)` is a `Fact[int]`, so `facts[hp]` is an int. It still takes any other number.
    A pair gives `tuple[float, float]`, `["gate"]` gives `tuple[str, ...]`, and `{"wood": 0}` gives `Mapping[Any, int]`.
    None or `typed=False` gives `Any`, and None with `holds=Cell` gives `Cell | None`.
    """

    __slots__ = ()
    __iter__ = None  # __getitem__ alone would make it iterable, without end

    @overload
    def __init__(
        self: "Fact[_Own]",
        name: str,
        default: _Own,
        *,
        owned: bool = ...,
        grain: float | None = ...,
        shared: Sharing | None = ...,
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[_T | None]",
        name: str,
        default: None = None,
        *,
        holds: type[_T],
        owned: bool = ...,
        grain: float | None = ...,
        shared: Sharing | None = ...,
    ) -> None: ...
    @overload
    def __init__(self: "Fact[_Scalar]", name: str, default: _Scalar, **options: Unpack[_Options[_Scalar]]) -> None: ...
    @overload
    def __init__(
        self: "Fact[tuple[Any, ...]]", name: str, default: _Items[Never], **options: Unpack[_Options[_Items[Any]]]
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[tuple[_Scalar, _Scalar]]",
        name: str,
        default: tuple[_Scalar, _Scalar],
        **options: Unpack[_Options[tuple[_Scalar, _Scalar]]],
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[tuple[_Scalar, ...]]",
        name: str,
        default: _Items[_Scalar],
        **options: Unpack[_Options[_Items[_Scalar]]],
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[tuple[Any, ...]]", name: str, default: _Items[Any], **options: Unpack[_Options[_Items[Any]]]
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[Mapping[Any, Any]]", name: str, default: dict[Never, Never], **options: Unpack[_Options[object]]
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[Mapping[Any, _Scalar]]",
        name: str,
        default: Mapping[Any, _Scalar],
        **options: Unpack[_Options[_Scalar]],
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[Mapping[Any, Any]]", name: str, default: Mapping[Any, Any], **options: Unpack[_Options[object]]
    ) -> None: ...
    @overload
    def __init__(
        self: "Fact[Any]",
        name: str,
        default: object = None,
        *,
        owned: bool = False,
        grain: float | None = None,
        choices: Iterable[object] | None = None,
        typed: bool = True,
        shared: Sharing | None = None,
        holds: object = None,
    ) -> None: ...
    def __init__(
        self,
        name: str,
        default: object = None,
        *,
        owned: bool = False,
        grain: float | None = None,
        choices: Iterable[object] | None = None,
        typed: bool = True,
        shared: Sharing | None = None,
        holds: object = None,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise DefinitionError(f'a Fact takes its name first, as in Fact("hp", 100); got {name!r}')
        if grain is not None and not grain > 0:
            raise DefinitionError(f"fact {name!r}: grain must be above 0, not {grain!r}")
        if shared not in (None, "world", "squad") or (shared and owned):
            raise DefinitionError(f'fact {name!r}: shared is "world" or "squad", and a shared fact is not owned')
        if holds and not typed:
            raise DefinitionError(f"fact {name!r}: holds= gives it a type, so leave typed=False out")
        name, grain = freeze_name(name), plain_number(grain)
        self.name, self.key = name, None
        try:
            allowed = None if choices is None else freeze(list(in_order(choices)))
            stored = freeze(default)
            kind = kind_held(holds, default) if holds else kind_like(default) if typed and choices is None else None
            self.declaration = Declaration(
                name, stored, owned, grain, allowed, typed, shared, written_as=deepcopy(default), kind=kind
            )
            self.declaration.accept(default)
        except UsageError as error:
            raise DefinitionError(f"the default of {name!r} is not valid: {error}") from None

    def __getitem__(self: "Fact[Mapping[Any, _T]]", key: object) -> "Fact[_T]":
        """One entry of a keyed fact. `key` may be a parameter."""
        if not self.declaration.keyed or self.key is not None:
            raise DefinitionError(f"{self} has no keys; a keyed fact has a dict as its default")
        if key is None or isinstance(key, Operand | Computed):
            hint = "" if key is None else ". Key it by a Param that lists the keys, and require that the two are equal"
            raise DefinitionError(f"a key of {self} is a value or a Param, not {key!r}{hint}")
        entry: Fact = copy(self)
        entry.key = freeze_template(key)
        return entry

    @overload
    def set(self: "Fact[float]", value: "_Like[float]") -> Effect: ...
    @overload
    def set(self: "Fact[tuple[object, ...]]", value: "_Like[_Items[Any]]") -> Effect: ...
    @overload
    def set(self, value: "_Like[Held]") -> Effect: ...
    def set(self, value: object) -> Effect:
        """The effect of becoming `value`, which may be another fact, a term or a parameter."""
        return self._effect("=", value)

    def add(self: "Fact[float | None]", amount: _Number) -> Effect:
        """The effect of growing by `amount`, which may be negative, another fact, a term or a parameter."""
        if isinstance(amount, bool | str | tuple | None):
            raise DefinitionError(f"{self}.add() takes a number, not {amount!r}")
        return self._effect("+=", amount)

    def _effect(self, op: Literal["=", "+="], value: object) -> Effect:
        if isinstance(value, Computed):
            if loose := loose_columns(formula := operand_formula(value)):
                raise loose_column(loose[0])
            return Effect(self.name, self.key, op, None, formula=formula).declaring(self, value)
        return Effect(self.name, self.key, op, *self._operand(value, op == "=")).declaring(self, value)

    def _compare(self, op: str, value: object) -> Condition:
        if isinstance(value, Computed):
            return relation(op, self, value)
        operand = self._operand(value, op in ("==", "!="))
        return Compare(self.name, self.key, op, *operand).declaring(self, value)

    def _operand(self, value: object, exact: bool) -> tuple[Value, str | None, Value]:
        if isinstance(value, Operand):
            return None, value.name, value.key
        try:
            constant = freeze_template(value)
            if not has_param(constant) and (
                exact or (self.declaration.choices is None and not self.declaration.kind_at(self.key))
            ):
                self.declaration.accept(value if exact else constant, self.key)
        except UsageError as error:
            raise DefinitionError(str(error)) from None
        return constant, None, None

    def __eq__(self, value: object) -> Condition:  # type: ignore[override]
        return self._compare("==", value)

    def __ne__(self, value: object) -> Condition:  # type: ignore[override]
        return self._compare("!=", value)

    @overload
    def __lt__(self: "Fact[float | None]", value: _Number) -> Condition: ...
    @overload
    def __lt__(self, value: "_Like[Held]") -> Condition: ...
    def __lt__(self, value: object) -> Condition:
        return self._compare("<", value)

    @overload
    def __le__(self: "Fact[float | None]", value: _Number) -> Condition: ...
    @overload
    def __le__(self, value: "_Like[Held]") -> Condition: ...
    def __le__(self, value: object) -> Condition:
        return self._compare("<=", value)

    @overload
    def __gt__(self: "Fact[float | None]", value: _Number) -> Condition: ...
    @overload
    def __gt__(self, value: "_Like[Held]") -> Condition: ...
    def __gt__(self, value: object) -> Condition:
        return self._compare(">", value)

    @overload
    def __ge__(self: "Fact[float | None]", value: _Number) -> Condition: ...
    @overload
    def __ge__(self, value: "_Like[Held]") -> Condition: ...
    def __ge__(self, value: object) -> Condition:
        return self._compare(">=", value)

    def __invert__(self) -> Condition:
        return Compare(self.name, self.key, "is", False).declaring(self)

    def __or__(self, other: ConditionLike) -> Condition:
        return as_condition(self) | other

    def __and__(self, other: ConditionLike) -> Condition:
        return as_condition(self) & other

    def __ror__(self, other: object) -> Condition:
        raise DefinitionError(f"`|` and `&` bind tighter than a comparison: write (a < {other!r}) | {self}")

    __rand__ = __ror__

    def __bool__(self) -> bool:
        refuse_bool(self)

    __hash__ = object.__hash__


def declarations_of(facts: Iterable[Fact | Computed] | Mapping[str, Declaration]) -> list[Declaration]:
    """The declarations behind a user's list of facts."""
    if isinstance(facts, Mapping):
        return list(facts.values())
    listed = list(in_order(facts))
    for fact in listed:
        if not isinstance(fact, Fact | Computed):
            raise DefinitionError(f"facts= takes Fact and Things objects, not {fact!r}")
    return list(declarations_in(*listed))

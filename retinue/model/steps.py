"""`Step`: one element of a plan, with facts and terms among its arguments; and the packed steps of a long plan."""

import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, overload

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from retinue.model.conditions import as_conditions
from retinue.model.effects import Effect
from retinue.model.errors import DefinitionError
from retinue.model.expr import ConditionLike, StoredExpr, has_operands
from retinue.model.packing import members_in, pack, unpack
from retinue.model.values import Keep, Value, call_label, freeze, in_order, is_measure
from retinue.model.view import Operand, View

if TYPE_CHECKING:
    _Requires: TypeAlias = Sequence[ConditionLike]
    _Effects: TypeAlias = Sequence[Effect]
else:  # what a journal reads back
    _Requires, _Effects = tuple[StoredExpr, ...], tuple[Effect, ...]

Call: TypeAlias = tuple[str, tuple[Value, ...]]
"""A step's name and arguments."""


class Step(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One command of a plan, as in `Step("walk", ("home",))`. Only the name is needed.

    If the mode knows an `Action` of that name, the action's rules apply as well as `requires` and `effects`.
    """

    name: str
    args: tuple[Value, ...] = ()
    requires: _Requires = ()
    effects: _Effects = ()
    live: tuple[tuple[int, StoredExpr], ...] = ()
    """Retinue fills this in: the arguments that were given as facts or terms, by position."""

    def __post_init__(self) -> None:
        if type(self.args) is not tuple:
            if not isinstance(self.args, list | tuple):
                raise DefinitionError(f"a step's args are a tuple: Step({self.name!r}, ({self.args!r},))")
            force_setattr(self, "args", tuple(self.args))
        if type(self.requires) is not tuple:
            force_setattr(self, "requires", as_conditions(self.requires))
        if type(self.effects) is not tuple:
            force_setattr(self, "effects", tuple(in_order(self.effects)))

    @property
    def call(self) -> Call:
        """Its name and arguments, as `Query.avoid` lists them."""
        return self.name, self.args

    def __str__(self) -> str:
        return call_label(self.name, self.args)


def aim_of(call: Call) -> Call:
    """What a step is after, whatever its measures."""
    return call[0], tuple([None if is_measure(arg) else arg for arg in call[1]])


def frozen_around_operands(argument: Value) -> Value:
    """Like `freeze`, but facts, terms and searches stay."""
    if not has_operands(argument):
        return freeze(argument, Keep.ALL)
    return argument if isinstance(argument, Operand) else tuple(map(frozen_around_operands, argument))


def with_values(output: Any, facts: View | None) -> Any:
    """A hook's output, with values as its arguments if it is a step. With no facts, each operand is None."""
    if not isinstance(output, Step) or not output.args or not has_operands(output.args):
        return output
    step = replace(output, args=_value_of(output.args, facts))
    if hasattr(output, "__dict__"):  # it remembers its action
        vars(step).update(vars(output))
    return step


def _value_of(argument: Value, facts: View | None) -> Value:
    if not isinstance(argument, Operand):
        return tuple([_value_of(item, facts) for item in argument]) if has_operands(argument) else argument
    value = None if facts is None else argument._expr.evaluate(facts)
    return freeze(kind.revive(value), Keep.ALL) if (kind := argument._kind) else value


PAGE = 250
_PAGES_KEPT = 8
_LARGEST_PAGE = 1_000_000_000


class Pages(msgspec.Struct, frozen=True, array_like=True, dict=True):
    """It reads as a sequence of steps. The game's thread unpacks only the page that an NPC has reached."""

    length: int
    packed: tuple[bytes, ...]
    members: tuple[Value, ...] = ()
    """The enum members in them, so that a patch to those is noticed without unpacking."""

    @classmethod
    def of(cls, steps: Sequence[Step]) -> Self:
        pages = (steps[first : first + PAGE] for first in range(0, len(steps), PAGE))
        return cls(len(steps), tuple(zlib.compress(pack(page)) for page in pages), members_in(steps))

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Step]:
        return (step for number in range(len(self.packed)) for step in self._page(number))

    @overload
    def __getitem__(self, at: int) -> Step: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[Step, ...]: ...
    def __getitem__(self, at: int | slice) -> Step | tuple[Step, ...]:
        if isinstance(at, slice):
            return tuple(self[index] for index in range(self.length)[at])
        number, offset = divmod(range(self.length)[at], PAGE)
        return self._page(number)[offset]

    def _page(self, number: int) -> tuple[Step, ...]:
        kept: dict[int, tuple[Step, ...]] = vars(self).setdefault("kept", {})
        if number not in kept:
            if len(kept) == _PAGES_KEPT:
                del kept[next(iter(kept))]
            kept[number] = unpack(inflated(self.packed[number]), tuple[Step, ...])
        return kept[number]


def inflated(page: bytes) -> bytes:
    return zlib.decompressobj().decompress(page, _LARGEST_PAGE)

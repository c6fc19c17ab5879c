"""The bases under facts, conditions and effects, which let a machine find the facts that it uses."""

from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from msgspec import Struct

from retinue.model.declarations import Declaration
from retinue.model.kinds import Kind, Parts
from retinue.model.values import Static, Value, label

if TYPE_CHECKING:  # a bare `Fact` means `Fact[Any]`, which `typing` cannot say before Python 3.13
    import typing_extensions

    Held = typing_extensions.TypeVar("Held", covariant=True, default=Any)
else:
    Held = TypeVar("Held", covariant=True)


class Operand(Generic[Held]):
    """A declared fact, or one key of it."""

    __slots__ = ("declaration", "key", "name")
    declaration: Declaration
    key: Value
    name: str

    def __repr__(self) -> str:
        return label(self.name, self.key)


class Computed:
    """Something that is worked out from the facts: arithmetic, or a search of a table."""

    __slots__ = ()
    _formula: Any
    _declarations: tuple[Declaration, ...]

    def _read(self, facts: Any) -> Value:
        """What `facts[self]` gives."""
        raise NotImplementedError

    @property
    def _kind(self) -> Kind | None:
        return None


def kind_of(operand: object) -> Kind | None:
    """The game's own type that a fact, a term or a tuple of those gives, if any."""
    if isinstance(operand, Operand):
        return operand.declaration.kind_at(operand.key)
    if type(operand) is tuple and any(parts := tuple(map(kind_of, operand))):
        return Parts(parts)
    return operand._kind if isinstance(operand, Computed) else None


def declarations_in(*operands: object) -> tuple[Declaration, ...]:
    return (
        *(operand.declaration for operand in operands if isinstance(operand, Operand)),
        *(found for operand in operands if isinstance(operand, Computed) for found in operand._declarations),
    )


class Declaring(Struct, frozen=True, dict=True, array_like=True, omit_defaults=True):
    """Data that remembers the facts it was written with. They are no field, so they are not compared or stored."""

    def declarations(self) -> tuple[Declaration, ...]:
        """The declarations of the facts that it was written with."""
        return tuple(self.__dict__.get("declarations_", ()))

    def declaring(self, *operands: object) -> Self:
        """Remember the facts among `operands`, and return itself."""
        self.__dict__["declarations_"] = declarations_in(*operands)
        if statics := [operand for operand in operands if isinstance(operand, Static)]:
            self.__dict__["statics_"] = statics  # so that a machine holds the data that it names
        return self


def quoted(thing: object) -> str:
    """For an error message: a condition or an effect in words, and anything else as its repr."""
    if isinstance(thing, list):
        return f"[{', '.join(quoted(item) if isinstance(item, Declaring) else repr(item) for item in thing)}]"
    return f"`{thing}`" if isinstance(thing, Declaring) else repr(thing)

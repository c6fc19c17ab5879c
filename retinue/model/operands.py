"""The bases under facts, conditions and effects, which let a machine find the facts that it uses."""

from typing import Self

from msgspec import Struct

from retinue.model.declarations import Declaration
from retinue.model.values import Static, Value, label


class Operand:
    """A declared fact, or one key of it."""

    __slots__ = ("declaration", "key", "name")
    declaration: Declaration
    key: Value
    name: str

    def __repr__(self) -> str:
        return label(self.name, self.key)


class Declaring(Struct, frozen=True, dict=True, array_like=True, omit_defaults=True):
    """Data that remembers the facts it was written with. They are no field, so they are not compared or stored."""

    def declarations(self) -> tuple[Declaration, ...]:
        return tuple(self.__dict__.get("declarations_", ()))

    def declaring(self, *operands: object) -> Self:
        self.__dict__["declarations_"] = [o.declaration for o in operands if isinstance(o, Operand)]
        if statics := [operand for operand in operands if isinstance(operand, Static)]:
            self.__dict__["statics_"] = statics  # so that a machine holds the data that it names
        return self

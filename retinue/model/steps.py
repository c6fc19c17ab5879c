"""`Step`: one element of a plan."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct
from msgspec.structs import force_setattr

from retinue.model.conditions import ConditionLike, StoredCondition, as_conditions
from retinue.model.effects import Effect
from retinue.model.errors import DefinitionError
from retinue.model.values import Value, call_label, in_order

if TYPE_CHECKING:
    _Requires: TypeAlias = Sequence[ConditionLike]
    _Effects: TypeAlias = Sequence[Effect]
else:  # what a journal reads back
    _Requires, _Effects = tuple[StoredCondition, ...], tuple[Effect, ...]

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

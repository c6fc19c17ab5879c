"""`Tunable`: a number that a designer changes while the game runs."""

from dataclasses import replace

from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact
from retinue.model.values import plain_number


class Tunable(Fact[float]):
    """A fact of the world for a cost, a threshold or a delay. `Runtime.share` changes it.

    A running plan whose choice rested on it is then made again, even if it still works.
    """

    __slots__ = ()

    def __init__(self, name: str, default: float) -> None:
        if type(plain_number(default)) not in (int, float):
            raise DefinitionError(f'a Tunable is a number, as in Tunable("sword_cost", 2); got {default!r}')
        super().__init__(name, default, shared="world")
        self.declaration = replace(self.declaration, tunable=True)

"""`Resource`: something shared that a step can claim."""

from retinue.model.conditions import Condition
from retinue.model.declarations import Declaration, Sharing
from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact
from retinue.model.values import Keyed, plain_number


class Resource:
    """Beds, cover spots or a well. Each key has `places` places; with no key, the resource itself has.

    `resource[key]` goes in an action's `claims`. It is also a condition, true while a place is free for this NPC,
    and `taken` is the keyed fact behind it.
    """

    __iter__ = None

    def __init__(self, name: str, places: int = 1, *, shared: Sharing = "world") -> None:
        if type(places := plain_number(places)) is not int or places < 1:
            raise DefinitionError(f"resource {name!r}: places is a whole number, 1 or more, not {places!r}")
        self.name = name
        self.taken = Fact(f"{name}_taken", {}, shared=shared)
        self.taken.declaration = Declaration(self.taken.name, Keyed(), shared=shared, places=places, written_as={})

    def __getitem__(self, key: object) -> Condition:
        return ~self.taken[key]

    @property
    def free(self) -> Condition:
        """The condition that the resource itself, with no key, has a place for this NPC."""
        return self[self.name]

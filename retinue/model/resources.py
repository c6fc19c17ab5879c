"""`Resource`: something shared that a step can claim."""

from retinue.model.conditions import Condition
from retinue.model.declarations import Declaration, Sharing
from retinue.model.errors import DefinitionError
from retinue.model.facts import Fact
from retinue.model.values import Keyed, plain_number


class Resource:
    """Something that only so many NPCs can use at once, such as beds or a well.

    An action claims `resource[key]`, such as one bed, or the resource itself. Each of those has `places` places.
    `resource[key]` is also a condition, true while a place is free for this NPC. Planners see what is taken in
    `resource.taken`, a keyed fact with a name such as "bed_taken".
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

    def __repr__(self) -> str:
        return f"Resource({self.name!r})"

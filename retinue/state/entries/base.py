"""The base of a record's entries."""

from typing import ClassVar

from msgspec import Struct

from retinue.state.mind import Mind


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """One change to a mind. `str(entry)` says it in words.

    Setting a struct's field costs several times as much as reading it, so the commonest entries look first.
    """

    weight: ClassVar[int] = 0
    """A record takes its kind from its weightiest entry."""
    outward: ClassVar[bool] = False
    """Whether anything beyond its own mind acts on it."""
    moves_phase: ClassVar[bool] = False
    """Whether it is an event in the table of phases, which gives its mode's next phase."""

    @property
    def kind(self) -> str:
        """Its name in logs and in the journal, such as "adopted"."""
        return str(self.__struct_config__.tag)

    def apply(self, mind: Mind, tick: int) -> None:
        """Make the change. It needs no machine, so a journal can be read without the game's code."""

    def spelt_out(self) -> tuple["Entry", ...]:
        """As a log shows it. The commonest entries each stand for two, which keeps a record short."""
        return (self,)

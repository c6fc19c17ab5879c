"""Telling a battle that is getting somewhere from one that stands still, or goes round in circles."""

from msgspec import Struct

IDLE_TURNS = 5
"""So many turns with no progress make a stalemate. One does not, since a unit may hold by the luck of its draw."""


class Progress(Struct):
    """What has happened since the last wound or change of orders. To do any of it over again is no progress."""

    last_turn: int = 0
    """The last in which there was any."""
    captures: list[tuple[int, str]] = []
    """Each city that was taken, with the country that took it."""
    trodden: dict[str, list[int]] = {}
    """By unit: where it has ended its turns."""

    def note_change(self, turn: int) -> None:
        self.last_turn, self.captures, self.trodden = turn, [], {}

    def note_capture(self, turn: int, city: int, country: str) -> None:
        if (city, country) not in self.captures:
            self.captures.append((city, country))
            self.last_turn, self.trodden = turn, {}  # the way to the next city may lead back

    def note_position(self, turn: int, unit: str, tile: int) -> None:
        if tile not in (trodden := self.trodden.setdefault(unit, [])):
            trodden.append(tile)
            self.last_turn = turn

    def has_stalled(self, turn: int) -> bool:
        return turn - self.last_turn >= IDLE_TURNS

"""Containing errors in the game's sensors and actions."""

from retinue.model.errors import NpcError
from retinue.model.text import traceback_of
from retinue.runtime.logs import DecisionLogger


class Faults:
    def __init__(self, logger: DecisionLogger, strict: bool) -> None:
        self._logger, self._strict = logger, strict
        self._first: NpcError | None = None

    def note(self, npc: str, tick: int, where: str, error: Exception, command: str | None = None) -> None:
        text = f"error in {where}: {error!r}"
        self._logger.error(npc, tick, text, traceback_of(error), command)
        if self._strict and self._first is None:
            self._first = NpcError(f"{npc}: {text}")
            self._first.__cause__ = error

    def raise_if_strict(self) -> None:
        if (error := self._first) is not None:
            self._first = None
            raise error

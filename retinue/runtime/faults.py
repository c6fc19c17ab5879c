"""Containing errors in the game's sensors and performers."""

from retinue.model.errors import NpcError
from retinue.model.npc_ids import NpcId
from retinue.model.text import traceback_of
from retinue.runtime.logs import DecisionLogger


class Faults:
    def __init__(self, logger: DecisionLogger, strict: bool) -> None:
        self._logger, self._strict = logger, strict
        self.first: NpcError | None = None
        """Under `strict`, the error for the tick to raise."""

    def note(self, npc: NpcId, tick: int, where: str, error: Exception, command: str | None = None) -> None:
        text = f"error in {where}: {error!r}"
        self._logger.error(npc, tick, text, traceback_of(error), command)
        if self._strict and self.first is None:
            self.first = NpcError(f"{npc}: {text}")
            self.first.__cause__ = error

    def raise_first(self) -> None:
        error, self.first = self.first, None
        assert error is not None
        raise error

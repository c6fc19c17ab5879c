"""A structlog event for each entry of each committed record."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import structlog

from retinue.model.npc_ids import NpcId
from retinue.model.text import printable, row_in_words
from retinue.state.crowd import Batch
from retinue.state.entries import AnyEntry
from retinue.state.entries.modes import Faulted, Outdated
from retinue.state.entries.plans import Adopted
from retinue.state.entries.steps import Abandoned, Unreported

_TROUBLE = {Faulted: "error", Abandoned: "warning", Outdated: "warning", Unreported: "warning"}
_MOST_NAMES = 1_000
_RESERVED = frozenset({"self", "event", "message", "asctime", "traceback", *vars(logging.makeLogRecord({}))})
"""Names that structlog or the standard logger would refuse as fields."""


class DecisionLogger:
    """Uses the given logger, or structlog's configuration if the program has one.

    Otherwise events go to the standard logger "retinue", which shows only warnings and errors until it is set up.
    """

    def __init__(self, logger: Any) -> None:
        self.is_verbose: Callable[[], bool] = lambda: True
        """Whether every entry is wanted, and not only warnings and errors."""
        if logger is None and structlog.is_configured():
            logger = structlog.get_logger("retinue")
        elif logger is None:
            standard = logging.getLogger("retinue")
            self.is_verbose = partial(standard.isEnabledFor, logging.INFO)
            logger = structlog.stdlib.BoundLogger(standard, [_for_standard_logging], {})
        self._logger = logger
        self._unreported: set[str] = set()

    def write(self, batch: Batch, troubled: bool) -> None:
        everything = self.is_verbose()
        for record in batch.records:
            for entry in record.entries:
                level = self._trouble_level(entry) if troubled else None
                if everything or level:
                    fields = {name: getattr(entry, name, None) for name in ("mode", "query", "command")}
                    if isinstance(entry, Faulted):
                        fields["traceback"] = entry.traceback
                    level = level or ("info" if entry.weight else "debug")
                    getattr(self._logger, level)(entry.kind, npc=record.npc, tick=batch.tick, text=str(entry), **fields)
                    if isinstance(entry, Adopted):
                        self._write_reasons(entry, {"npc": record.npc, "tick": batch.tick, **fields})

    def _trouble_level(self, entry: AnyEntry) -> str | None:
        if type(entry) is Unreported:  # one warning for each action is enough
            if entry.name in self._unreported or len(self._unreported) >= _MOST_NAMES:
                return None
            self._unreported.add(entry.name)
        return _TROUBLE.get(type(entry))

    def _write_reasons(self, entry: Adopted, fields: dict[str, Any]) -> None:
        for row in entry.plan.reasons:
            numbers = {str(name): value for name, value in row.items() if name not in _RESERVED}
            self._logger.debug("reason", **numbers | fields | {"text": row_in_words(row)})

    def warn(
        self, kind: str, npc: NpcId | None, tick: int, text: str, mode: str | None = None, query: int | None = None
    ) -> None:
        self._logger.warning(kind, npc=npc, tick=tick, text=text, mode=mode, query=query, command=None)

    def error(self, npc: NpcId, tick: int, text: str, traceback: str, command: str | None) -> None:
        fields = {"mode": None, "query": None, "command": command, "traceback": traceback}
        self._logger.error("faulted", npc=npc, tick=tick, text=text, **fields)


def _for_standard_logging(_logger: Any, _level: str, event: Any) -> Any:
    who = "" if event["npc"] is None else f"{event['npc']}, "
    lines = [
        f"{who}tick {event['tick']}: {event['text']}",
        *event.get("traceback", "").splitlines(),
    ]
    return ("\n".join(map(printable, lines)),), {"extra": event}

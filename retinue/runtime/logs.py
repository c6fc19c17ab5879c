"""What a runtime reports: a log event for each committed entry, errors in the game's code, and counters."""

import logging
from collections.abc import Hashable
from dataclasses import dataclass
from logging import DEBUG, ERROR, INFO, WARNING
from typing import Any

import structlog

from retinue.model.commands import NpcId
from retinue.model.errors import DefinitionError, NpcError
from retinue.model.text import printable, row_in_words, traceback_of
from retinue.state.crowd import Batch
from retinue.state.entries.base import Entry
from retinue.state.entries.modes import Faulted, Outdated
from retinue.state.entries.plans import Adopted, Restless, Suspected
from retinue.state.entries.steps import Abandoned, Unreported

_METHODS = {DEBUG: "debug", INFO: "info", WARNING: "warning", ERROR: "error"}
_TROUBLE: dict[type, int] = dict.fromkeys([Restless, Suspected, Abandoned, Outdated, Unreported], WARNING)
_TROUBLE[Faulted] = ERROR
_MOST_SUBJECTS = 1_000
_STANDARD = (logging.Logger, logging.LoggerAdapter)
_RESERVED = frozenset(
    {"self", "event", "method_name", "message", "asctime", "traceback", *vars(logging.makeLogRecord({}))}
)
"""Names that structlog or the standard logger would refuse as fields."""


class DecisionLogger:
    """Uses the given logger, or structlog's configuration whenever the program has one.

    Otherwise events go to the standard logger "retinue", which shows only warnings and errors until it is set up.
    """

    def __init__(self, logger: Any) -> None:
        if logger is logging:  # the module's functions stand for the root logger
            logger = logging.getLogger()
        if logger is not None and not all(callable(getattr(logger, name, None)) for name in _METHODS.values()):
            raise DefinitionError(f"logger takes a structlog logger or a logging.Logger, not {logger!r}")
        self._given = _structured(logger) if isinstance(logger, _STANDARD) else logger
        self._configured = structlog.get_logger("retinue")
        self._standard = _structured(logging.getLogger("retinue"))
        self._said: set[Hashable] = set()

    def is_verbose(self) -> bool:
        """Whether ordinary entries are wanted, and not only warnings and errors."""
        return _shows(self._logger(), INFO)

    def write(self, batch: Batch, troubled: bool) -> None:
        logger = self._logger()
        shown = {level: getattr(logger, name) for level, name in _METHODS.items() if _shows(logger, level)}
        for record in batch.records:
            for entry in record.spelt_out():
                level = (troubled and self._trouble_level(entry)) or (INFO if entry.weight else DEBUG)
                if level in shown:
                    fields = {"npc": record.npc, "tick": batch.tick}
                    fields |= {name: getattr(entry, name, None) for name in ("mode", "query", "command")}
                    if isinstance(entry, Faulted):
                        fields["traceback"] = entry.traceback
                    shown[level](entry.kind, text=str(entry), **fields)
                    if isinstance(entry, Adopted) and DEBUG in shown:
                        _write_reasons(logger, entry, fields)

    def warn(
        self, kind: str, npc: NpcId | None, tick: int, text: str, mode: str | None = None, query: int | None = None
    ) -> None:
        self._logger().warning(kind, npc=npc, tick=tick, text=text, mode=mode, query=query, command=None)

    def error(self, npc: NpcId, tick: int, text: str, traceback: str, command: str | None) -> None:
        fields = {"mode": None, "query": None, "command": command, "traceback": traceback}
        self._logger().error("faulted", npc=npc, tick=tick, text=text, **fields)

    def is_first(self, subject: Hashable) -> bool:
        """For a warning that one fault could bring for every NPC, again and again."""
        if subject in self._said or len(self._said) >= _MOST_SUBJECTS:
            return False
        self._said.add(subject)
        return True

    def _logger(self) -> Any:
        """Chosen each time, as a program may set its logging up, or change it, while the runtime is open."""
        if (logger := self._given) is None:
            return self._configured.bind() if structlog.is_configured() else self._standard
        return logger.bind() if type(logger) is type(self._configured) else logger  # structlog's lazy proxy

    def _trouble_level(self, entry: Entry) -> int | None:
        if type(entry) is Unreported and not self.is_first((entry.kind, entry.name)):
            return None
        if type(entry) is Suspected and not self.is_first((entry.kind, entry.mode)):
            return None
        return _TROUBLE.get(type(entry))


def _shows(logger: Any, level: int) -> bool:
    """False if the logger would drop an event of that level, or the standard logger behind it would."""
    wrapped = logger._logger if isinstance(logger, structlog.BoundLoggerBase) else None  # structlog documents it
    if isinstance(wrapped, _STANDARD) and not wrapped.isEnabledFor(level):
        return False
    # It is looked for on the class, as some loggers take any name for a level.
    filters = hasattr(type(logger), "is_enabled_for") and not isinstance(logger, structlog.stdlib.BoundLogger)
    return not filters or bool(logger.is_enabled_for(level))


def _write_reasons(logger: Any, entry: Adopted, fields: dict[str, Any]) -> None:
    for row in entry.plan.reasons:
        numbers = {str(name): value for name, value in row.items() if name not in _RESERVED}
        logger.debug("reason", **numbers | fields | {"text": row_in_words(row)})


def _structured(standard: Any) -> structlog.stdlib.BoundLogger:
    return structlog.stdlib.BoundLogger(standard, [_for_standard_logging], {})


def _for_standard_logging(_logger: Any, _level: str, event: Any) -> Any:
    who = "" if event["npc"] is None else f"{event['npc']}, "
    lines = [
        f"{who}tick {event['tick']}: {event['text']}",
        *event.get("traceback", "").splitlines(),
    ]
    return ("\n".join(map(printable, lines)),), {"extra": event}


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


@dataclass(slots=True)
class Counters:
    """How the runtime is doing, from `ai.counters`. Totals run from when it was opened, and times are in seconds."""

    awake: int = 0
    """NPCs that were woken in the last tick."""
    queue_depth: int = 0
    """Queries that are waiting for a worker."""
    plan_latency: float = 0
    """From a query's dispatch until its answer was taken up: a moving average."""
    queries: int = 0
    cache_hits: int = 0
    stale_candidates: int = 0
    commit_time: float = 0
    """Spent on storage in the last tick."""

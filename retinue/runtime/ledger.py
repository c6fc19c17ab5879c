"""`Ledger`: the game's half of at-least-once delivery."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from retinue.journal import codec
from retinue.model.commands import Command, Outcome
from retinue.runtime.intake import Intake

_LEAST_BETWEEN_SWEEPS = 64
_WHAT = "the saved ledger"


class _Line(Struct, array_like=True, gc=False):
    cancelled: bool = False
    outcome: Outcome | None = None
    reason: str = ""
    age: int = 0


class Ledger:
    """Starts each command once, cancels it once, and reports again on one that had already finished.

    `report` is the runtime's. Store `save()` together with the world, and pass it back as `saved`.
    """

    def __init__(self, report: Callable[[Command | str, Outcome, str], None], saved: bytes | None = None) -> None:
        self._report = report
        self._lines: dict[str, dict[str, _Line]] = {}
        """By NPC instance, then by command."""
        self._intake: Intake | None = getattr(getattr(report, "__self__", None), "_intake", None)
        """It knows which commands have ended for good. With a wrapped `report`, only `_age` can tell."""
        self._admits_until_sweep = _LEAST_BETWEEN_SWEEPS
        if saved is not None:
            self._lines = codec.decode(codec.unstamp(saved, _WHAT)[1], dict[str, dict[str, _Line]], _WHAT)

    def admit(self, commands: Iterable[Command]) -> list[Command]:
        """Of one tick's commands, those that the game has to act on."""
        listed = list(commands)
        for instance in {_instance(command.id) for command in listed if not command.redelivered}:
            self._age(self._lines.get(instance, {}))
        admitted = [command for command in listed if self._is_new(command)]
        self._admits_until_sweep -= len(admitted)
        if self._admits_until_sweep < 0:
            self._sweep()
        return admitted

    def report(self, command: Command | str, outcome: Outcome, reason: str = "") -> None:
        """Report to the runtime, and remember the outcome in case the command comes again."""
        self._report(command, outcome, reason)
        command_id = command.id if isinstance(command, Command) else command
        line = self._lines.get(_instance(command_id), {}).get(command_id)
        if line is not None and line.outcome is None:
            line.outcome, line.reason = outcome, str(reason or "")

    def forget(self, command: Command) -> None:
        """Drop what is kept about this command's NPC now, without waiting for the runtime to commit its end."""
        self._lines.pop(_instance(command.id), None)

    def save(self) -> bytes:
        """What to store with the world."""
        self._sweep()
        return codec.encode(self._lines)

    def _sweep(self) -> None:
        commands = [command for lines in self._lines.values() for command in lines]
        settled = self._intake.settled_among(commands) if self._intake else []
        for command in settled:
            lines = self._lines[_instance(command)]
            del lines[command]
            if not lines:
                del self._lines[_instance(command)]
        self._admits_until_sweep = max(len(commands) - len(settled), _LEAST_BETWEEN_SWEEPS)

    def _age(self, lines: dict[str, _Line]) -> None:
        """Two ticks with fresh orders for an NPC prove that an earlier report on it has been committed."""
        for command_id, line in list(lines.items()):
            line.age += line.outcome is not None
            if line.age == 2:
                del lines[command_id]

    def _is_new(self, command: Command) -> bool:
        line = self._lines.get(_instance(command.id), {}).get(command.id)
        if line is None and command.cancel:
            self._report(command, Outcome.CANCELLED, "it had never started")
            return False
        if line is None:
            self._lines.setdefault(_instance(command.id), {})[command.id] = _Line()
            return True
        if line.outcome is not None:
            self._report(command, line.outcome, line.reason)
            line.age = 0
            return False
        is_first_cancel = command.cancel and not line.cancelled
        line.cancelled |= command.cancel
        return is_first_cancel


def _instance(command_id: str) -> str:
    return command_id.partition(".")[0]

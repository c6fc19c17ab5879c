"""The door through which the game's calls reach the minds."""

from collections.abc import Callable, Iterable
from functools import partial

from retinue.deciding.actor import Actor
from retinue.deciding.scheduler import Scheduler
from retinue.model.errors import UsageError
from retinue.model.npc_ids import NpcId
from retinue.state.entries.steps import parse_command_id
from retinue.state.inputs import Input


class Intake:
    """While rounds are being decided, calls from the game's other tasks wait here for the next batch."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self._minds = scheduler.crowd.minds
        self.busy = False
        self.closed = False
        self.stopped: BaseException | None = None
        """What cut a tick short, and so left the minds ahead of the journal."""
        self.resumed: list[Actor] = list(scheduler.actors.values())
        """Stored NPCs whose open queries and commands have yet to be sent again."""
        self.held: list[Callable[[], None]] = []

    def check_open(self) -> None:
        if self.closed:
            raise UsageError("the runtime has closed; use it inside its `with` block")

    def when_free(self, action: Callable[..., None], *args: object) -> None:
        if self.closed:
            self.check_open()
        if self.busy:
            self.held.append(partial(action, *args))
        else:
            action(*args)

    def feed(self, item: Input) -> None:
        self.when_free(self.scheduler.feed, item)

    def release(self) -> None:
        held, self.held = self.held, []
        for action in held:
            action()

    def settled_among(self, commands: Iterable[str]) -> list[str]:
        """Those whose end is committed, so that no crash or load can bring them again."""
        if self.busy or self.closed or self.stopped is not None:
            return []
        crowd = self.scheduler.crowd
        repeatable = {command.id for command in crowd.outbox}
        return [command for command in commands if command not in repeatable and self._has_ended(command)]

    def _has_ended(self, command: str) -> bool:
        instance, round, sequence = parse_command_id(command)
        if (mind := self._minds.get(instance)) is None:
            return instance <= self.scheduler.crowd.spawned
        return command not in mind.commands and (round, sequence) <= mind.last_command

    def check_given(self, command: str, npc: NpcId | None) -> None:
        try:
            instance, round, sequence = parse_command_id(command)
        except (ValueError, AttributeError):
            instance = round = sequence = 0
        if (mind := self._minds.get(instance)) is None:
            known = 0 < instance <= self.scheduler.crowd.spawned  # its NPC has left
        else:
            known = npc in (None, mind.npc) and (0, 0) < (round, sequence) <= mind.last_command
        if not known:
            raise UsageError(f"this runtime gave no command {command!r}; report a command from tick(), or its id")

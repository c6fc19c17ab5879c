"""The door through which the game's calls reach the minds."""

from collections.abc import Callable, Iterable
from functools import partial

from retinue.deciding.actor import Actor
from retinue.deciding.scheduler import Scheduler
from retinue.model.commands import Command, Outcome
from retinue.model.errors import UsageError
from retinue.model.values import Value, freeze
from retinue.state.entries.steps import issuer_of, parse_command_id
from retinue.state.inputs import Input, Pictured
from retinue.state.mind import Mind, News, Receipt


class Intake:
    """While rounds are being decided, calls from the game's other tasks wait here for the next batch."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self._minds = scheduler.crowd.minds
        self.busy = False
        self.closed = False
        self.stopped: BaseException | None = None
        """What cut a tick short, and so left the minds ahead of the journal."""
        self.has_news = False
        """Whether the game has said anything since the last commit."""
        self.resumed: list[Actor] = list(scheduler.actors.values())
        """Stored NPCs whose open queries and commands have yet to be sent again."""
        self._held: list[Callable[[], None]] = []

    @property
    def holds_calls(self) -> bool:
        return bool(self._held)

    def check_open(self) -> None:
        if self.closed:
            raise UsageError("the runtime has closed; use it inside its `with` block")

    def when_free(self, action: Callable[..., None], *args: object) -> None:
        self.check_open()
        if self.busy:
            self._held.append(partial(action, *args))
        else:
            action(*args)

    def feed(self, item: Input) -> None:
        if self.busy or self.closed:
            self.when_free(self.feed, item)
        else:
            self.has_news |= type(item) is not Pictured
            self.scheduler.feed(item)

    def tell(self, mind: Mind, news: News) -> None:
        if self.busy or self.closed:
            self.when_free(self.tell, mind, news)
        else:
            self.has_news = True
            self.scheduler.tell(mind, news)

    def observe(self, mind: Mind, changes: dict[str, Value]) -> None:
        """Only while it is not busy, as what counts as a change depends on the calls that are held."""
        self.check_open()
        self.has_news = True
        self.scheduler.observe(mind, changes)

    def release(self) -> None:
        self.busy = False
        held, self._held = self._held, []
        for action in held:
            action()

    def report(self, command: Command | str, outcome: Outcome, reason: str) -> None:
        if type(outcome) is not Outcome:
            raise UsageError(f"an outcome is Outcome.SUCCEEDED, Outcome.FAILED or Outcome.CANCELLED, not {outcome!r}")
        command_id, npc = (command.id, command.npc) if isinstance(command, Command) else (command, None)
        receipt = Receipt(command_id, outcome, freeze(str(reason)) if reason else "")
        mind = self._minds.get(issuer_of(command_id))
        if mind is None or command_id not in mind.commands or (npc is not None and npc != mind.npc):
            self._check_given(command_id, npc)
        if self.busy or self.closed:
            self.when_free(self.report, command, outcome, receipt.reason)
        # A late or repeated receipt finds its command settled, and changes nothing.
        elif mind is not None and mind.awaits(command_id):
            self.tell(mind, receipt)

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

    def _check_given(self, command: str, npc: str | None) -> None:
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

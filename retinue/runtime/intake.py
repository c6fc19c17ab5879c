"""The door through which the game's calls reach the minds."""

from collections.abc import Callable
from functools import partial

from retinue.agents.agent import Agent
from retinue.agents.inputs import Input, Pictured, Told
from retinue.agents.mind import Receipt
from retinue.agents.records.acting import parse_command_id
from retinue.agents.stage import Stage
from retinue.model.commands import Command, Outcome
from retinue.model.errors import UsageError
from retinue.model.values import freeze


class Intake:
    """While rounds are being decided, calls from the game's other tasks wait here for the next batch."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.busy = False
        self.closed = False
        self.has_news = False
        """Whether the game has said anything that the stored minds did not know."""
        self.resumed: list[Agent] = list(stage.agents.values())
        """Stored NPCs whose open queries and commands have yet to be sent again."""
        self._held: list[Callable[[], None]] = []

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
        elif getattr(item, "instance", None) in self.stage.crowd.minds or not hasattr(item, "instance"):
            self.has_news |= type(item) is not Pictured
            self.stage.feed(item)

    def release(self) -> None:
        self.busy = False
        held, self._held = self._held, []
        for action in held:
            action()

    def report(self, command: Command | str, outcome: Outcome, reason: str) -> None:
        if not isinstance(outcome, Outcome):
            raise UsageError(f"an outcome is Outcome.SUCCEEDED, Outcome.FAILED or Outcome.CANCELLED, not {outcome!r}")
        command_id, npc = (command.id, command.npc) if isinstance(command, Command) else (command, None)
        instance = self._issuer(command_id, npc)
        self.when_free(self._settle, instance, Receipt(command_id, outcome, freeze(str(reason)) if reason else ""))

    def _issuer(self, command: str, npc: str | None) -> int:
        crowd = self.stage.crowd
        try:
            instance, round, sequence = parse_command_id(command)
        except (ValueError, AttributeError):
            instance = round = sequence = 0
        mind = crowd.minds.get(instance)
        if mind is None:
            known = 0 < instance <= crowd.spawned  # its NPC has left
        else:
            known = npc in (None, mind.npc) and (0, 0) < (round, sequence) <= mind.last_command
        if not known:
            raise UsageError(f"this runtime gave no command {command!r}; report a command from tick(), or its id")
        return instance

    def _settle(self, instance: int, receipt: Receipt) -> None:
        """A late or repeated receipt finds its command settled, and changes nothing."""
        mind = self.stage.crowd.minds.get(instance)
        if mind is not None and receipt.command in mind.commands and not mind.has_receipt(receipt.command):
            self.feed(Told(instance, receipt))

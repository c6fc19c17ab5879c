"""Entries about steps and commands. `Issued` and `Cancelled` are the outbox."""

from typing import ClassVar

from msgspec.structs import replace

from retinue.model.commands import Outcome
from retinue.model.effects import Effect
from retinue.model.expr import Compare
from retinue.model.steps import Call
from retinue.model.values import Value, call_label
from retinue.state.entries.base import Entry
from retinue.state.mind import Cause, InterruptedStep, Mind, ModeInstance, OpenCommand, Receipt
from retinue.trees.progress import Counters, Expected, StepRun


def command_id(instance: int, round: int, sequence: int) -> str:
    return f"{instance}.{round}.{sequence}"


def parse_command_id(command: str) -> tuple[int, int, int]:
    instance, round, sequence = map(int, command.split("."))
    return instance, round, sequence


def issuer_of(command: str) -> int:
    """The instance whose command it is, or 0 if this is no command's id."""
    try:
        return int(command.partition(".")[0])
    except (ValueError, AttributeError, TypeError):
        return 0


def run_of(mind: Mind, command: str) -> StepRun | None:
    for active in mind.active.values():
        if active.run is not None and active.run.command == command:
            return active.run
    for step in mind.interrupted:
        if step.run.command == command:
            return step.run
    return None


def awaits(mind: Mind, command: str) -> bool:
    """Whether a receipt would still tell it something. An abandoned command may yet be reported a success."""
    if command not in mind.commands and ((run := run_of(mind, command)) is None or run.outcome):
        return False
    return not (mind.inbox and has_receipt(mind, command))


def has_receipt(mind: Mind, command: str) -> bool:
    return any(type(news) is Receipt and news.command == command for news in mind.inbox)


def end_step(mind: Mind, active: ModeInstance, mode: str) -> None:
    """The mode is leaving its step unfinished, and owned effects must not go with it."""
    run, active.run = active.run, None
    if run is not None and run.writes and not run.came_to_nothing:
        assert active.plan is not None
        step = active.plan.steps[active.index]
        mind.interrupted += (InterruptedStep(mode, step, run, run.outcome is Outcome.SUCCEEDED),)


def _forget_failures_of(call: Call, mind: Mind, mode: str) -> None:
    """For a step that has now succeeded."""
    mind.avoided = tuple([avoided for avoided in mind.avoided if avoided.call != call])
    if (budget := mind.failures.get(mode)) is not None:
        if call in budget.avoid:
            del mind.failures[mode]
        elif any(name == call[0] for name, _ in budget.avoid):
            budget.new_failures = 0


class Issued(Entry, frozen=True, tag="issued"):
    """With what is `expected` of it, it also starts the step that its mode is at."""

    weight: ClassVar[int] = 2
    outward: ClassVar[bool] = True
    mode: str
    command: str
    sequence: int
    name: str
    args: tuple[Value, ...]
    expected: Expected | None = None

    def apply(self, mind: Mind, tick: int) -> None:
        mind.commands[self.command] = OpenCommand(self.name, self.args, self.mode, None, tick)
        mind.last_command = (mind.round, self.sequence)
        if self.expected is None:
            return
        active, (proofs, writes, foregone, counters) = mind.active[self.mode], self.expected
        active.run = StepRun(tick, proofs, writes, self.command, None, "", 0, foregone, False, False, counters)
        if active.stale:
            active.stale = 0
        if mind.interrupted:
            _take_credit(mind, proofs)

    def spelt_out(self) -> tuple[Entry, ...]:
        if self.expected is None:
            return (self,)
        return replace(self, expected=None), Started(self.mode, self.command, *self.expected)

    def __str__(self) -> str:
        return f"commands {call_label(self.name, self.args)} as {self.command}"


def _take_credit(mind: Mind, proofs: tuple[Compare, ...]) -> None:
    """An effect that an interrupted step would have too is put down to the one that is starting."""
    for earlier in mind.interrupted:
        if any(proof.is_like(own) for proof in earlier.run.proofs for own in proofs):
            earlier.run.foregone = True


class Started(Entry, frozen=True, tag="started"):
    """Only in a log, which gives it a line of its own. It is stored in `Issued`."""

    mode: str
    command: str
    proofs: tuple[Compare, ...]
    writes: tuple[Effect, ...]
    foregone: bool
    counters: Counters

    def __str__(self) -> str:
        return f"expects {' and '.join(map(str, self.proofs)) or 'only a receipt'}"


class Repeated(Entry, frozen=True, tag="repeated"):
    mode: str
    command: str

    def apply(self, mind: Mind, tick: int) -> None:
        run = mind.active[self.mode].run
        assert run is not None
        run.command, run.outcome = self.command, None

    def __str__(self) -> str:
        return "repeats the step, as its effect does not hold yet"


class Finished(Entry, frozen=True, tag="finished"):
    """If its effect came with its receipt, as is usual, it also closes the `command`, which has succeeded."""

    weight: ClassVar[int] = 1
    mode: str
    index: int
    command: str | None = None
    name: str | None = None

    def apply(self, mind: Mind, tick: int) -> None:
        if self.command in mind.commands:
            del mind.commands[self.command]
        active = mind.active[self.mode]
        active.index, active.run = self.index + 1, None
        if (query := active.query) is not None and not (query.question and query.question.cause is Cause.DRIFT):
            active.query = None  # its answer might begin with this step
        if (mind.avoided or mind.failures) and active.plan is not None:
            _forget_failures_of(active.plan.steps[self.index].call, mind, self.mode)

    def spelt_out(self) -> tuple[Entry, ...]:
        if self.command is None or self.name is None:
            return (self,)
        return Closed(self.command, self.name, Outcome.SUCCEEDED, ""), Finished(self.mode, self.index)

    def __str__(self) -> str:
        return f"step {self.index + 1} has had its effect"


class Shown(Entry, frozen=True, tag="shown"):
    command: str

    def apply(self, mind: Mind, tick: int) -> None:
        run = run_of(mind, self.command)
        assert run is not None
        run.shown = True

    def __str__(self) -> str:
        return f"sees the effects of {self.command} before its receipt"


class Settled(Entry, frozen=True, tag="settled"):
    """Ends an interrupted step. If it counts, its owned effects were written just before."""

    command: str
    counts: bool

    def apply(self, mind: Mind, tick: int) -> None:
        mind.interrupted = tuple(step for step in mind.interrupted if step.run.command != self.command)

    def __str__(self) -> str:
        return f"the interrupted {self.command} {'counts as done' if self.counts else 'came to nothing'}"


class Cancelled(Entry, frozen=True, tag="cancelled"):
    weight: ClassVar[int] = 2
    outward: ClassVar[bool] = True
    command: str
    name: str
    args: tuple[Value, ...]

    def apply(self, mind: Mind, tick: int) -> None:
        mind.commands[self.command].cancelled = tick

    def __str__(self) -> str:
        return f"cancels {call_label(self.name, self.args)} ({self.command})"


class Spared(Entry, frozen=True, tag="spared"):
    """In place of the cancel of an uninterruptible step."""

    weight: ClassVar[int] = 2
    command: str
    name: str
    until: int

    def apply(self, mind: Mind, tick: int) -> None:
        mind.commands[self.command].spared_until = self.until

    def __str__(self) -> str:
        return f"lets {self.name} ({self.command}) finish, until tick {self.until} at most"


class Closed(Entry, frozen=True, tag="closed"):
    """A receipt settles its own command, and reaches a step only if that step is still waiting for it."""

    command: str
    name: str
    outcome: Outcome
    reason: str
    raised: bool = False

    def apply(self, mind: Mind, tick: int) -> None:
        given = mind.commands.pop(self.command, None)
        if (run := run_of(mind, self.command)) is not None:
            run.outcome, run.closed = self.outcome, tick
            if self.reason or run.reason:
                run.reason, run.raised = self.reason, self.raised
            if mind.interrupted:
                mind.interrupted = tuple(step for step in mind.interrupted if not step.run.came_to_nothing)
        # A leaf that still wants a cancelled command, as after a suspension, is to give it again.
        elif given is not None and (given.cancelled is None or self.outcome is Outcome.SUCCEEDED):
            for errand in mind.errands():
                if errand.command == self.command:
                    errand.outcome, errand.reason = self.outcome, self.reason

    def __str__(self) -> str:
        return f"{self.name} ({self.command}) {self.outcome.value}{f': {self.reason}' if self.reason else ''}"


class Withdrawn(Closed, frozen=True, tag="withdrawn"):
    """In place of the cancel of a step's command that has yet to be handed to the game, which then never sees it."""

    outward: ClassVar[bool] = True

    def __str__(self) -> str:
        return f"takes back {self.name} ({self.command}) before the game has had it"


class Abandoned(Entry, frozen=True, tag="abandoned"):
    weight: ClassVar[int] = 3
    outward: ClassVar[bool] = True
    command: str
    name: str

    def apply(self, mind: Mind, tick: int) -> None:
        del mind.commands[self.command]

    def __str__(self) -> str:
        return f"stops waiting for the game to close {self.name} ({self.command})"


class Unreported(Abandoned, frozen=True, tag="unreported"):
    """A hook's command, of which the NPC has too many open."""

    def __str__(self) -> str:
        return f"forgets {self.name} ({self.command}), which a hook gave and the game has not reported"

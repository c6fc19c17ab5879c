"""One decision of one NPC: the pen with which the parts of the protocol write its record."""

from collections import deque
from collections.abc import Iterable, Sequence
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from retinue.deciding.actor import Actor, Environment
from retinue.deciding.capacity import Usage
from retinue.machines.chart import Chart
from retinue.machines.hooks import Context, Hook, Output, outputs_of
from retinue.machines.nodes import Node
from retinue.model.commands import Event
from retinue.model.effects import Effect, predict
from retinue.model.errors import UsageError
from retinue.model.steps import Step
from retinue.model.text import traceback_of
from retinue.model.values import Keyed, Value, freeze
from retinue.model.view import View, store
from retinue.planners.validation import storable_effect, storable_step
from retinue.state.entries import AnyEntry, open_round
from retinue.state.entries.modes import Asked, Faulted, Wrote
from retinue.state.entries.orders import Sent
from retinue.state.entries.steps import Cancelled, Issued, Unreported, command_id
from retinue.state.mind import SATISFIED, Arrival, Directive, Mind, Place, Signal
from retinue.state.settings import Settings

MAX_RAISED = 10_000
"""Events that an NPC's hooks may raise on it in one round. Two for each one heard would otherwise hang the game."""
MAX_SENT, MAX_SENT_IN_A_FLOOD, FLOOD = 10_000, 100, 100_000
"""Events that it may send in one round, beyond one to each NPC; fewer, once the crowd sends so many in a tick."""
MAX_UNREPORTED = 64
"""Open commands of its hooks. Nothing waits for them, so a game may never report them."""


class Round(Struct):
    """Each entry is applied to the mind as it is written, by the code that also recovers a journal."""

    actor: Actor
    mind: Mind
    chart: Chart
    tick: int
    number: int
    room: Usage
    environment: Environment
    facts: View
    entries: list[AnyEntry] = []
    signals: list[Signal] = []
    arrivals: tuple[Arrival, ...] = ()
    directives: Sequence[Directive] = ()
    """These two start as tuples, since each list that a round makes brings the next collection nearer."""
    alarm: int | None = None
    unsettled: bool = False
    """Set by any change after which what was already considered must be considered again."""
    filled: Sequence[Place] = ()
    """Places that it has found, on being refused one, to have been filled earlier in this tick."""
    _issued: int = 0
    _raised: int = 0
    _sent: int = 0
    _recipients: set[str] | None = None
    _random: Random | None = None

    @property
    def settings(self) -> Settings:
        return self.environment.settings

    def refresh_facts(self) -> None:
        """Lay the shared facts, and the places that are taken for this NPC, beside its own."""
        if self.chart.shared:
            values = self.mind.facts | self.environment.shared.view(self.mind, self.chart.shared)
            for place in self.filled:
                store(values, place.fact, place.key, True)
            self.facts.untracked = values

    def snapshot(self) -> dict[str, Value]:
        """What a query's record holds. The order of taken places must not depend on when they were taken."""
        snapshot = self.mind.facts.copy()
        for declaration in self.chart.shared:
            if declaration.places:
                taken = self.facts.untracked[declaration.name]
                snapshot[declaration.name] = Keyed(dict.fromkeys(sorted(taken, key=repr), True))
        return snapshot

    def work_inside(self, node: Node) -> list[bool]:
        """For each active mode with work, in this one or below it: whether that work is done."""
        nodes, inside = self.chart.nodes, f"{node.path}/"
        return [
            active.phase is SATISFIED
            for path, active in self.mind.active.items()
            if f"{path}/".startswith(inside) and nodes[path].mode.works
        ]

    def emit(self, entry: AnyEntry) -> None:
        if not self.entries:
            open_round(self.mind, self.number)
        self.entries.append(entry)
        entry.apply(self.mind, self.tick)

    def wake_at(self, tick: int) -> None:
        if self.alarm is None or tick < self.alarm:
            self.alarm = tick

    def issue(self, step: Step, mode: str) -> str:
        command = command_id(self.mind.instance, self.number, self._issued)
        self.emit(Issued(mode, command, self._issued, step.name, step.args))
        self._issued += 1
        return command

    def cancel(self, command: str) -> None:
        order = self.mind.commands.get(command)
        if order is not None and order.cancelled is None:
            self.emit(Cancelled(command, order.name, order.args))

    def write(self, effects: Iterable[Effect]) -> None:
        """In order, each seeing those before it; and all or none."""
        facts, entries = self.facts, []
        for effect in effects:
            entries.append(self._written(effect, facts))
            facts = predict([effect], facts)
        for entry in entries:
            self.emit(entry)
            self.refresh_facts()
            self.unsettled = True

    def _written(self, effect: Effect, facts: View) -> Wrote:
        declaration = self.chart.facts[effect.fact]
        if not declaration.owned:
            raise UsageError(f"the game senses {effect.fact!r}; to write it, declare it with owned=True")
        return Wrote(effect.fact, effect.key, declaration.accept(effect.result(facts), effect.key))

    def announce(self, node: Node, event: str) -> None:
        """Raise one of a mode's own events, if it or a mode around it listens."""
        listener: Node | None = node
        while listener is not None and event not in listener.on_event:
            listener = listener.parent
        if listener is not None:
            self.signals.append(Signal(Event(event), node.path))
            self.unsettled = True

    def run_hook(self, hook: Hook, node: Node, where: str, event: Event | None = None) -> bool:
        """Carry out all that a hook returns or, if it raises or returns something invalid, none of it."""
        declared = self.chart.facts
        try:
            outputs = outputs_of(hook, Context(self, self.mind.npc, node.path, event))
            self._count_raised(outputs)
            self._count_sent(outputs)
            steps = [storable_step(item, declared) for item in outputs if not isinstance(item, Event | Effect)]
            self.write([storable_effect(item, declared) for item in outputs if isinstance(item, Effect)])
        except Exception as error:
            self.fault(node.path, where, error)
            return False
        for step in steps:
            self.issue(step, node.path if node.path in self.mind.active else "")
        if steps and len(self.mind.commands) > MAX_UNREPORTED:
            self._forget_unreported()
        for item in outputs:
            if isinstance(item, Event) and item.to is not None:
                self.emit(Sent(replace(item, sender=self.mind.npc)))
            elif isinstance(item, Event):
                self.signals.append(Signal(item))
                self.unsettled = True
        return True

    def _count_raised(self, outputs: list[Output]) -> None:
        if raised := sum(isinstance(item, Event) and item.to is None for item in outputs):
            self._raised += raised
            if self._raised > MAX_RAISED:
                raise UsageError(f"hooks raised over {MAX_RAISED:,} events in one tick; do they set each other off?")

    def _count_sent(self, outputs: list[Output]) -> None:
        if sent := [item.to for item in outputs if isinstance(item, Event) and item.to is not None]:
            recipients = self._recipients = self._recipients or set()
            recipients.update(sent)
            self._sent += len(sent)
            most = MAX_SENT_IN_A_FLOOD if self.environment.events_due > FLOOD else MAX_SENT
            if self._sent - len(recipients) > most:
                names = ", ".join(sorted(recipients)[:5]) + ", ..." * (len(recipients) > 5)
                raise UsageError(
                    f"hooks sent over {most:,} events in one tick, to {names}; do they set each other off?"
                )

    def _forget_unreported(self) -> None:
        """The oldest of the commonest go first, so that endless barks do not push out one long action."""
        by_name: dict[str, deque[str]] = {}
        for command, order in self.mind.commands.items():
            is_old = self.tick - order.issued > self.settings.cancel_ticks
            if is_old and order.cancelled is None and self.mind.run_of(command) is None:
                by_name.setdefault(order.name, deque()).append(command)
        for _ in range(sum(map(len, by_name.values())) - MAX_UNREPORTED):
            name = max(by_name, key=lambda name: len(by_name[name]))
            self.emit(Unreported(by_name[name].popleft(), name))

    def fault(self, mode: str, where: str, error: Exception) -> None:
        self.actor.error = self.actor.error or error
        self.emit(Faulted(mode, where, repr(error), traceback_of(error)))

    @property
    def random(self) -> Random:
        """Seeded by the NPC and its round number, which is all the state that the stream needs."""
        if self._random is None:
            self._random = Random(f"{self.environment.seed}/{self.mind.npc}/{self.mind.born}/{self.number}")
        return self._random

    def ask_world(self, question: str, args: tuple[object, ...]) -> Value:
        if not isinstance(question, str):
            raise UsageError(f"ask() takes the name of one of the world's methods, not {question!r}")
        question, frozen = freeze((question, args))
        try:
            answer = freeze(self.environment.oracle(self.mind, question, frozen))
        except Exception as error:
            self.emit(Asked(question, frozen, None, failed=True))
            raise UsageError(f"the world could not answer {question!r}") from error
        self.emit(Asked(question, frozen, answer))
        return answer


def begin_round(actor: Actor, tick: int, room: Usage, environment: Environment) -> Round:
    mind, facts = actor.mind, View(actor.mind.facts, environment.statics)
    round = Round(actor, mind, actor.chart, tick, mind.round + 1, room, environment, facts)
    if actor.chart.shared:
        round.refresh_facts()
    return round

"""Carrying out what a hook returns, within limits that keep a runaway from hanging the game."""

from collections import deque

from msgspec.structs import force_setattr, replace

from retinue.deciding.round import Round
from retinue.machines.hooks import Context, Hook, Output, outputs_of
from retinue.machines.nodes import Node
from retinue.model.commands import Event
from retinue.model.effects import Effect
from retinue.model.errors import UsageError
from retinue.planners.validation import storable_effect, storable_step
from retinue.state.entries.orders import Sent
from retinue.state.entries.steps import Unreported, run_of
from retinue.state.mind import Signal

MAX_RAISED = 10_000
"""Events that an NPC's hooks may raise on it in one round. Two for each one heard would otherwise hang the game."""
MAX_SENT, MAX_SENT_IN_A_FLOOD, FLOOD = 10_000, 100, 100_000
"""Events that it may send in one round, beyond one to each NPC; fewer, once the crowd sends so many in a tick."""
MAX_UNREPORTED = 64
"""Open commands of its hooks. Nothing waits for them, so a game may never report them."""


def run_hook(round: Round, hook: Hook, node: Node, where: str, event: Event | None = None) -> bool:
    """Carry out all that a hook returns or, if it raises or returns something invalid, none of it."""
    declared = round.chart.facts
    try:
        outputs = outputs_of(hook, Context(round, round.mind.npc, node.path, _as_sent(round, event)))
        _count_raised(round, outputs)
        _count_sent(round, outputs)
        steps = [storable_step(item, declared) for item in outputs if not isinstance(item, Event | Effect)]
        events = [Event(item.name, item.data, item.to, item.sender) for item in outputs if isinstance(item, Event)]
        round.write([storable_effect(item, declared) for item in outputs if isinstance(item, Effect)])
    except Exception as error:
        round.fault(node.path, where, error)
        return False
    for step in steps:
        round.issue(step, node.path if node.path in round.mind.active else "")
    if steps and len(round.mind.commands) > MAX_UNREPORTED:
        _forget_unreported(round)
    for raised in events:
        if raised.to is None:
            round.signals.append(Signal(raised))
        else:
            round.emit(Sent(replace(raised, sender=round.mind.npc)))
    return True


def _as_sent(round: Round, event: Event | None) -> Event | None:
    """With the game's own types in its data. A hook may return this very event, so `run_hook` makes each anew."""
    if event is None or (data := round.chart.own_types.revive(event.data)) is event.data:
        return event
    force_setattr(event := replace(event), "data", data)
    return event


def _count_raised(round: Round, outputs: list[Output]) -> None:
    if raised := sum(isinstance(item, Event) and item.to is None for item in outputs):
        round.events_raised += raised
        if round.events_raised > MAX_RAISED:
            raise UsageError(f"hooks raised over {MAX_RAISED:,} events in one tick; do they set each other off?")


def _count_sent(round: Round, outputs: list[Output]) -> None:
    if sent := [item.to for item in outputs if isinstance(item, Event) and item.to is not None]:
        recipients = round.recipients = round.recipients or set()
        recipients.update(sent)
        round.events_sent += len(sent)
        most = MAX_SENT_IN_A_FLOOD if round.actor.environment.events_due > FLOOD else MAX_SENT
        if round.events_sent - len(recipients) > most:
            names = ", ".join(sorted(map(str, recipients))[:5]) + ", ..." * (len(recipients) > 5)
            raise UsageError(f"hooks sent over {most:,} events in one tick, to {names}; do they set each other off?")


def _forget_unreported(round: Round) -> None:
    """The oldest of the commonest go first, so that endless barks do not push out one long action."""
    by_name: dict[str, deque[str]] = {}
    for command, given in round.mind.commands.items():
        is_old = round.tick - given.issued > round.settings.cancel_ticks
        if is_old and not given.is_unwanted and run_of(round.mind, command) is None:
            by_name.setdefault(given.name, deque()).append(command)
    for _ in range(sum(map(len, by_name.values())) - MAX_UNREPORTED):
        name = max(by_name, key=lambda name: len(by_name[name]))
        round.emit(Unreported(by_name[name].popleft(), name))

"""Time for an NPC stands still in the ticks that are other NPCs' turns."""

from retinue.state.mind import Mind


def sit_out(mind: Mind, ticks: int) -> None:
    """Move on every tick from which the mind counts. Its place in a line, and what it only shows, stay as they are."""

    def later(tick: int | None) -> int | None:
        return None if tick is None else tick + ticks

    for active in mind.active.values():
        active.since += ticks
        active.deadline += ticks
        active.last_try += ticks
        active.fired = active.fired and {key: last + ticks for key, last in active.fired.items()}
    for run in mind.runs():
        run.began += ticks
        run.closed += ticks
    for given in mind.commands.values():
        given.issued += ticks
        given.cancelled, given.spared_until = later(given.cancelled), later(given.spared_until)
    for budget in mind.failures.values():
        budget.own_until += ticks
        budget.shut_until, budget.paused_until = later(budget.shut_until), later(budget.paused_until)
    mind.suspended = later(mind.suspended)

"""Restating a mind for another clock: after turns that it sat out, or in another runtime and under another number."""

from msgspec.structs import replace

from retinue.model.declarations import FIRST_FIELD, SEEN_AT, Layout
from retinue.model.rates import NEVER
from retinue.model.tables.table import Row
from retinue.state.entries.steps import command_id, parse_command_id, run_of
from retinue.state.mind import EXECUTING, WAITING, Gone, Mind, Receipt
from retinue.state.store import migrated, npc_scope


def is_coherent(mind: Mind) -> bool:
    """Whether its parts refer only to each other, as rounds take for granted."""
    for path, active in mind.active.items():
        steps = len(active.plan.steps) if active.plan is not None else 0
        needs_step = active.phase in (EXECUTING, WAITING) or active.run is not None
        if (needs_step and not 0 <= active.index < steps) or path.rpartition("/")[0] not in ("", *mind.active):
            return False
    receipts = [news.command for news in mind.inbox if type(news) is Receipt]
    return (
        all(command in mind.commands or run_of(mind, command) for command in receipts)
        and all(parse_command_id(command)[1] <= mind.round for command in mind.commands)
        and mind.leaving is None
        and not mind.gone
    )


def renumber(mind: Mind, instance: int) -> None:
    """Its commands' ids and its own tables' scope both hold the instance."""

    def renamed(command: str) -> str:
        return command_id(instance, *parse_command_id(command)[1:])

    old, mind.instance = npc_scope(mind), instance
    own = npc_scope(mind)
    mind.commands = {renamed(command): given for command, given in mind.commands.items()}
    for run in mind.runs():
        run.command = renamed(run.command)
    for errand in mind.errands():
        errand.command = errand.command and renamed(errand.command)
    for at, news in enumerate(mind.inbox):
        if type(news) is Receipt:
            mind.inbox[at] = replace(news, command=renamed(news.command))
        elif type(news) is Gone and news.scope == old:
            mind.inbox[at] = replace(news, scope=own)
    mind.holdings = tuple(
        replace(held, claims=tuple(replace(claim, scope=own) if claim.scope == old else claim for claim in held.claims))
        for held in mind.holdings
    )


def lose_teams(mind: Mind, reason: str) -> None:
    """The others have gone on without it."""
    mind.willing = None
    for seat in (mind.seats or {}).values():
        seat.lose(f"{mind.npc} {reason}")


def shift_clock(mind: Mind, ticks: int) -> None:
    """Move every tick that it remembers, so that no time has passed for it. `born` only seeds its stream."""
    sit_out(mind, ticks)
    for context in (*mind.active.values(), *mind.planless.values()):
        if context.query is not None:
            context.query.tick += ticks
    for given in mind.commands.values():
        given.spared_until = _not_before_first(given.spared_until)
    for budget in mind.failures.values():
        budget.shut_until, budget.paused_until = map(_not_before_first, (budget.shut_until, budget.paused_until))
    mind.last_reload = mind.last_reload and max(mind.last_reload + ticks, 0)
    if mind.last_failure is not None:
        mind.last_failure = (mind.last_failure[0] + ticks, *mind.last_failure[1:])
    if mind.last_reconsidered is not None:
        mind.last_reconsidered = (mind.last_reconsidered[0] + ticks, *mind.last_reconsidered[1:])
    if mind.last_breakup is not None:
        mind.last_breakup = (mind.last_breakup[0] + ticks, *mind.last_breakup[1:])
    if mind.last_reasoned is not None:
        mind.last_reasoned = (mind.last_reasoned[0] + ticks, mind.last_reasoned[1])


def moved_row(row: Row, old: Layout, new: Layout, ticks: int, now: int) -> Row:
    """A row of one of its own tables, with no claims on it, and as old as it was."""
    seen_at = 0 if not new.forget_after else row[SEEN_AT] + ticks if old.forget_after else now
    return ((), seen_at, *migrated(row, old, new)[FIRST_FIELD:])


def _not_before_first(deadline: int | None) -> int | None:
    """One that has passed must not become 0, which reads as none."""
    return None if deadline is None else max(deadline, 1)


def sit_out(mind: Mind, ticks: int) -> None:
    """Move on every tick from which the mind counts. Its place in a line, and what it only shows, stay as they are."""

    def later(tick: int | None) -> int | None:
        return tick if tick is None or tick >= NEVER else tick + ticks

    for active in mind.active.values():
        active.since += ticks
        active.deadline += ticks
        active.looked += ticks
        active.decided = later(active.decided)
        active.last_try += ticks
        if (schedule := active.schedule) is not None:
            ends = {"step_ends": schedule.step_ends + ticks, "plan_ends": later(schedule.plan_ends)}
            active.schedule = replace(schedule, **ends)
        active.fired = active.fired and {key: last + ticks for key, last in active.fired.items()}
    for run in mind.runs():
        run.began += ticks
        run.closed += ticks
    for given in mind.commands.values():
        given.issued += ticks
        given.cancelled, given.spared_until = later(given.cancelled), later(given.spared_until)
    for budget in mind.failures.values():
        budget.own_until += ticks
        budget.asks_at += ticks
        budget.owed += ticks * bool(budget.owed)
        budget.shut_until, budget.paused_until = later(budget.shut_until), later(budget.paused_until)
    mind.avoided = tuple([replace(avoided, until=avoided.until + ticks) for avoided in mind.avoided])
    for seat in (mind.seats or {}).values():
        seat.until = later(seat.until)
    mind.suspended = later(mind.suspended)
    for drift in (mind.drifts or {}).values():
        drift.since += 0 if drift.rate.is_clock else ticks

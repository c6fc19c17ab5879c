"""Waiting for the game to close the commands that are no longer wanted, but not for ever."""

from retinue.deciding.round import Round
from retinue.model.actions import open_rules
from retinue.model.conditions import first_unmet
from retinue.state.entries.steps import Abandoned
from retinue.state.mind import OpenCommand


def await_closing(round: Round) -> None:
    for given in round.mind.commands.values():
        if given.cancelled is not None or round.mind.leaving is not None:
            round.wake_at(_overdue_at(round, given))
        elif given.spared_until is not None:
            round.wake_at(round.tick + 1 if _cannot_go_on(round, given) else given.spared_until)


def end_overdue(round: Round) -> None:
    for command, given in round.mind.commands.copy().items():
        round.is_closing |= given.is_unwanted
        if (given.cancelled is not None or round.mind.leaving is not None) and round.tick >= _overdue_at(round, given):
            round.emit(Abandoned(command, given.name))
        elif given.spared_until is not None:
            round.cancel(command, at_once=_cannot_go_on(round, given))


def _cannot_go_on(round: Round, given: OpenCommand) -> bool:
    """A step that is left to finish has no tree any more to watch its `during`."""
    try:
        rules = open_rules(round.chart.nodes[given.mode].mode.actions[given.name], given.args)
        return first_unmet(rules.during, round.facts, given.args) is not None
    except Exception:  # a patch has taken the action away, or a Check raises
        return True


def _overdue_at(round: Round, given: OpenCommand) -> int:
    """The game has only so long to close a command that was cancelled, or whose NPC was removed."""
    ticks = round.settings.cancel_ticks or int(round.actor.environment.turn_based)  # a turn can have several rounds
    return (given.cancelled or round.mind.leaving or 0) + ticks

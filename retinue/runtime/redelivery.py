"""Which commands the game must be given again after a crash or a load."""

from msgspec.structs import replace

from retinue.model.commands import Command
from retinue.state.crowd import Crowd
from retinue.state.entries.steps import has_receipt, issuer_of, run_of
from retinue.state.mind import Mind


def deliveries(crowd: Crowd, resumed: list[Mind], repeated: bool) -> list[Command]:
    """The open commands of `resumed` minds, then the tick's own. `repeated` says the tick was committed before."""
    outbox = crowd.outbox
    if repeated:
        asleep = {mind.instance for mind in crowd.minds.values() if mind.dormant}
        outbox = [replace(command, redelivered=True) for command in outbox if issuer_of(command.id) not in asleep]
    fresh = {command.id for command in outbox} if resumed else ()
    again = [
        Command(command, mind.npc, given.name, given.args, given.cancelled is not None, True, given.resumed)
        for mind in sorted(resumed, key=lambda mind: mind.instance)
        if mind.carried is None  # or its first round will give them
        for command, given in mind.commands.items()
        if command not in fresh
        and not has_receipt(mind, command)
        # A command whose claim has lapsed is about to be cancelled.
        and (given.mode not in mind.lapsed or given.cancelled is not None or run_of(mind, command) is None)
    ]
    return again + outbox

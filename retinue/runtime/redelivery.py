"""Which commands the game must be given again after a crash or a load."""

from msgspec.structs import replace

from retinue.model.commands import Command
from retinue.state.crowd import Crowd
from retinue.state.entries.steps import issuer_of
from retinue.state.mind import Mind


def deliveries(crowd: Crowd, resumed: list[Mind], repeated: bool) -> list[Command]:
    """The open commands of `resumed` minds, then the tick's own. `repeated` says the tick was committed before."""
    outbox = crowd.outbox
    if repeated:
        asleep = {mind.instance for mind in crowd.minds.values() if mind.dormant}
        outbox = [replace(command, redelivered=True) for command in outbox if issuer_of(command.id) not in asleep]
    fresh = {command.id for command in outbox} if resumed else ()
    again = [
        Command(command, mind.npc, order.name, order.args, order.cancelled is not None, redelivered=True)
        for mind in sorted(resumed, key=lambda mind: mind.instance)
        for command, order in mind.commands.items()
        if command not in fresh
        and not mind.has_receipt(command)
        # A command whose claim has lapsed is about to be cancelled.
        and (order.mode not in mind.lapsed or order.cancelled is not None or mind.run_of(command) is None)
    ]
    return again + outbox

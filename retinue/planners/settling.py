"""Leaving out of a plan's premises the searches that its claims have settled."""

from collections.abc import Mapping, Sequence

from retinue.model.actions import Action, claims_of
from retinue.model.expr import Search
from retinue.model.reads import Read
from retinue.model.refs import Free
from retinue.model.steps import Step
from retinue.model.view import View


def without_settled(reads: list[Read], steps: Sequence[Step], actions: Mapping[str, Action], facts: View) -> list[Read]:
    """A claim settles the choice of a thing. Otherwise each new log would have a whole crowd think again."""
    claimed = {(claim.ref.fact, claim.ref.thing) for claim in claims_of(steps, actions) if isinstance(claim.ref, Free)}

    def is_settled(read: Read) -> bool:
        if not isinstance(search := read.question, Search) or search.counts or not read.version:
            return False
        has_runners_up = facts.rules_of(search.fact).distance is not None  # they were listed to be measured
        return (any if has_runners_up else all)((search.fact, thing) in claimed for thing in read.version)

    return [read for read in reads if not is_settled(read)] if claimed else reads

"""Leaving out of a plan's premises the searches that its claims have settled."""

from collections.abc import Mapping, Sequence

from retinue.model.actions import Action, rules_of
from retinue.model.reads import BY_VALUE, Read
from retinue.model.steps import Step
from retinue.model.tables.searches import IDS, is_search
from retinue.model.tables.table_view import TableView
from retinue.model.view import View


def without_settled(reads: list[Read], steps: Sequence[Step], actions: Mapping[str, Action], facts: View) -> list[Read]:
    """A claim settles the choice of a thing. Otherwise each new log would have a whole crowd think again."""
    claims = (claim for step in steps for claim in rules_of(step, actions).claims)
    claimed = {(claim.fact, claim.key[0]) for claim in claims if type(facts.untracked.get(claim.fact)) is TableView}

    tables = {table for table, _ in claimed}

    def is_settled(read: Read) -> bool:
        if (
            read.op != BY_VALUE
            or read.key is None
            or read.fact not in tables
            or not is_search(read.key)
            or read.key[0] != IDS
            or not read.version
        ):
            return False
        has_runners_up = facts.untracked[read.fact].rules.distance is not None  # they were listed to be measured
        return (any if has_runners_up else all)((read.fact, thing) in claimed for thing in read.version)

    return [read for read in reads if not is_settled(read)] if claimed else reads

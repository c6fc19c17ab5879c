"""Dispatching on a unit's behaviour, and keeping the best candidate."""

from collections.abc import Callable
from heapq import nlargest
from typing import NamedTuple

from retinue.agents.btl.groups import Group, Proposer
from retinue.agents.btl.policy import Policy
from retinue.agents.btl.situation import Situation

_GENERAL = (Group.HOLD, Group.MOVE, Group.STRATEGIC, Group.ATTACK)
GROUPS_BY_BEHAVIOUR = (
    _GENERAL,
    _GENERAL[1:],
    _GENERAL,
    (Group.HOLD, Group.ATTACK, Group.STAGING, Group.SECOND_SCRIPT),
    (Group.POSITION,),
)
_RUNNERS_UP = 3


class Candidate(NamedTuple):
    """A tile on which to end the turn, with its score and the group that proposed it."""

    group: Group
    tile: int
    second: int | None
    """The tile to attack."""
    score: int


class Verdict(NamedTuple):
    """What `decide` chose, if anything, and what it was chosen over."""

    winner: Candidate | None
    best: dict[Group, list[Candidate]]
    """The best few of each group that was tried, in the order of trying."""


def decide(situation: Situation, policy: Policy, draw: Callable[[int], int]) -> Verdict:
    """Of equal scores the earliest wins: `max` and `nlargest` both keep the order of ties."""
    unit, proposer = situation.unit, Proposer(situation, policy, draw)
    best: dict[Group, list[Candidate]] = {}

    def try_group(group: Group) -> list[Candidate]:
        proposals = nlargest(_RUNNERS_UP, getattr(proposer, group.name.lower())(), key=lambda proposal: proposal[2])
        best[group] = [Candidate(group, *proposal) for proposal in proposals]
        return best[group]

    if unit.target is not None and (scripted := try_group(Group.SCRIPT)):
        return Verdict(scripted[0], best)
    candidates = [candidate for group in GROUPS_BY_BEHAVIOUR[unit.behaviour] for candidate in try_group(group)]
    return Verdict(max(candidates, key=lambda candidate: candidate.score, default=None), best)

"""Finding the NPCs to whom an offer is open, and what its roles would cost each of them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain

from retinue.deciding.avoiding import avoid
from retinue.deciding.rosters import Member, Rosters, Team, given_up
from retinue.deciding.round import Actor, Environment, Round
from retinue.machines.roles import role_name
from retinue.model.actions import cost_term
from retinue.model.expr import Const, Expr
from retinue.model.joints import Joint, JointRole, needs_at_start, price_of, qualifications
from retinue.model.steps import aim_of
from retinue.model.values import NUMBERS, Value
from retinue.model.view import View
from retinue.state.crowd import Crowd
from retinue.state.mind import Avoidance, Mind
from retinue.state.teams import DONE, OFFERING, Invitation, passing_over

Pricer = Callable[[View], float]


class Bids:
    """What the roles of one offer would cost those who could take them."""

    def __init__(self, roles: Iterable[str], is_new: bool) -> None:
        self.is_new = is_new
        """Whether the team is yet to be formed."""
        self.costs: dict[str, dict[int, float]] = {role: {} for role in roles}
        self.paths: dict[tuple[int, str], str] = {}
        """By instance and role: the mode through which it would."""
        self.pricers: dict[tuple[int, str], Pricer] = {}


class Casting:
    """It lasts for one look at the teams, in which nobody's facts change."""

    def __init__(
        self,
        crowd: Crowd,
        rosters: Rosters,
        actors: Mapping[int, Actor],
        environment: Environment,
        pen: Callable[[Mind], Round],
    ) -> None:
        self._crowd, self._pools, self._actors = crowd, rosters.pools, actors
        self._environment, self._pen = environment, pen
        self.taken: set[int] = set()
        """Those who have just been given a role."""
        self._views: dict[int, View] = {}
        self._squads: dict[str, dict[str, list[Mind]]] = {}
        self._strips: dict[str, dict[float, list[Mind]]] = {}

    def audience(self, team: Team, joint: Joint) -> list[Mind]:
        """Those who would join such a team, and to whom this one is open. The NPC that is offering it is one."""
        others = [mind for mind in self._reached(team.offer, joint, joint.name) if mind.instance not in team.seats]
        offering = [member.mind for member in team.seats.values() if member.seat.stage is OFFERING]
        return [mind for mind in offering + others if not (mind.dormant or mind.instance in self.taken)]

    def quitters(self, offer: Invitation, joint: Joint) -> list[Mind]:
        """Those to whom it is open, and who have given up a mode for want of members for the same action."""
        minds = self._reached(offer, joint, given_up(joint.name))
        return [mind for mind in minds if given_up_for(mind, offer) and not mind.dormant and mind.suspended is None]

    def _reached(self, offer: Invitation, joint: Joint, name: str) -> list[Mind]:
        pool, instances = self._pools[name], self._crowd.instances
        if offer.named is not None:
            found = [pool[at] for npc in dict.fromkeys(offer.named) if (at := instances.get(npc, 0)) in pool]
        elif offer.near is not None and joint.of is not None and joint.within:
            found = self._around(name, offer.near, joint.of.name, joint.within)
        elif offer.squad is not None:
            found = self._by_squad(name).get(offer.squad, [])
        else:
            found = list(pool.values())
        if offer.squad is not None or offer.near is not None:
            fact = joint.of.name if joint.of is not None else ""
            found = [mind for mind in found if is_open_to(offer, mind, mind.facts.get(fact), joint.within)]
        return found

    def _by_squad(self, pool: str) -> dict[str, list[Mind]]:
        if pool not in self._squads:
            squads = self._squads[pool] = defaultdict(list)
            for mind in self._pools[pool].values():
                squads[mind.squad].append(mind)
        return self._squads[pool]

    def _around(self, pool: str, near: tuple[Value, ...], fact: str, width: float) -> list[Mind]:
        """Those in the three strips around it, of a map cut into strips as wide as the offer reaches."""
        if (strips := self._strips.get(pool)) is None:
            strips = self._strips[pool] = defaultdict(list)
            for mind in self._pools[pool].values():
                try:
                    strips[mind.facts[fact][0] // width].append(mind)
                except (LookupError, TypeError):  # it is nowhere
                    continue
        x = near[0] // width
        minds = [*strips.get(x - 1, ()), *strips.get(x, ()), *strips.get(x + 1, ())]
        try:
            return [mind for mind in minds if math.dist(mind.facts[fact], near) <= width]
        except (TypeError, ValueError):  # `is_open_to` will sort them out
            return minds

    def bids(self, team: Team, minds: Iterable[Mind], roles: Iterable[str], quitters: Iterable[Mind] = ()) -> Bids:
        offer, bids = team.offer, Bids(roles, not team.members)
        names = {role: role_name(offer.joint, role) for role in bids.costs}
        staying = ((mind, self._ways_in(mind, offer)) for mind in minds if not self._is_passed_over(mind, offer))
        for mind, ways in chain(staying, ((mind, self._ways_back(mind, offer)) for mind in quitters)):
            for role, name in names.items():
                for path, open_to_it in ways:
                    if name in open_to_it:
                        self.price(bids, offer, mind, path, role)
                        break
        return bids

    def add_holder(self, bids: Bids, member: Member) -> None:
        """It can change only to the roles of the mode that it is in."""
        for role in bids.costs:
            self.price(bids, member.seat.offer, member.mind, member.path, role)

    def _ways_in(self, mind: Mind, offer: Invitation) -> list[tuple[str, Iterable[str]]]:
        """The modes through which it could join, each with the roles.

        It would withdraw a younger offer of the same action, or one at which this one's host has failed. It would not
        leave a team for more of the same.
        """
        ways: list[tuple[str, Iterable[str]]] = []
        nodes, willing = self._actors[mind.instance].chart.nodes, mind.willing or {}
        for path, seat in mind.seats.items() if mind.seats else ():
            if seat.yields_to and seat.offer.rank > offer.rank and seat.yields_to.keys().isdisjoint(mind.seats or ()):
                willing = willing | seat.yields_to
            if seat.offer.joint != offer.joint or (node := nodes.get(path)) is None:
                continue
            if seat.offer.team == offer.team:
                return [(path, node.roles)] if seat.stage is OFFERING else []
            if seat.stage is OFFERING and (seat.offer.rank > offer.rank or self._would_not_join(offer, seat.offer)):
                ways.append((path, node.roles))
            elif seat.stage < DONE:
                willing = {at: roles for at, roles in willing.items() if at in nodes and nodes[at].runs_beside(node)}
        return [*ways, *willing.items()]

    def _ways_back(self, mind: Mind, offer: Invitation) -> list[tuple[str, Iterable[str]]]:
        nodes = self._actors[mind.instance].chart.nodes
        return [(path, nodes[path].roles) for path in given_up_for(mind, offer) if path in nodes]

    def _would_not_join(self, offer: Invitation, older: Invitation) -> bool:
        host = self._crowd.minds.get(offer.host)
        return host is not None and self._is_passed_over(host, older)

    def _is_passed_over(self, mind: Mind, offer: Invitation) -> bool:
        return bool(mind.avoided and times_let_down(self._crowd, mind, offer)) and not _is_making(mind, offer)

    def price(self, bids: Bids, offer: Invitation, mind: Mind, path: str, role: str) -> None:
        actor = self._actors[at := mind.instance]
        if (node := actor.chart.nodes.get(path)) is None or not (part := node.roles.get(role_name(offer.joint, role))):
            return
        facts = self.facts_of(actor)
        try:
            if (pricer := bids.pricers.get(key := (id(part.role), mind.squad))) is None:
                pricer = bids.pricers[key] = _pricer(part, offer.args, facts, bids.is_new)
            cost = pricer(facts)
        except Exception as error:
            if not times_let_down(self._crowd, mind, offer):  # or it would be reported at every look
                (pen := self._pen(mind)).fault(path, f"the role {role} in {offer}", error)
                avoid(pen, node, [passing_over(offer)])
            return
        if cost < math.inf:
            bids.costs[role][at], bids.paths[at, role] = cost, path

    def facts_of(self, actor: Actor) -> View:
        mind, chart = actor.mind, actor.chart
        if (facts := self._views.get(mind.instance)) is None:
            values = self._crowd.facts_of(mind) if mind.drifts else mind.facts
            if chart.shared:
                values = values | self._environment.shared.view(mind, chart.shared, False)
            facts = self._views[mind.instance] = View(values, self._environment.statics, None, chart.kinds)
        return facts


def times_let_down(crowd: Crowd, mind: Mind, offer: Invitation) -> list[Avoidance]:
    """Its failures in such teams for which it is still passed over."""
    now, aim = crowd.clock_of(mind), aim_of(passing_over(offer))
    return [avoided for avoided in mind.avoided if avoided.until > now and aim_of(avoided.call) == aim]


def is_open_to(offer: Invitation, mind: Mind, position: Value, within: float | None) -> bool:
    if offer.squad not in (None, mind.squad) or (offer.named is not None and mind.npc not in offer.named):
        return False
    try:
        return offer.near is None or within is None or math.dist(position, offer.near) <= within
    except (TypeError, ValueError):
        return False


def _is_making(mind: Mind, offer: Invitation) -> bool:
    """One that offers the same step is never passed over: its own failure budget says how often it may try."""
    aim, seats = aim_of(passing_over(offer)), (mind.seats or {}).values()
    return any(seat.stage is OFFERING and aim_of(passing_over(seat.offer)) == aim for seat in seats)


def given_up_for(mind: Mind, offer: Invitation) -> list[str]:
    budgets = mind.failures.items()
    return [path for path, b in budgets if b.short_of == offer.joint and (b.shut_until or b.paused_until)]


def _pricer(part: JointRole, args: tuple[Value, ...], facts: View, is_new: bool) -> Pricer:
    """What is the same for a whole squad is worked out once."""
    joint, role = part
    common = {name for name, fact in joint.facts.items() if fact.shared in ("world", "squad") and not fact.places}
    needs = [*qualifications(joint, role), *(needs_at_start(joint, args) if is_new else ())]
    tests = [condition.simplify(facts, common, args) for condition in needs]
    tests = [test for test in tests if not (type(test) is Const and test.value)]
    action = price_of(joint, role)
    term: Expr | None = cost_term(action)
    term = None if term is None else term.simplify(facts, common, args)

    def price(facts: View) -> float:
        for test in tests:
            if not test.evaluate(facts):
                return math.inf
        cost: Value = None if term is None else term.evaluate(facts)
        return float(cost if type(cost) in NUMBERS and cost >= 0 else action.cost_in(facts, args))

    return price

"""Making a plan cheaper: other tools and recipes, another order of places, and no steps that it can do without."""

from collections.abc import Iterator
from heapq import heappop, heappush

from retinue.model.values import total
from retinue.planners.goap.bills import Bill, Policy
from retinue.planners.goap.following import Follower, Workshop
from retinue.planners.goap.heuristic import each_bit
from retinue.planners.goap.recipes import Recipe
from retinue.planners.goap.search import Hop, Search

_BILLS_FOLLOWED = 4


def cost_of(hops: list[Hop]) -> float:
    return total([hop.cost for hop in hops])


class Improver:
    def __init__(self, search: Search, hops: list[Hop]) -> None:
        self._search, self.best = search, hops

    def try_other_bills(self, workshop: Workshop, work: float) -> None:
        """Bills are quick to draw up and slow to follow, so only the cheapest few are followed."""
        search = self._search
        began = search.work
        search.allow(work * 0.6)
        bills = self._cheapest_bills(workshop)
        search.allow(work - (search.work - began))
        tried = [(*self._follow(workshop, bill, ()), bill) for bill in bills if not search.is_spent()]
        for cost, forks, bill in sorted(tried, key=lambda trial: trial[0]):
            turns: tuple[int, ...] = ()
            while len(turns) < len(forks) and not search.is_spent():
                chosen = 0
                for turn in range(1, forks[len(turns)]):
                    other_cost, other_forks = self._follow(workshop, bill, (*turns, turn))
                    if other_cost < cost:
                        cost, forks, chosen = other_cost, other_forks, turn
                turns += (chosen,)

    def _cheapest_bills(self, workshop: Workshop) -> list[Bill]:
        """A best-first search of policies, which moves on as soon as one is better."""
        search = self._search
        start, goal = search.start, search.problem.goal_bits
        amounts = workshop.amounts(start)
        prices = workshop.prices(start, amounts)
        queue: list[tuple[float, int, Iterator[Policy]]] = [(0, 0, iter([Policy()]))]
        seen: set[Policy] = set()
        bills: dict[object, Bill] = {}
        while queue and not search.is_spent():
            if (policy := next(queue[0][2], None)) is None:
                heappop(queue)
            elif policy not in seen:
                seen.add(policy)
                bill = Bill(workshop.recipes, prices, start[0], amounts, goal, policy)
                search.work += bill.work
                key = (bill.cost, frozenset([line.recipe for line in bill.lines]))
                if bill.is_whole and key not in bills:
                    bills[key] = bill
                    heappush(queue, (bill.cost, len(seen), _variations(workshop, policy, bill)))
        return sorted(bills.values(), key=lambda bill: bill.cost)[:_BILLS_FOLLOWED]

    def _follow(self, workshop: Workshop, bill: Bill, turns: tuple[int, ...]) -> tuple[float, list[int]]:
        follower = Follower(workshop, self._search.start, turns)
        hops = follower.follow(bill)
        if not self._search.is_goal(follower.state):
            return float("inf"), []
        self.best = min(self.best, hops, key=cost_of)
        return cost_of(hops), follower.forks

    def drop_needless_steps(self) -> None:
        """Tries the plan without each step, and without those that then no longer apply."""
        search, at = self._search, len(self.best)
        while (at := min(at, len(self.best)) - 1) >= 0 and not search.is_spent():
            hops = self.best
            if at + 1 < len(hops) and hops[at].operator is hops[at + 1].operator:
                continue
            shorter, state = hops[:at], hops[at - 1].state if at else search.start
            search.work += len(hops) // 4
            for operator, _, _ in hops[at + 1 :]:
                if not operator.needs & ~state[0] and (hop := search.step(state, operator)):
                    shorter.append(hop)
                    state = hop.state
            if search.is_goal(state) and cost_of(shorter) <= cost_of(hops):
                self.best = shorter


def _variations(workshop: Workshop, policy: Policy, bill: Bill) -> Iterator[Policy]:
    """First those that bear on where most of the cost goes."""
    recipes, (first, shunned), spent = workshop.recipes, policy, dict[Recipe, float]()
    for recipe, times, _ in bill.lines:
        spent[recipe] = spent.get(recipe, 0) + recipe.cost * times
    for recipe in sorted(spent, key=spent.__getitem__, reverse=True):
        rivals = [rival for good, amount in recipe.adds.items() if amount > 0 for rival in recipes.makers[good]]
        rivals += [rival for bit in each_bit(recipe.operator.may_set) for rival in recipes.setters.get(bit, ())]
        workshop.search.work += len(rivals)
        if len(set(rivals)) < 2:
            continue
        for rival in rivals:
            for atom in each_bit(rival.operator.needs & ~recipes.fleeting & ~workshop.search.start[0]):
                is_tool = all(rival.adds.get(good, 0) >= 0 for good, _ in recipes.needs(atom).levels)
                if is_tool and atom not in first:
                    for at in range(len(first), -1, -1):
                        yield Policy((*first[:at], atom, *first[at:]), shunned)
        yield Policy(first, shunned | {recipe})
    for atom in first:
        yield Policy(tuple([other for other in first if other != atom]), shunned)

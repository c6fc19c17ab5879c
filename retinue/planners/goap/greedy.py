"""Greedy best-first search, for a plan of any cost.

A state is estimated only when its turn comes. Three queues take turns: the steps that the estimate's own plan
suggests, all steps, and the steps from states that show something new. Each estimate's plan is also followed as far
as it works, which often leads most of the way. No step is dropped, so running out of states is a proof.
"""

import math
from collections.abc import Iterator
from heapq import heappop, heappush
from typing import TypeAlias

from retinue.planners.goap.following import Follower, Workshop
from retinue.planners.goap.problem import Operator
from retinue.planners.goap.relaxed_plans import RelaxedPlans
from retinue.planners.goap.search import Ending, Hop, Search, Tree
from retinue.planners.goap.states import State

_Entry: TypeAlias = tuple[tuple[float, ...], int, State, Iterator[Operator | None]]
"""After its priority: a state, and the steps from it that are still to try. None stands for the state itself."""
_SUGGESTED, _ALL, _NOVEL = range(3)
_BOOST = 100
"""The extra turns that suggested steps get when the search has come closer."""
_NO_BILL = 1e12


class Greedy:
    def __init__(self, search: Search, workshop: Workshop | None) -> None:
        """With a workshop, the estimate is the cost of a bill of materials."""
        self._search, self._workshop, problem = search, workshop, search.problem
        self._relaxed = search.kept(
            ("relaxed", *search.operators),
            lambda: RelaxedPlans(search.operators, problem.goal_bits, len(problem.atoms)),
        )
        self.tree: Tree = {search.start: (0, None, None)}
        self._last_hops: dict[State, Hop] = {}
        self.plan: list[Hop] = []
        self._expanded: set[State] = set()
        self._queues: list[list[_Entry]] = [[], [], []]
        self._turns, self._pushed, self._closest = [0, 0, 0], 0, math.inf
        self._seen_at: dict[object, int] = {}
        self._push(_ALL, (0,), search.start, [None])

    def run(self) -> Ending:
        search = self._search
        while any(self._queues):
            if search.is_spent():
                return Ending.SPENT
            state = self._next()
            if state is None or state in self._expanded:
                continue
            if search.is_goal(state):
                self.plan = self._hops_to(state)
                return Ending.FOUND
            self._expand(state)
        return Ending.EXHAUSTED

    def _next(self) -> State | None:
        which = min([number for number, queue in enumerate(self._queues) if queue], key=self._turns.__getitem__)
        _, _, state, steps = self._queues[which][0]
        self._search.work += 3
        for operator in steps:
            hop = operator and self._search.step(state, operator)
            if operator is None or (hop and hop.state not in self._expanded):
                self._turns[which] += 1
                return self._record(state, [hop]) if hop else state
            if self._search.is_spent():
                return None
        heappop(self._queues[which])
        return None

    def _record(self, state: State, hops: list[Hop]) -> State:
        for hop in hops:
            total, after = self.tree[state][0] + hop.cost, hop.state
            if after not in self.tree or total < self.tree[after][0]:
                self.tree[after] = (total, state, hop.operator)
                self._last_hops[after] = hop
            state = after
        return state

    def _hops_to(self, state: State) -> list[Hop]:
        hops = []
        while (parent := self.tree[state][1]) is not None:
            hops.append(self._last_hops[state])
            state = parent
        return hops[::-1]

    def _expand(self, state: State) -> None:
        search, bits = self._search, state[0]
        self._expanded.add(state)
        search.count_expansion()
        steps, applicable = self._relaxed.plan(bits)
        search.work += 15 + self._relaxed.work
        if steps is None or (at_least := search.still_to_pay(state) if state[1] else 0) == math.inf:
            return
        distance: float = len(steps)
        if self._workshop:
            bill = self._workshop.bill(state, search.problem.goal_bits, afresh=True)
            distance = bill.cost if bill.is_whole else _NO_BILL + distance + at_least
            steps = [line.recipe.operator for line in bill.lines] or steps
            hops = Follower(self._workshop, state).follow(bill)
        else:
            hops = self._follow(state, steps)
        if distance < self._closest:
            self._closest = distance
            self._turns[_SUGGESTED] -= _BOOST
        if len(hops) > 1:
            self._push(_SUGGESTED, (distance, -1), self._record(state, hops), [None])
        unmet = (search.problem.goal_bits & ~bits).bit_count()
        seen = self._seen_at.get((unmet, distance), 0)
        self._seen_at[unmet, distance] = seen | bits
        operators, wanted = self._relaxed.operators_in(applicable), search.problem.goal_bits
        search.work += len(operators)
        for step in steps:
            wanted |= step.needs
        suggested = [step for step in dict.fromkeys(steps) if not step.needs & ~bits]
        suggested += [step for step in operators if step.may_set & wanted & ~bits]
        self._push(_SUGGESTED, (distance, 0), state, suggested)
        self._push(_ALL, (distance,), state, operators)
        if bits & ~seen:
            self._push(_NOVEL, (unmet, distance), state, suggested + operators)

    def _follow(self, state: State, steps: list[Operator]) -> list[Hop]:
        """Takes whichever applies, and would not undo what another of them needs, if there is one."""
        search, left, hops = self._search, list(steps), list[Hop]()
        while not search.is_spent():
            search.work += 2 + len(left) // 8
            if not (ready := [step for step in left if not step.needs & ~state[0]][:8]):
                break
            search.work += len(ready)
            harmless = (a for a in ready if not any(b.needs & ~(a.keeps | a.sets) for b in ready if b is not a))
            left.remove(step := next(harmless, ready[0]))
            if step.may_set & ~state[0] and (hop := search.step(state, step)):
                hops.append(hop)
                state = hop.state
        return hops

    def _push(self, queue: int, priority: tuple[float, ...], state: State, steps: list[Operator] | list[None]) -> None:
        self._pushed += 1
        heappush(self._queues[queue], (priority, self._pushed, state, iter(steps)))

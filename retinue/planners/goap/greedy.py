"""Greedy best-first search, for a plan of any cost.

A state is estimated only when its turn comes. Three queues take turns: the preferred operators, which the estimate's
own plan suggests; all steps; and the steps from states that show something new. Each estimate's plan is also followed
as far as it works, which often leads most of the way. No step is dropped, so running out of states is a proof.
"""

import math
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import islice
from typing import TypeAlias

from retinue.model.values import total
from retinue.planners.goap.crafting import Batch, Bill, CraftingHeuristic, Recipe
from retinue.planners.goap.heuristics import Landmarks, RelaxedPlans, work_to_set_up
from retinue.planners.goap.search import Outcome, Status, Tree
from retinue.planners.goap.states import StateSpace, Transition
from retinue.planners.goap.task import Operator, State

_Entry: TypeAlias = tuple[tuple[float, ...], int, State, Iterator[Operator | None]]
"""After its priority: a state, and the steps from it that are still to try. None stands for the state itself."""
_PREFERRED, _ALL, _NOVEL = range(3)
_BOOST = 100
"""The extra turns that preferred operators get when the search has come closer."""
_COMPARED = 8
_NO_BILL = 1e12
_ERRANDS_DEEP = 3


def solved_by(steps: list[Transition]) -> Outcome:
    return Outcome(Status.SOLVED, tuple([step.operator for step in steps]), cost_of(steps))


def cost_of(steps: list[Transition]) -> float:
    return total([step.cost for step in steps])


class Greedy:
    def __init__(self, space: StateSpace, heuristic: CraftingHeuristic | None) -> None:
        """With the crafting heuristic, the estimate is the cost of a bill of materials."""
        self._space, self._heuristic = space, heuristic
        self._tree: Tree = {space.start: (0, None, None)}
        self._last_steps: dict[State, Transition] = {}
        self.plan: list[Transition] = []
        self._expanded: set[State] = set()
        self._queues: list[list[_Entry]] = [[], [], []]
        self._turns, self._pushed, self._closest = [0, 0, 0], 0, math.inf
        self._seen_at: dict[object, int] = {}
        self._push(_ALL, (0,), space.start, [None])

    def run(self) -> Outcome:
        space, atoms = self._space, len(self._space.task.atoms)
        if (setting_up := work_to_set_up(len(space.operators), atoms)) > space.budget.work_left:
            return Outcome(Status.OUT_OF_BUDGET)
        space.budget.work += setting_up
        self._relaxed = RelaxedPlans(space.operators, space.task.goal_bits, atoms)
        while not space.budget.is_spent():
            if not any(self._queues):
                return Outcome(Status.UNSOLVABLE, explored=self._tree)
            state = self._next()
            if state is None or state in self._expanded:
                continue
            if space.is_goal(state):
                while (parent := self._tree[state][1]) is not None:
                    self.plan.append(self._last_steps[state])
                    state = parent
                self.plan.reverse()
                return solved_by(self.plan)
            self._expand(state)
        return Outcome(Status.OUT_OF_BUDGET)

    def _next(self) -> State | None:
        which = min([number for number, queue in enumerate(self._queues) if queue], key=self._turns.__getitem__)
        _, _, state, operators = self._queues[which][0]
        self._space.budget.work += 3
        for operator in operators:
            step = operator and self._space.step(state, operator)
            if operator is None or (step and step.state not in self._expanded):
                self._turns[which] += 1
                return self._record(state, [step]) if step else state
            if self._space.budget.is_spent():
                return None
        heappop(self._queues[which])
        return None

    def _record(self, state: State, steps: list[Transition]) -> State:
        for step in steps:
            spent, after = self._tree[state][0] + step.cost, step.state
            if after not in self._tree or spent < self._tree[after][0]:
                self._tree[after], self._last_steps[after] = (spent, state, step.operator), step
            state = after
        return state

    def _expand(self, state: State) -> None:
        space, bits = self._space, state[0]
        self._expanded.add(state)
        space.budget.count()
        relaxed, applicable = self._relaxed.plan(bits, space.budget.work_left)
        space.budget.work += 15 + self._relaxed.work
        at_least, work = space.derived(Landmarks).still_to_pay(state) if relaxed is not None and state[1] else (0, 0)
        space.budget.work += work
        if relaxed is None or at_least == math.inf:
            return
        distance: float = len(relaxed)
        if self._heuristic:
            bill = self._heuristic.bill(state, space.task.goal_bits, afresh=True)
            distance = bill.cost if bill.is_whole else _NO_BILL + distance + at_least
            relaxed = [batch.recipe.operator for batch in bill.batches] or relaxed
            steps = Lookahead(self._heuristic, state).follow(bill)
        else:
            steps = self._follow(state, relaxed)
        if distance < self._closest:
            self._closest = distance
            self._turns[_PREFERRED] -= _BOOST
        if len(steps) > 1:
            self._push(_PREFERRED, (distance, -1), self._record(state, steps), [None])
        unmet = (space.task.goal_bits & ~bits).bit_count()
        seen = self._seen_at.get((unmet, distance), 0)
        self._seen_at[unmet, distance] = seen | bits
        others, wanted = self._relaxed.operators_in(applicable), space.task.goal_bits
        space.budget.work += len(others)
        for operator in relaxed:
            wanted |= operator.needs
        preferred = [operator for operator in dict.fromkeys(relaxed) if not operator.needs & ~bits]
        preferred += [operator for operator in others if operator.may_set & wanted & ~bits]
        self._push(_PREFERRED, (distance, 0), state, preferred)
        self._push(_ALL, (distance,), state, others)
        if bits & ~seen:
            self._push(_NOVEL, (unmet, distance), state, preferred + others)

    def _follow(self, state: State, relaxed: list[Operator]) -> list[Transition]:
        """Takes whichever applies, and would not undo what another of them needs, if there is one."""
        space, left, steps = self._space, list(relaxed), list[Transition]()
        while not space.budget.is_spent():
            absent = ~state[0]
            if not (ready := list(islice((operator for operator in left if not operator.needs & absent), _COMPARED))):
                break
            space.budget.work += 2 + len(ready) + (left.index(ready[-1]) if len(ready) == _COMPARED else len(left)) / 8
            harmless = (a for a in ready if not any(b.needs & ~(a.keeps | a.sets) for b in ready if b is not a))
            left.remove(operator := next(harmless, ready[0]))
            if operator.may_set & ~state[0] and (step := space.step(state, operator)):
                steps.append(step)
                state = step.state
        return steps

    def _push(
        self, queue: int, priority: tuple[float, ...], state: State, operators: list[Operator] | list[None]
    ) -> None:
        self._pushed += 1
        heappush(self._queues[queue], (priority, self._pushed, state, iter(operators)))


class Lookahead:
    """Turns a bill into steps that really apply.

    It does all that it can where it stands, and only then goes to where the next batch can be done.
    `turns` says, for each time that it has to go, how many of the possible places to pass over.
    """

    def __init__(self, heuristic: CraftingHeuristic, state: State, turns: tuple[int, ...] = ()) -> None:
        self._heuristic, self._space, self._turns = heuristic, heuristic.space, turns
        self.state = state
        self.steps: list[Transition] = []
        self.forks: list[int] = []
        """How many places there were to choose from, each time."""

    def follow(self, bill: Bill) -> list[Transition]:
        """As far as it can be followed."""
        batches, goal = [batch for batch in bill.batches if not batch.is_errand], self._space.task.goal_bits
        leader = None
        while batches and goal & ~self.state[0]:
            done = len(self.steps)
            batches, ready = self._sweep(batches, leader)
            if not batches:
                break
            if leader and len(self.steps) == done:
                return self.steps
            turn = self._turns[len(self.forks)] if len(self.forks) < len(self._turns) else 0
            self.forks.append(len(ready))
            leader = ready[turn % len(ready)]
            if not self._see_to(leader.operator.needs, _ERRANDS_DEEP):
                return self.steps
        if bill.is_whole:
            self._see_to(goal, _ERRANDS_DEEP)
        return self.steps

    def _sweep(self, batches: list[Batch], leader: Recipe | None) -> tuple[list[Batch], list[Recipe]]:
        """Gives the batches that are left, and a recipe for each place where some of them could be done now."""
        ahead = self._heuristic.amounts(self.state)
        now, flags = list(ahead), self._heuristic.recipes.flags
        spare: dict[int, float] = {}  # what can be taken now without leaving an earlier batch short
        left: list[Batch] = []
        ready: dict[object, Recipe] = {}
        self._space.budget.work += 4 * len(batches)
        for recipe, times, _ in batches:
            operator, done = recipe.operator, 0
            most = 0 if left and (recipe.assigns or recipe.tops_up) else times
            for good, amount in recipe.adds.items():
                if amount < 0 and good in spare:
                    most = min(most, int(spare[good] / -amount))
            while done < most and self._take(recipe, is_free_to_walk=recipe is leader):
                done += 1
            for good, amount in recipe.adds.items():
                now[good] += amount * done
                ahead[good] += amount * done
                if good in spare:
                    spare[good] += amount * done
            if rest := times - done:
                if not left or (done < most and all(now[good] >= level for good, level in recipe.needs.levels)):
                    ready.setdefault(operator.needs & flags if operator.cost is not None else operator, recipe)
                left.append(Batch(recipe, rest, False))
                for good, level in recipe.needs.levels:
                    margin = ahead[good] - level + min(recipe.adds.get(good, 0), 0) * (rest - 1)
                    spare[good] = min(spare.get(good, math.inf), margin)
                for good, amount in recipe.adds.items():
                    ahead[good] += amount * rest
            for good, value in recipe.assigns.items():
                ahead[good] = value
                now[good] = value if done else now[good]
        return left, list(ready.values())

    def _take(self, recipe: Recipe, is_free_to_walk: bool = True) -> bool:
        """A step that costs more than its least is taken to involve a walk."""
        operator = recipe.operator
        if operator.needs & ~self.state[0] or self._space.budget.is_spent():
            return False
        step = self._space.step(self.state, operator)
        if step is None or (step.cost > operator.least and not is_free_to_walk):
            return False
        self._space.budget.count()
        self.steps.append(step)
        self.state = step.state
        return True

    def _see_to(self, atoms: int, depth: int) -> bool:
        for _ in range(depth):
            if not atoms & ~self.state[0] or self._space.budget.is_spent():
                break
            for recipe, times, _ in self._heuristic.bill(self.state, atoms).batches:
                if not all(self._see_to(recipe.operator.needs, depth - 1) and self._take(recipe) for _ in range(times)):
                    return False
        return not atoms & ~self.state[0]

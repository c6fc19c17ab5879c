"""A* for problems with targets. It looks at little, and puts the rest off until that has failed.

At a width of n, it tries the best n things for a target. Of the states that differ only in where the plan has got to
it expands n, and of those that differ only in which things were used, n / 4. It gathers no more than the plan can
use. Nothing that is put off is dropped, so a search that runs out of states is still a proof.
"""

import math
from collections import Counter
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any, TypeAlias

from retinue.model.conditions import Condition, first_unmet
from retinue.model.effects import merged
from retinue.model.steps import Step
from retinue.model.view import View
from retinue.planners.goap.beam import GROWTH, PATIENCE, WIDTH
from retinue.planners.goap.candidates import Candidates
from retinue.planners.goap.demand import Demand, Stock, stocks_of
from retinue.planners.goap.grounding import Ground
from retinue.planners.goap.heuristic import Landmarks
from retinue.planners.goap.problem import Operator, Problem, Source
from retinue.planners.goap.schemas import Args
from retinue.planners.goap.search import COARSE, Ending, Hop, Search
from retinue.planners.goap.states import State
from retinue.planners.goap.survey import Survey
from retinue.planners.goap.travel import Travel, TravelLandmarks

_ROWS_PER_EXPANSION = 16
_WORK_PER_TRY = 10
"""Of a state or a candidate, with its share of the search of a table."""
_SHARE_FOR_ROAMING = 40
"""A radius that moves with the plan lets it hop from thing to thing across the map, so hopelessness cannot be proved.
Such a search stops once it has got no closer for this share of its budget."""


@dataclass(slots=True)
class _Node:
    state: State
    spent: float
    edits: int
    """A sum that tells how often each operator has changed a table, and not which things."""
    progress: Args = ()
    """What it has in common with the states that differ only in where the plan has got to."""
    place: Args = ()
    """And with those that differ only in which things were used."""
    is_estimated: bool = False
    work_to_come: float = 0
    to_come: float = 0
    """With the walking."""


_Entry: TypeAlias = tuple[float, float, int, _Node, Operator | None, Args | None, float]
"""After its priority: a node to expand; or with an operator, to offer it; or with arguments and a cost, to take it."""


class WideningSearch(Search):
    def __init__(self, problem: Problem, kept: dict[object, Any], snapshot: View, budget: int = 0) -> None:
        super().__init__(problem, kept, snapshot, budget)
        self.check_view = self.view.apart()
        self.candidates = Candidates(self.view.apart())
        self.survey = Survey(problem, self.start[0], self.view.apart())
        self.within_reach, self.operators = self.survey.within_reach, self.survey.live
        self.demand: Demand | None = None
        self.roaming = [
            s for op in self.operators for s in op.sources if s.target.radius and not self.survey.pool(s)[5]
        ]
        """The targets whose radius moves with the plan."""
        self.width = WIDTH
        self.considered: dict[Operator, dict[Args, None]] = {operator: {} for operator in problem.lifted}
        self.refused = False
        """Whether a thing has failed a check, or had no way to it."""
        self.closest, self._fewest_steps, self._last_progress = self.start, math.inf, 0
        self._tried = self._pushed = self._last_closer = 0
        self._weight = 1.0
        self._frontier: list[_Entry] = []
        self._put_off: list[_Entry] = []
        self._expanded: Counter[object] = Counter()
        self._bound: dict[tuple[Operator, Args], Operator] = {}

    def run(self, weight: float = 1) -> Ending:
        self._weight = weight
        ending = self._search() if self._pushed or self._is_hopeful() else Ending.EXHAUSTED
        return Ending.NARROW if ending is not Ending.SPENT and self.strays() else ending

    def step(self, state: State, operator: Operator) -> Hop | None:
        """One that has targets is given the cheapest of its best few things."""
        lifted, values = operator.lifted or operator, state[1]
        if not lifted.sources:
            return super().step(state, operator)
        priced = self._priced(lifted, values, WIDTH)[0]
        if operator.lifted:
            priced = [option for option in priced if option[0] == operator.ground.step.args]
        if not priced:
            return None
        args, cost = min(priced, key=lambda option: option[1])
        operator = self._bound.get((lifted, args)) or self._bind(lifted, args)
        return Hop(operator, cost, self._after(state, operator))

    def count_expansion(self) -> None:
        self._tried += 1

    def has_many_options(self) -> bool:
        return False

    def _landmarks(self) -> Landmarks:
        return self._marks

    def _is_hopeful(self) -> bool:
        if self.problem.goal_bits & ~self.within_reach:
            return False
        self._stocks: list[Stock] = self.kept("stocks", lambda: stocks_of(self.problem))
        self.demand = Demand(self.survey, self._stocks, self.start)
        if self.demand.shortage:
            return False
        live = tuple(self.operators)
        self._marks = marks = self.kept(live, lambda: Landmarks(self.problem, self.operators))
        travel_marks = self.kept(marks, lambda: TravelLandmarks(self.problem, marks))
        self._travel = Travel(travel_marks, self.candidates, self.view.apart(), WIDTH)
        return True

    def _search(self) -> Ending:
        frontier, best, goal, reads_checked = self._frontier, self.best, self.problem.goal_bits, 0
        if not self._pushed:
            self._push(0, 0, self._node(self.start, 0, 0))
        while frontier or self._widen():
            priority, to_come, number, node, operator, args, cost = heappop(frontier)
            if operator is not None and args is not None:
                if (child := self._take(node, operator, args, cost)) is None:
                    continue
                node, operator = child, None
            elif node.spent > best[node.state][0]:
                continue
            if operator is None and node.state[0] & goal == goal and self._passes_goal_checks(node.state):
                self.settle_for(self.path_to(node.state), node.spent)
                return Ending.FOUND
            if self.is_spent() or self._is_roaming_in_vain():
                heappush(frontier, (priority, to_come, number, node, operator, None, 0))
                return Ending.SPENT
            if operator is not None:
                self._offer(node, operator, self.width)
            elif self._is_crowded(node):
                self._put_off.append(self._entry(node.spent, to_come, node))
            elif node.is_estimated or self._estimate(node):
                entry = self._entry(node.spent, node.to_come, node)
                if entry[0] > priority and frontier and entry > frontier[0]:
                    heappush(frontier, entry)
                else:
                    self._expand(node)
            if len(self.callable_view.seen) > reads_checked:
                if self.strays(reads_checked):
                    return Ending.NARROW
                reads_checked = len(self.callable_view.seen)
            if self.expansions - self._last_progress > PATIENCE * self.width:
                self._widen()
        return Ending.EXHAUSTED

    def is_spent(self) -> bool:
        expansions = self._tried + self.effort.distances + self.effort.rows // _ROWS_PER_EXPANSION
        self.work += _WORK_PER_TRY * (expansions - self.expansions)
        self.expansions = expansions
        return super().is_spent()

    def _is_roaming_in_vain(self) -> bool:
        patience = max(self.budget // _SHARE_FOR_ROAMING, PATIENCE)
        self.has_given_up = bool(self.roaming) and self.expansions - self._last_closer > patience
        return self.has_given_up

    def _widen(self) -> bool:
        self._last_progress = self.expansions
        if self._put_off:
            self.width *= GROWTH
        while self._put_off:
            heappush(self._frontier, self._put_off.pop())
        return bool(self._frontier)

    def _entry(
        self,
        spent: float,
        to_come: float,
        node: _Node,
        operator: Operator | None = None,
        args: Args | None = None,
        cost: float = 0,
    ) -> _Entry:
        self._pushed += 1
        return (spent + self._weight * to_come + COARSE) - COARSE, to_come, self._pushed, node, operator, args, cost

    def _push(self, spent: float, to_come: float, node: _Node) -> None:
        heappush(self._frontier, self._entry(spent, to_come, node))

    def _estimate(self, node: _Node) -> bool:
        """False at a dead end."""
        bits, values = node.state
        work, open_landmarks = self._marks.estimate(bits)
        uses = {}
        for counter in self._marks.counters:
            if counter.bit & open_landmarks:
                uses[counter.bit] = further = counter.further_uses(values)
                work += further if further == math.inf else counter.share * further
        if (steps := open_landmarks.bit_count() + sum(uses.values())) < self._fewest_steps:
            self.closest, self._fewest_steps, self._last_progress = node.state, steps, self.expansions
            self._last_closer = self.expansions
        node.is_estimated, node.work_to_come = True, work
        node.to_come = work + self._travel.still_to_walk(open_landmarks, uses, values)
        return node.to_come != math.inf

    def _node(self, state: State, spent: float, edits: int) -> _Node:
        (bits, values), problem = state, self.problem
        progress = (bits, edits, *[values[slot] for slot in problem.progress_slots])
        return _Node(state, spent, edits, progress, (progress, *[values[slot] for slot in problem.place_slots]))

    def _is_crowded(self, node: _Node) -> bool:
        expanded = self._expanded
        return expanded.get(node.progress, 0) >= self.width or expanded.get(node.place, 0) >= self.width // WIDTH

    def _expand(self, node: _Node) -> None:
        self._tried += 1
        self._expanded[node.progress] += 1
        self._expanded[node.place] += 1
        bits, values = node.state
        for operator in self.operators:
            if operator.needs & ~bits:
                continue
            if not operator.sources:
                self._offer_ground(node, operator)
            elif self.width == WIDTH and self._is_surplus(operator, bits, values):
                self._put_off.append(self._entry(node.spent, node.to_come, node, operator))
            else:
                self._offer(node, operator, self.width)

    def _is_surplus(self, operator: Operator, bits: int, values: Args) -> bool:
        if operator.may_set & ~bits or operator.is_indirect:
            return False
        enough = self.demand.enough if self.demand else {}
        return all((values[slot] or 0) >= enough[slot] for slot, _ in operator.writes if slot in enough)

    def _offer_ground(self, node: _Node, operator: Operator) -> None:
        bits = node.state[0]
        if operator.writes or bits & operator.keeps | operator.sets != bits:
            self._tried += 1
            if (cost := operator.cost) is None or operator.checks:
                cost = self._price(operator, node.state)
            if cost is not None:
                self._queue(node, operator, (), cost)

    def _offer(self, node: _Node, operator: Operator, width: int) -> None:
        priced, more = self._priced(operator, node.state[1], width)
        for args, cost in priced:
            self._queue(node, operator, args, cost)
        if more:
            self._put_off.append(self._entry(node.spent, node.to_come, node, operator))

    def _priced(self, operator: Operator, values: Args, width: int) -> tuple[list[tuple[Args, float]], bool]:
        """Those of its best arguments that will do, with their costs, and whether there may be more."""
        schema, priced = operator.sources[0].schema, []
        self.callable_view.slot_values = values
        if operator.checks and first_unmet(operator.checks, self.callable_view) is not None:
            return [], False
        options, more = self.options(operator, values, width)
        considered, avoid = self.considered[operator], self.problem.avoid
        self.term_view.slot_values = values
        for args in options:
            self._tried += 1
            if self._tried > self.budget:
                more = True
                break
            if avoid and (schema.action.name, args) in avoid:
                continue
            considered[args] = None
            cost = math.inf if operator.tests and self.unmet(operator, args, values) is not None else operator.cost
            if cost is None:
                cost = schema.cost_in(self.term_view, args)
            if cost == math.inf:
                self.refused = True
            else:
                priced.append((args, cost))
        if more and not priced and width == WIDTH:  # before another, dearer, kind of plan is taken for the best
            return self._priced(operator, values, width * GROWTH)
        return priced, more

    def options(self, operator: Operator, values: Args, width: int) -> tuple[list[Args], bool]:
        """Its best arguments in a state, and whether there may be more."""
        options, any_more = [operator.ground.step.args], False
        for source in operator.sources:
            at, partial, options = source.target.at, options, []
            for args in partial:
                things, more = self.candidates.best(source, args[:at], values, width)
                options += [(*args[:at], thing, *args[at + 1 :]) for thing in things]
                any_more |= more
                if len(options) > self.budget or (len(partial) > 1 and self.is_spent()):
                    any_more = True
                    break
        return options, any_more

    def out_of_reach(self) -> list[Source]:
        """The roaming targets that have nothing in their radius at the start."""
        independent = [source for source in self.roaming if not source.target.is_dependent]
        return [source for source in independent if not self.candidates.best(source, (), self.start[1], 1)[0]]

    def considered_for(self, source: Source) -> list[Args]:
        return [args for operator, options in self.considered.items() if source in operator.sources for args in options]

    def unmet(self, operator: Operator, args: Args, values: Args) -> Condition | None:
        """The first condition on its targets that fails."""
        binding = operator.sources[0].schema.bind(args)
        for test, calls_code in operator.tests:
            facts = self.callable_view if calls_code else self.check_view
            facts.slot_values = values
            if not (condition := test.bind(binding)).holds(facts):
                return condition
        return None

    def _queue(self, node: _Node, operator: Operator, args: Args, cost: float) -> None:
        """The step's outcome is worked out only if its turn comes, so until then it has its parent's estimate."""
        to_come = max(node.to_come - cost, node.work_to_come - operator.least, 0)
        heappush(self._frontier, self._entry(node.spent + cost, to_come, node, operator, args, cost))

    def _take(self, node: _Node, operator: Operator, args: Args, cost: float) -> _Node | None:
        edits = node.edits + operator.edit_mark
        if operator.sources:
            operator = self._bound.get((operator, args)) or self._bind(operator, args)
        after = self._after(node.state, operator)
        spent = node.spent + cost
        if (known := self.best.get(after)) is not None and known[0] <= spent:
            return None
        self.best[after] = (spent, node.state, operator)
        return self._node(after, spent, edits)

    def _bind(self, lifted: Operator, args: Args) -> Operator:
        ground, binding = lifted.ground, lifted.sources[0].schema.bind(args)
        writes = [(slot, effect.bind(binding) if is_open else effect) for slot, effect, is_open in lifted.open_writes]
        if lifted.may_collide:
            slots = {(effect.fact, effect.key): slot for slot, effect in writes}
            writes = [(slots[effect.fact, effect.key], effect) for effect in merged(effect for _, effect in writes)]
        ground = Ground(ground.action, Step(ground.step.name, args), ground.rules, ground.order, ground.schema)
        operator = Operator(
            ground, lifted.needs, (), None, lifted.sets, lifted.keeps, 0, tuple(writes), lifted.rechecks
        )
        operator.lifted = lifted
        self._bound[lifted, args] = operator
        return operator

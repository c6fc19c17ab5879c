"""Counting things before the search, which proves the common hopeless cases however large the world is."""

from retinue.model.binding import has_param
from retinue.model.formulas import Formula, evaluate
from retinue.model.values import Ref
from retinue.planners.goap.heuristic import each_bit, reachable
from retinue.planners.goap.problem import Operator, Problem, Source
from retinue.planners.goap.states import StateFacts
from retinue.planners.goap.variables import calls_code, coarse, refs_of_formula


class Survey:
    """An operator is live if its preconditions are within reach, and there is a thing for each of its targets."""

    def __init__(self, problem: Problem, bits: int, facts: StateFacts) -> None:
        self.problem, self.facts = problem, facts
        self.changing: frozenset[Ref] = frozenset()
        """What the live operators write."""
        self._counts: dict[Formula, tuple[int, int]] = {}
        self.reads: dict[Formula, dict[Ref, None]] = {}
        """What each count rested on."""
        while True:
            self.empty = {s: None for op in problem.lifted for s in op.sources if not self.count(s, 1)}
            able = [op for op in problem.operators if not any(source in self.empty for source in op.sources)]
            self.within_reach, self.live = reachable(able if self.empty else problem.operators, bits)
            changing = frozenset[Ref]().union(*[operator.changes for operator in self.live])
            if changing == self.changing:
                break
            self.changing = changing
            if not self.empty:  # pools only grow
                break

    def pool(self, source: Source, changing: frozenset[Ref] | None = None) -> Formula:
        """A count of all the things that the target could ever be. It leaves out whatever a plan can change."""
        changing = self.changing if changing is None else changing
        if (search := source.pools.get(changing)) is None:
            search = source.pools[changing] = _pool(self.problem, source, changing)
        return search

    def count(self, source: Source, limit: int) -> int:
        """Up to `limit`."""
        pool = self.pool(source)
        count, asked = self._counts.get(pool, (0, 0))
        if count == asked < limit:
            facts = self.facts.apart()
            count = evaluate((*pool[:7], limit, pool[8]), facts)
            self._counts[pool], self.reads[pool] = (count, limit), facts.seen
        return min(count, limit)

    def lacking(self) -> list[Source]:
        """The empty targets that keep the goal out of reach."""
        problem, lacking = self.problem, []
        queue = list(each_bit(queued := problem.goal_bits & ~self.within_reach))
        for bit in queue:
            for operator in map(problem.operator_of.__getitem__, problem.atom_by_bit[bit].achievers):
                lacking += [source for source in operator.sources if source in self.empty]
                queue += each_bit(fresh := operator.needs & ~self.within_reach & ~queued)
                queued |= fresh
        if any(self.pool(source) != self.pool(source, problem.changes) for source in lacking):
            return list(self.empty)  # another action could make such a thing, if it had its own
        return list(dict.fromkeys(lacking))

    def first_empty(self, operator: Operator) -> Source | None:
        return next((source for source in operator.sources if source in self.empty), None)


def _pool(problem: Problem, source: Source, changing: frozenset[Ref]) -> Formula:
    target, tables = source.target, problem.tables

    def is_steady(part: Formula) -> bool:
        is_unforeseen = has_param(part) or (bool(problem.watched) and calls_code(part, tables))
        return not is_unforeseen and not changing & coarse(refs_of_formula(part, tables), tables)

    origin, radius, need = target.origin, target.radius, target.need
    stays = (target.table, target.position) not in changing and not (target.rules.distance and problem.watched)
    if not (radius and stays and is_steady(origin) and is_steady(radius)):
        radius = None
        walked = origin and origin[0] == "fact" and not origin[2] and problem.walks(origin[1], target.table) is not None
        if not (origin and target.rules.distance and stays and (walked or is_steady(origin))):
            origin = None  # otherwise it stays, to leave out what cannot be reached
    if need and (field := (target.table, f".{need[0]}")) in changing and problem.may_raise(field):
        need = None
    return ("find", target.table, "count", tuple(filter(is_steady, target.where)), origin, radius, None, None, need)

"""PDDL's meaning according to plado, which shares no code with Retinue."""

from plado.parser import parse_and_normalize
from plado.semantics.applicable_actions_generator import ApplicableActionsGenerator
from plado.semantics.goal_checker import GoalChecker
from plado.semantics.successor_generator import SuccessorGenerator
from plado.semantics.task import Task


class Referee:
    def __init__(self, domain, problem):
        self.task = task = Task(*parse_and_normalize(str(domain), str(problem), skip_checks=True))
        self.moves, self.successors = ApplicableActionsGenerator(task), SuccessorGenerator(task)
        self.is_goal = GoalChecker(task)

    def accepts(self, calls):
        state = self.task.initial_state
        for call in calls:
            moves = {self.task.dump_action(*move).strip("() "): move for move in self.moves(state)}
            if (move := moves.get(" ".join(call))) is None:
                return False
            [(state, _)] = self.successors(state, move)
        return self.is_goal(state)

    def shortest(self, most_states):
        """The length of a plan, None if there is none, or "unknown"."""
        layer, seen, length = [self.task.initial_state], set(), 0
        while layer and len(seen) < most_states:
            if any(map(self.is_goal, layer)):
                return length
            after = [
                after for state in layer for move in self.moves(state) for after, _ in self.successors(state, move)
            ]
            fresh = {tuple(map(frozenset, state.atoms)): state for state in after}
            layer, length = [state for key, state in fresh.items() if key not in seen], length + 1
            seen.update(fresh)
        return "unknown" if layer else None

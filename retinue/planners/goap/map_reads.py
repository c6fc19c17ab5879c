"""What an answer rests on that grounding had settled before the search could look at it."""

from collections.abc import Iterable

from retinue.model.actions import Action
from retinue.model.binding import bound
from retinue.model.formulas import refs_in
from retinue.model.reads import Read, reads_by_value
from retinue.model.terms import Term
from retinue.model.values import split_ref
from retinue.model.view import view_of
from retinue.planners.goap.grounding import Reach
from retinue.planners.goap.variables import refs_of_condition
from retinue.planners.protocol import Query
from retinue.planners.results import Plan, Result


def reads_of_map(reach: Reach, result: Result, actions: Iterable[Action], query: Query) -> list[Read]:
    """For a plan, the fixed keys that its steps use. Any change to what was joined might end a failure."""
    facts, folder = view_of(query.facts), reach.folder
    if not isinstance(result, Plan):
        return reads_by_value(folder.facts.untracked, facts, query.declared)
    refs, by_name = [], {action.name: action for action in actions}
    for step in result.steps:
        rules, cost = (action := by_name[step.name]).rules(step.args), action.cost
        refs += [ref for need in rules.requires for ref in refs_of_condition(need, {})]
        refs += [ref for effect in rules.effects for ref in effect.reads]
        if isinstance(cost, Term):
            refs += refs_in(
                bound(cost._formula, {p.name: arg for p, arg in zip(action.params, step.args, strict=True)})
            )
    return reads_by_value(
        [ref for ref in dict.fromkeys(refs) if split_ref(ref)[0] in folder.fixed], facts, query.declared
    )

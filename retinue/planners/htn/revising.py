"""A step as it would be on other facts than those for which it was planned."""

from msgspec.structs import replace

from retinue.model.expr import Compare
from retinue.model.refs import fact_of
from retinue.model.steps import Step
from retinue.model.tables.table_view import TableView
from retinue.model.view import View
from retinue.planners.htn.derivation import Replay, written_by_methods
from retinue.planners.htn.history import with_values_at
from retinue.planners.htn.operators import bring_about, perform, thawed_at
from retinue.planners.htn.planning import Setting

_TRIALS = 8
"""An operator that picks at random looks pure through so many trials once in 4 ** 8 times at worst."""


def revised(step: Step, facts: View, setting: Setting, is_pure: bool) -> Step | None:
    """The operator judges whether it still applies. One that picks at random keeps the pick that it made."""
    fresh = _run_again(step, facts, setting)
    if is_pure or fresh is None or fresh.effects == step.effects:
        return fresh
    read = {
        need.ref: need.value
        for need in step.requires
        if isinstance(need, Compare) and type(facts.untracked[fact_of(need.ref)]) is not TableView
    }
    now, then = facts.apart(), facts.over(with_values_at(facts.untracked, read))
    trials = [(now, fresh), (then, step)] if len(read) == len(step.requires) else [(now, fresh)]
    for values, expected in trials * _TRIALS:
        if (again := _run_again(step, values, setting)) is None or again.effects != expected.effects:
            return replace(fresh, effects=step.effects)
    return fresh


def _run_again(step: Step, facts: View, setting: Setting) -> Step | None:
    space, operator = setting.open_on(facts, True), setting.domain.operators[step.name]
    prepared = None
    if set_up := written_by_methods(step):
        bring_about({place: thawed_at(place, value, setting.shapes) for place, value in set_up.items()}, space)
        prepared = space.written(0)
        space.log.clear()
    run = perform(operator, args := setting.own_types.revive(step.args), space, prepared)
    for ref in space.refs_read(facts.untracked):
        facts.read(ref)
    if space.tables:
        space.tables.reads_in(facts)  # so that they count as read
    return None if run is None else Replay(space, setting.owned).step((step.name, *args), operator, run)

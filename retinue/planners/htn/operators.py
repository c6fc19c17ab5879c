"""Running an operator: under the rules of its `Action`, and with a record of what it did."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.actions import Action
from retinue.model.effects import Effect, resolved
from retinue.model.expr import Compare, Condition, Search
from retinue.model.refs import Part, Ref, ThingPart, fact_of, keys_of, value_at
from retinue.model.values import Value
from retinue.planners.htn.language import Function
from retinue.planners.htn.predicted_tables import PredictedTables
from retinue.planners.htn.state_facts import stored
from retinue.planners.htn.tables import Slot, clone
from retinue.planners.htn.thawing import thaw_entry
from retinue.planners.htn.workspace import Workspace, workspace_of

Outcome: TypeAlias = dict[Ref, Any]
"""The new value at each ref."""
_MOST_THINGS = 16
"""A step's preconditions hold so many reads of tables, and a search's answer so many ids."""


class Ruled:
    """It needs all that its action needs, and has its effects, which overrule its own."""

    def __init__(self, action: Action, operator: Function, shapes: Mapping[str, Any]) -> None:
        self.__name__, self.action, self.operator, self._shapes = action.name, action, operator, shapes

    def __call__(self, state: Any, *args: Any) -> Any:
        space = workspace_of(state)
        if (outcome := self.outcome(space, args)) is None or not space.apply(self.operator, args):
            return None
        bring_about(outcome, space)
        return state

    def unmet(self, space: Workspace, args: Any) -> Condition | None:
        return next((need for need in self.action.rules(stored(args)).requires if not space.facts.meets(need)), None)

    def outcome(self, space: Workspace, args: Any) -> Outcome | None:
        """What the action would make of the state, or None if it cannot start there."""
        rules = self.action.rules(stored(args))
        if not all(map(space.facts.meets, rules.requires)):
            return None
        return {change.ref: self._result(change, space) for change in resolved(rules.effects, space.facts)}

    def _result(self, change: Effect, space: Workspace) -> Any:
        if isinstance(change.ref, ThingPart) and change.op == "+=":
            # The old value matters only to whoever reads the new one, and that counts as a read of it.
            return (value_at(change.ref, space.tables) or 0) + change.value
        return thawed_at(change.ref, change.result(space.facts), self._shapes)


class Run(Struct):
    """What one call of an operator did."""

    prepared: dict[Slot, Any] | None
    """What methods have written since the step before."""
    reads: Collection[Slot]
    writes: dict[Slot, Any]
    answers: Iterable[Compare] = ()
    """What it was told of tables."""
    ruled: Collection[Ref] = ()
    """What its action writes. A step runs under those rules anyway, so it states only what the operator adds."""
    tables_before: PredictedTables | None = None
    tables_after: PredictedTables | None = None


def perform(operator: Function, args: Any, space: Workspace, prepared: dict[Slot, Any] | None) -> Run | None:
    """Apply an operator on a logged workspace whose log is empty. None if it declines."""
    if not space.logs_methods:
        space.set_logging(True)
    if type(operator) is Ruled or space.tables or space.mutables:
        run = _perform_with_care(operator, args, space, prepared)
    else:  # the commonest case, in fewer calls
        mark, run = len(space.trail), None
        if space.apply(operator, args):
            writes = space.written(mark)  # first, as a table that is written whole rests on all that was in it
            run = Run(prepared, tuple(space.log), writes)
    if not space.logs_methods:
        space.set_logging(False)
    return run


def _perform_with_care(operator: Function, args: Any, space: Workspace, prepared: Any) -> Run | None:
    log, tables, outcome = space.log, space.tables, None
    if type(operator) is Ruled:
        outcome, operator = operator.outcome(space, args), operator.operator
        if outcome is None:
            return None
    read_by_rules, asked_before, before = dict(log), tables and tables.asked, tables and tables.apart()
    log.clear()
    if tables:
        tables.asked = {}
    mark = len(space.trail)
    is_applied = space.apply(operator, args)
    answers = [_still_answers(tables, asked) for asked in list(tables.asked)[:_MOST_THINGS]] if tables else []
    if tables and asked_before:
        asked_before.update(tables.asked)
        tables.asked = asked_before
    if is_applied and outcome:
        bring_about(outcome, space)
    writes = space.written(mark) if is_applied else {}
    reads = [read for read in log if type(read) is not int]
    log.update(read_by_rules)
    return (
        Run(prepared, reads, writes, answers, outcome or (), before, tables and tables.apart()) if is_applied else None
    )


def _still_answers(tables: PredictedTables, ref: Part) -> Compare:
    answer = value_at(ref, tables)
    if isinstance(ref, Search) and not ref.counts and len(answer) > _MOST_THINGS:
        return Compare(replace(ref, counts=True), "==", len(answer))
    return Compare(ref, "==", answer)


def thawed_at(ref: Ref, value: Value, shapes: Mapping[str, Any]) -> Any:
    return thaw_entry(value, ref, shapes[fact]) if (fact := fact_of(ref)) in shapes else value


def bring_about(outcome: Outcome, space: Workspace) -> None:
    for ref, value in outcome.items():
        if isinstance(ref, ThingPart):
            space.edit(ref, value)
        else:
            table, (*outer, last) = space.variables, (fact_of(ref), *keys_of(ref))
            for part in outer:
                table = table.setdefault(part, {})
            table[last] = clone(value)
    space.take_in_new_dicts()

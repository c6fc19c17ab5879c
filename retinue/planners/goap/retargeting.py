"""Mending a plan whose thing or place another NPC has taken, with no search."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice

from retinue.model.binding import bound, params_in
from retinue.model.claims import thing_claimed
from retinue.model.conditions import Compare, first_unmet
from retinue.model.effects import Effect
from retinue.model.formulas import evaluate, walk
from retinue.model.operands import Operand
from retinue.model.params import Param, table_of
from retinue.model.reads import HAS, HOLDS, Read
from retinue.model.values import Value, total
from retinue.model.view import View, view_of
from retinue.planners.goap.beam import WIDTH
from retinue.planners.goap.schemas import Args, Schema, Target
from retinue.planners.goap.trail import Footing, Trail, named_in
from retinue.planners.goap.variables import USED, Tables
from retinue.planners.protocol import Query
from retinue.planners.results import Plan

MOST_PRICED = 256
"""Of a listed parameter's free options."""
_MOST_TRIED = 16
_DEARER = 1.25


class Retargeting:
    def __init__(self, footings: Mapping[str, Footing], tables: Tables, plan: Plan, query: Query) -> None:
        self._footings, self._tables, self._plan, self._query = footings, tables, plan, query
        self._now = view_of(query.facts).apart()
        self._schemas = [footings[step.name].schema for step in plan.steps]
        self._args = [step.args for step in plan.steps]
        self._trail = Trail(view_of(query.facts), query.declared, tables)
        self._lost: list[Value] = []
        self._named = named_in(query.goal).union(*[footings[step.name].named for step in plan.steps])

    def mended(self) -> Plan | None:
        trail, changed = self._trail, []
        before = iter([row.get("considered", 1) for row in self._plan.reasons])
        for number, schema in enumerate(self._schemas):
            considered = {target.at: next(before, 1) for target in schema.targets}
            for at in range(len(schema.args)):
                if self._is_lost(number, at):
                    if not (count := self._replace(number, at)):
                        return None
                    considered[at] = count
            args = self._args[number]
            rules = schema.action.rules(args)
            if not self._can_take(schema, args) or first_unmet(rules.requires, trail.facts) is not None:
                return None
            considered = {target.at: considered[target.at] for target in schema.targets}
            trail.take(self._footings[schema.action.name], args, rules, considered)
            changed += [number] * (args != self._plan.steps[number].args)
        cost = total(trail.costs)
        if cost == math.inf or not self._query.reached(trail.facts) or self._may_be_beaten(changed, cost):
            return None
        reads = [read.renewed(self._now) for read in self._plan.reads or () if self._is_kept(read)]
        return Plan(tuple(trail.steps), cost, tuple(dict.fromkeys(reads + trail.reads())), tuple(trail.reasons))

    def _sharing(self, number: int, at: int) -> list[tuple[int, int]]:
        """This argument, and the later ones that stand for the same thing or place."""
        param, value = self._schemas[number].action.params[at], self._args[number][at]
        return [(number, at)] + [
            (later, place)
            for later in range(number + 1, len(self._args))
            for place, other in enumerate(self._schemas[later].action.params)
            if self._args[later][place] == value and _range_alike(param, other)
        ]

    def _is_lost(self, number: int, at: int) -> bool:
        schema, args = self._schemas[number], self._args[number]
        param, binding = schema.action.params[at], schema.bind(args)
        if target := _target_at(schema, at):
            if not all(condition.bind(binding).holds(self._trail.facts) for condition in target.own):
                return True
        elif isinstance(param.among, Operand) and args[at] not in (self._now.plain(param.among) or ()):
            return True
        return next(self._free(self._sharing(number, at), (args[at],)), self) is self

    def _free(self, sharing: list[tuple[int, int]], options: Args) -> Iterator[Value]:
        """Those that every step could claim."""
        free = iter(options)
        for number, at in sharing:
            schema = self._schemas[number]
            for claim in schema.action.claims:
                if schema.action.params[at] in params_in(claim.key):
                    free = self._claimable(free, claim, schema.action.params[at], schema.bind(self._args[number]))
        return free

    def _claimable(self, options: Iterator[Value], claim: Compare, param: Param, binding: Value) -> Iterator[Value]:
        if claim.key is param and thing_claimed(claim) is None:
            is_taken = self._now.untracked[claim.fact].get
            return (option for option in options if not is_taken(option))
        return (option for option in options if claim.bind(binding | {param.name: option}).holds(self._now))

    def _replace(self, number: int, at: int) -> int:
        """By the cheapest free option with which the step can start. It gives how many it weighed, or 0 for none."""
        schema, args, sharing = self._schemas[number], self._args[number], self._sharing(number, at)
        facts, param = self._trail.facts.apart(), schema.action.params[at]
        varying = [pair for pair in sharing if not isinstance(self._schemas[pair[0]].action.cost, int | float)]
        if target := _target_at(schema, at):
            wanted = self._wanted_later(number, target)
            search = target.search(WIDTH + len(wanted))
            things = evaluate(bound(search, schema.bind(args)) if target.is_dependent else search, facts)
            options, most = tuple([thing for thing in things if thing not in wanted]), WIDTH
        else:
            options, most = param.options(facts), MOST_PRICED if varying else _MOST_TRIED
        free = list(islice(self._free(sharing, options), most))
        is_settled = not any(self._is_lost(number, later) for later in range(at + 1, len(args)))
        is_settled &= not any(other.is_dependent for other in schema.targets if other.at > at)
        if is_settled and varying:  # otherwise the step's other arguments are not known yet
            priced, place = varying[0]
            cost_in, given = self._schemas[priced].cost_in, self._args[priced]
            free.sort(key=lambda option: cost_in(facts, _with(given, place, option)))
        for option in free[:_MOST_TRIED]:
            trial = _with(args, at, option)
            if not is_settled or (self._can_take(schema, trial) and self._can_start(schema, trial, facts)):
                self._lost.append(args[at])
                for later, place in sharing:
                    self._args[later] = _with(self._args[later], place, option)
                return len(free)
        return 0

    def _wanted_later(self, number: int, target: Target) -> set[Value]:
        """The things that the rest of the plan uses up."""
        return {
            args[other.at]
            for schema, args in zip(self._schemas[number:], self._args[number:], strict=True)
            for other in schema.targets
            if other.table == target.table and (other.is_used_up or target.is_used_up)
        }

    def _can_take(self, schema: Schema, args: Args) -> bool:
        is_apart = all(test.bind(schema.bind(args)).holds(self._trail.facts) for test in schema.distinctness)
        return is_apart and (schema.action.name, args) not in self._query.avoid

    def _can_start(self, schema: Schema, args: Args, facts: View) -> bool:
        binding = schema.bind(args)
        return all(check.bind(binding).holds(facts) for check in schema.checks)

    def _may_be_beaten(self, changed: list[int], cost: float) -> bool:
        """Whether the changed steps have become much dearer, and another action might do their work for less."""
        costs = self._trail.costs
        now = total([costs[number] for number in changed])
        if now <= _DEARER * (now - (cost - self._plan.cost)):
            return False
        return any(
            _is_rival(footing.schema, self._schemas[number]) and footing.schema.least < costs[number]
            for number in changed
            if self._schemas[number].action not in self._query.tasks
            for footing in self._footings.values()
        )

    def _is_kept(self, read: Read) -> bool:
        """Not if it is about a place, an option or one of the plan's things: the trail reads those afresh."""
        if read.op == HAS or not read.fits(self._now):
            return False
        if read.key is None and read.op != HOLDS:
            return True
        keys = [p[2] for p in walk(read.operand) if p[0] == "fact"] if read.op == HOLDS else [read.key]
        if any((read.fact, key) in self._named for key in keys):
            return True
        if any(part in self._lost for key in keys if key is not None for part in (key, *_parts(key))):
            return False
        if read.fact in self._tables:
            return not any(_parts(key)[:1] == (arg,) for key in keys for args in self._args for arg in args)
        declared = self._query.declared.get(read.fact)
        return not (declared and declared.places and not read.version)


def _with(args: Args, at: int, value: Value) -> Args:
    return (*args[:at], value, *args[at + 1 :])


def _parts(key: Value) -> Args:
    return key if type(key) is tuple else ()


def _target_at(schema: Schema, at: int) -> Target | None:
    return next((target for target in schema.targets if target.at == at), None)


def _range_alike(one: Param, other: Param) -> bool:
    if one is other or table_of(one) or table_of(other):
        return one is other or table_of(one) == table_of(other)
    return repr(one.among) == repr(other.among)


def _is_rival(other: Schema, schema: Schema) -> bool:
    def purposes(of: Schema) -> list[Effect]:
        starts = [target.origin[1] for target in of.targets if target.origin and target.origin[0] == "fact"]
        effects = [effect for effect in of.rules.effects if not of.walk(effect) and effect.fact not in starts]
        return [effect for effect in effects if not (_parts(effect.key)[1:] and str(effect.key[1]).startswith(USED))]

    mine = purposes(schema)
    return other is not schema and any(_serve_alike(a, b) for a in purposes(other) for b in mine)


def _serve_alike(a: Effect, b: Effect) -> bool:
    if a.fact != b.fact or (a.key != b.key and not any(params_in((a.key, b.key)))):
        return False
    if not (a.has_fixed_operand and b.has_fixed_operand) or a.op != b.op or any(params_in((a.value, b.value))):
        return True
    return bool(a.value == b.value if a.op == "=" else (a.value > 0) == (b.value > 0))

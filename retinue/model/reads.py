"""Read sets: what a decision relied on, each fact with its semantic version.

A version is the fact's meaning to its reader: the truth of a comparison, or the value itself, rounded to the
fact's grain. So hp going from 80 to 79 leaves the version of `hp < 30` where it was.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from retinue.model.conditions import Compare, Condition, Relation, compare, is_storable
from retinue.model.declarations import Declaration
from retinue.model.errors import UsageError
from retinue.model.formulas import evaluate, refs_in, straight_line, words
from retinue.model.values import Keyed, Ref, Value, freeze, label, split_ref
from retinue.model.view import View

BY_VALUE, HOLDS, NEAR, HAS = "", "holds", "near", "has"
"""Beside comparisons: the operand is a grain, a formula, a position with a tolerance, or an item of the fact."""


class Read(Struct, frozen=True, array_like=True, gc=False):
    """One fact, or one key of it, that a plan relied on.

    Its `version` is what it meant to the plan: the result of a comparison, or the value rounded down to its grain.
    """

    fact: str
    key: Value
    op: str
    """How it was read: by a comparison, by value (""), or as "holds", "near" or "has"."""
    operand: Value
    """What the fact was compared with, or its grain."""
    version: Value

    def version_in(self, facts: View) -> Value:
        """The version that it has in these facts."""
        try:
            if self.op == HOLDS:
                return bool(evaluate(self.operand, facts))
            value = facts.read(self.fact, self.key)
            if self.op == BY_VALUE:
                return value if self.operand is None else _coarse(value, self.operand)
            if self.op == NEAR:
                return straight_line(value, self.operand[0]) <= self.operand[1]
            if self.op == HAS:
                return self.operand in (value or ())
            return compare(value, self.op, self.operand, self.key is not None)
        except (TypeError, ArithmeticError, UsageError):  # an untyped fact has changed its kind, or a patch a table
            return None

    def moved(self, facts: View) -> bool:
        """Whether these facts mean something else to the reader."""
        if self.key is None and self.operand is None and self.op == BY_VALUE and self.fact in facts.untracked:
            facts.seen[self.fact] = None  # the commonest kind, in fewer calls
            return bool(facts.untracked[self.fact] != self.version)
        return not self.fits(facts) or self.version_in(facts) != self.version

    def fits(self, facts: View) -> bool:
        """False when a patch has removed the fact, or its keys."""
        return self.fact in facts.untracked and (self.key is None or hasattr(facts.untracked[self.fact], "get"))

    def renewed(self, facts: View) -> "Read":
        """The same read, at the version that it has in these facts."""
        return replace(self, version=self.version_in(facts))

    def __str__(self) -> str:
        return f"whether {words(self.operand)}" if self.op == HOLDS else label(self.fact, self.key)


def _coarse(value: Value, grain: float) -> Value:
    if type(value) is tuple:
        return tuple(_coarse(item, grain) for item in value)
    if isinstance(value, dict):
        return Keyed({key: _coarse(item, grain) for key, item in value.items()})
    return value // grain if type(value) in (int, float) and abs(value) != float("inf") else value


def reads_by_value(refs: Iterable[Ref], facts: View, declared: Mapping[str, Declaration]) -> list[Read]:
    reads = []
    for name, key in map(split_ref, list(refs)):
        grain = declared[name].grain if name in declared else None
        value = facts.read(name, key)
        reads.append(Read(name, freeze(key), BY_VALUE, grain, value if grain is None else _coarse(value, grain)))
    return reads


def reads_of(conditions: Iterable[Condition], facts: View, declared: Mapping[str, Declaration]) -> list[Read]:
    """A comparison with a constant, or of arithmetic, is read by its truth; anything else by value."""
    reads = []
    opaque = facts.apart()
    for condition in conditions:
        leaves = list(condition.leaves())
        plain = [read for read in map(_by_truth, leaves) if read is not None]
        if len(plain) == len(leaves):
            reads += [read.renewed(facts) for read in plain]
        else:
            condition.holds(opaque)
    return reads + reads_by_value(opaque.seen, facts, declared)


def _by_truth(leaf: Condition) -> Read | None:
    if isinstance(leaf, Compare) and leaf.other is None:
        return Read(leaf.fact, leaf.key, leaf.op, leaf.value, None)
    if isinstance(leaf, Relation) and is_storable(leaf) and (refs := refs_in(leaf.formula)):
        return Read(split_ref(refs[0])[0], None, HOLDS, leaf.formula, None)
    return None


def renew(reads: Iterable[Read], facts: View) -> tuple[Read, ...]:
    """The same reads at their present versions."""
    return tuple([read.renewed(facts) for read in reads if read.fits(facts)])


def distinct(reads: Iterable[Read]) -> tuple[Read, ...]:
    return tuple({(read.fact, read.key, read.op, repr(read.operand)): read for read in reads}.values())

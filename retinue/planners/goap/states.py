"""The `values` half of a search state, and the view of it that conditions and callables get."""

from collections.abc import Mapping
from typing import TypeAlias

from retinue.model.tables.table_view import TableView
from retinue.model.values import Keyed, Value, split_ref
from retinue.model.view import View
from retinue.planners.goap.problem import Operator, Problem

State: TypeAlias = tuple[int, tuple[Value, ...]]


class _Hashed(Keyed):
    """A state is looked up many times, and hashing a keyed fact takes as long as it has keys."""

    __slots__ = ("_hash",)

    def __init__(self, entries: Mapping[Value, Value]) -> None:
        super().__init__(entries)
        self._hash = super().__hash__()

    def __hash__(self) -> int:  # type: ignore[override]
        return self._hash


class StateFacts(View):
    """The snapshot, overlaid with the slots of whichever state was last assigned to `slot_values`."""

    __slots__ = ("_code_view", "_slots", "_snapshot", "slot_values")

    def __init__(self, problem: Problem, snapshot: View) -> None:
        super().__init__(snapshot.untracked, snapshot.statics, None, snapshot.kinds)
        self._slots = problem.slots
        self._snapshot = snapshot
        values = [snapshot.read(*split_ref(ref)) for ref in problem.slots]
        self.slot_values = tuple([_Hashed(value) if type(value) is Keyed else value for value in values])
        self._code_view: StateFacts | None = None
        self._code_view = self.apart()

    def read(self, name: str, key: Value = None) -> Value:
        ref = name if key is None else (name, key)
        self.seen[ref] = None
        slot = self._slots.get(ref)
        if slot is not None:
            return self.slot_values[slot]
        if key is not None and name in self._slots:
            return self.slot_values[self._slots[name]].get(key)
        return self._snapshot.read(name, key)

    def apart(self) -> "StateFacts":
        twin = StateFacts.__new__(StateFacts)
        View.__init__(twin, self.untracked, self.statics, None, self.kinds)
        twin._slots, twin._snapshot, twin.slot_values = self._slots, self._snapshot, self.slot_values
        twin._code_view = self._code_view
        return twin

    def for_code(self) -> "StateFacts":
        """The same state, in the one view that collects what the user's functions read."""
        view = self if self._code_view is None else self._code_view
        view.slot_values = self.slot_values
        return view

    def successor(self, bits: int, values: tuple[Value, ...], operator: Operator) -> State:
        """`bits` already has the operator's constant effects; this adds those on slots."""
        self.slot_values = values
        changed = list(values)
        for slot, effect in operator.writes:
            result = effect.result(self)
            if effect.key is not None and effect.fact in self._slots:
                old = changed[slot]
                is_table = type(old) is TableView
                result = old.with_entry(effect.key, result) if is_table else _Hashed({**old, effect.key: result})
            changed[slot] = result
        self.slot_values = values = tuple(changed)
        for atom in operator.rechecks:
            bits = bits | atom.bit if atom.condition.holds(self) else bits & ~atom.bit
        return bits, values

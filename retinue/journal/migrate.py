"""Bringing what earlier releases stored to the present format.

It works on plain decoded data, one blob at a time, so no old struct has to be kept and no file is changed. A struct
that is stored as a list is given here by the positions of its fields. Format 1 only lacks fields at their ends, and
some kinds, so one function serves both old formats.
"""

import contextlib
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from retinue.journal import codec, old_forms
from retinue.model.packing import pack, unpack_plain
from retinue.model.refs import Free, Key
from retinue.model.steps import Pages, inflated
from retinue.planners.htn.decomposition import flat
from retinue.state.crowd import Crowd
from retinue.state.mind import Reservation

Change: TypeAlias = Callable[[Any], Any]
"""From the old form of something to its present form."""


class Body(NamedTuple):
    """A blob in the present format."""

    packed: bytes
    written_in: int


def body_of(blob: bytes, change: Change, what: str) -> Body:
    """`change` is the one for its kind, such as `batch`."""
    stamp, packed = codec.unstamp(blob, what)
    if stamp is not None:
        return Body(packed, stamp)
    with codec.reporting_damage(what):
        old = unpack_plain(packed)
        return Body(pack(change(old)), 1 if _is_format_1(old, change) else 2)


def close_format_1(state: Crowd) -> None:
    """For a crowd that has taken the last batch of format 1, which left two things unsaid."""
    for mind in state.minds.values():
        mind.dormant_since = state.tick  # so that what a dormant NPC holds does not lapse at once
        # It never settled an interrupted step, and the game has long played on without.
        mind.interrupted = tuple(step for step in mind.interrupted if step.run.command in mind.commands)


def close_old_formats(state: Crowd) -> None:
    """For a crowd that has taken the last batch of any earlier release.

    Their checkpoints lack what entries now note by the way, so that would depend on the checkpoint from which it came.
    """
    for mind in state.minds.values():
        mind.decisions = {}
        for context in (*mind.active.values(), *mind.planless.values()):
            context.last_answer, context.is_slow, context.was_overtaken = None, False, False


def _is_format_1(old: Any, change: Change) -> bool:
    if change is batch:
        return len(old) < 7
    return change in (crowd, save) and (old["crowd"] if change is save else old).get("format", 1) == 1


def _fields(changes: Mapping[Any, Change]) -> Change:
    """For a struct, by the positions or names of the fields that change. None and absent ones stay so."""

    def change(old: Any) -> Any:
        new = dict(old) if isinstance(old, dict) else dict(enumerate(old))
        new |= {at: changes[at](new[at]) for at in changes if new.get(at) is not None}
        return new if isinstance(old, dict) else list(new.values())

    return change


def _each(change: Change) -> Change:
    """For a list's items, or a dict's values."""
    return lambda old: {at: change(old[at]) for at in old} if isinstance(old, dict) else list(map(change, old))


def _by_tag(changes: Mapping[str, Change]) -> Change:
    return lambda old: changes[old[0]](old) if old[0] in changes else old


_ATTACKS_LACKED = {
    "dropped": "an army that could really march and was large enough, its food, or the odds",
    "passed over": "a free city or target, or a place among the turn's attacks",
}
"""In format 1, the strategist's verdict on an attack was one word. These are its possible causes."""


def _reason(row: Any) -> Any:
    verdict = next((word for word in _ATTACKS_LACKED if row.get(word) is True), None)
    is_bare = verdict is not None and row.get("stage") == "attack" and "lacks" not in row
    return row | {"lacks": _ATTACKS_LACKED[verdict or ""]} if is_bare else row


def _decomposition(old: Any) -> Any:
    """An `Htn`'s notes had a fact, a key and a value for each entry. Another planner's data stays as it is."""

    def entries(triples: Any) -> Any:
        refs = map(old_forms.dict_ref, triples[::3], triples[1::3])
        return flat(dict(zip(refs, triples[2::3], strict=True)))

    match old:
        case (str(text), start, *notes) if text.startswith(("[0", "[[0,")):
            with contextlib.suppress(TypeError, ValueError):
                kept = [
                    (row, spent, alias, *map(entries, (undo, lapsed, late, ())))
                    for row, undo, lapsed, spent, alias, late in notes
                ]
                return text, entries(start), *kept
    return old


def _pages(old: Any) -> Pages:
    return Pages.of([old_forms.step(step) for page in old[1] for step in unpack_plain(inflated(page))])


def _places(old: Any) -> list[Reservation]:
    return [Reservation(scope, Key(fact, key), capacity=places) for scope, fact, key, places in old]


def _things(old: Any) -> list[Reservation]:
    return [Reservation(scope, Free(table, thing, field), *rest) for scope, table, thing, field, *rest in old]


def _searches(old: Any) -> list[Reservation]:
    return [
        Reservation(scope, old_forms.search(table, ("#count", where, origin, radius, None, None, need)), need[1])
        for scope, table, where, origin, radius, need in old
    ]


def _joined(at: int, second: Change, *between: Any) -> Change:
    """For a struct that had its places there, and another kind of claim next. `between` follows the one list."""
    return lambda old: (*old[:at], _places(old[at]) + second([*old, ()][at + 1]), *between, *old[at + 2 :])


def _mode_outline(old: Any) -> Any:
    work = old.get("work", "")
    return _fields({"when": _conditions})(old) | {
        "has_goal": work.startswith("goal ") and not work.startswith("goal to ")
    }


def crowd(old: Any) -> Any:
    """Open queries lose the versions on which they planned, and will be answered on the present ones."""
    store = (old.get("shared", {}), *old.get("tables", ())[:4])
    rest = {name: old[name] for name in old if name not in ("shared", "tables", "pinned")}
    return _fields({"minds": _each(_mind), "outlines": _each(_outline)})(rest) | {"store": store}


_reads, _steps = _each(old_forms.fact_read), _each(old_forms.step)
_conditions, _effects = _each(old_forms.condition), _each(old_forms.effect)
_refs = _each(lambda old: old_forms.ref(*old))

_IN_ANY_PLAN = {3: _reads, 4: _each(_reason), 5: _reads, 6: _decomposition}
_candidate = _by_tag(
    {
        "plan": _fields({1: _steps, **_IN_ANY_PLAN}),
        "long plan": lambda old: _fields({1: _pages, **_IN_ANY_PLAN})(old[:9]),  # its claims will be worked out
        "no plan": _fields({7: _reads}),
        "out of budget": _fields({2: _reads}),
        "broken": _fields({3: _reads}),
    }
)
_news = _by_tag({"candidate": _fields({4: _candidate})})
_run = _fields({1: _conditions, 2: _effects})
_mode_fields = _fields(
    {9: lambda query: (*query[:5], *query[6:]), 10: _candidate, 17: _run, 18: _reads, 20: _fields({0: _candidate})}
)


def _mode_instance(old: Any) -> Any:
    return _mode_fields(old[:21])


_mind = _fields(
    {
        4: _each(_mode_instance),
        6: _each(_fields({2: _reads, 4: _refs})),
        7: _each(_news),
        15: _fields({1: _candidate}),
        17: _each(_joined(2, _things)),
        18: _each(_joined(1, _searches, 0)),
        23: _steps,
        26: _each(_fields({1: old_forms.step, 2: _run})),
        29: _each(_mode_instance),
    }
)
_outline = _fields({"modes": _each(_mode_outline), "shared": lambda old: sorted(old, key=itemgetter(0))})

_entry = _by_tag(
    {
        "absorbed": _fields({2: _reads}),
        "adopted": _fields({4: _candidate}),
        "blocked": _fields({2: _reads}),
        "claimed": _joined(3, _things),
        "deferred": _fields({1: _each(_news)}),
        "discarded": _fields({5: _candidate}),
        "failed": _fields({4: _reads, 6: _refs}),
        "queued": _joined(3, _searches),
        "replaced": _fields({4: _candidate}),
        "satisfied": _fields({2: _reads}),
        "started": _fields({3: _conditions, 4: _effects}),
        "unleased": _fields({2: _things}),
        "upheld": _fields({3: _reads}),
        "waiting": _fields({5: _candidate}),
        "wrote": lambda old: (old[0], old_forms.dict_ref(*old[1:3]), old[3]),
    }
)
_input = _by_tag(
    {
        "defined": _fields({2: _outline}),
        "loaded": _fields({2: lambda packed: pack(_mind(unpack_plain(packed)))}),
        "opened": lambda old: (*old[:2], *old[3:]),  # without its format
        "parted": _fields({2: _steps}),
        "told": _fields({2: _news}),
    }
)


def _entries(old: Any) -> Any:
    """A step's "started" always came straight after its "issued", of which it is now a part."""
    entries: list[Any] = []
    for entry in map(_entry, old):
        if entry[0] == "started":
            proofs, writes, foregone = (*entry[3:], False)[:3]
            entries[-1] = (*entries[-1], (proofs, writes, foregone, ()))
        else:
            entries.append(entry)
    return entries


inputs = _each(_input)
batch = _fields({3: inputs, 4: _each(_fields({3: _entries}))})
snapshot = _fields({0: crowd})
save = _fields({"crowd": crowd})
unloaded_npc = _fields({"mind": _mind})

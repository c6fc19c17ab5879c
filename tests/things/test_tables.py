"""Putting, changing and dropping things; what that costs; and what is refused."""

import gc
import math
import weakref

import pytest

from retinue import DefinitionError, Fact, Journal, Machine, Mode, Things, UsageError, open_runtime, replay
from retinue.journal.reader import Reader
from tests.kit import playing
from tests.things.kit import here, items, logs

contacts = Things("contacts", at=(0.0, 0.0), known_by="squad", forget_after=10)
notes = Things("notes", text="", known_by="npc")
WATCHER = Machine(Mode("busy", when=[logs.any()]), Mode("idle"), facts=[contacts, notes, here])


def contents(rows):
    return {id: (thing.kind, thing.at, thing.size) for id, thing in rows.items()}


async def test_rows_are_put_changed_and_dropped_singly_and_in_bulk():
    async with playing() as (ai, _):
        ai.put(items, 17, at=[4, 9], size=3)
        ai.put_many(items, {"b": {"kind": "ore"}, (1, 2): {}, 3: {}})
        ai.change(items, 17, size=2)
        ai.change_many(items, {"b": {"size": 5}})
        ai.drop(items, 3, (1, 2))
        assert contents(ai.rows(items)) == {17: ("log", (4, 9), 2), "b": ("ore", (0, 0), 5)}
        ai.put(items, 17, kind="ore")
        assert contents(ai.rows(items))[17] == ("ore", (0, 0), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ai: ai.put(items, 2, knid="log"), "items have no field 'knid'. Did you mean 'kind'"),
        (lambda ai: ai.put(items, 2, size="big"), r"items\[2\]: field 'items.size' holds a number, not 'big'"),
        (lambda ai: ai.put(items, 2, at=(1, math.nan)), "items.at.*NaN"),
        (lambda ai: ai.put(items, 2, at=(1, math.inf)), "items.at is a position of 2 finite numbers"),
        (lambda ai: ai.put(items, 2, at=(1, 2, 3)), "a position of 2 finite numbers"),
        (lambda ai: ai.put(items, 2.5), "id is an integer, a string or a tuple"),
        (lambda ai: ai.put(items, True), "id is an integer"),
        (lambda ai: ai.put("items", 2), "as its Things"),
        (lambda ai: ai.change(items, 2, size=1), r"there is no items\[2\] to change"),
        (lambda ai: ai.drop(items, 1, 2), r"there is no items\[2\] to drop"),
        (lambda ai: ai.put_many(items, {1: {"size": 9}, 2: {"size": None}}), r"items\[2\]"),
        (lambda ai: ai.put_many(items, [1, 2]), "takes a dict from each id"),
        (lambda ai: ai.put(items, 2, squad="red"), "leave squad= out"),
        (lambda ai: ai.put(contacts, 2), "say which with squad="),
        (lambda ai: ai.put(notes, 2), "call the NPC's method"),
        (lambda ai: ai.put(Things("items", weight=1), 2), "two different tables are named 'items'"),
        (lambda ai: ai.npcs["a"].observe({items: {}}), "is a table"),
        (lambda ai: ai.spawn("b", WATCHER, items={}), "is a table"),
    ],
)
async def test_a_mistake_is_named_and_changes_nothing(call, message):
    async with playing() as (ai, game):
        ai.spawn("a", WATCHER)
        ai.put(items, 1)
        with pytest.raises(UsageError, match=message):
            call(ai)
        await game.run()
        assert contents(ai.rows(items)) == {1: ("log", (0, 0), 1)}


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: items.knid, "Did you mean 'kind'"),
        (lambda: items.age, "forget_after"),
        (lambda: items.kind == 3, "holds a string"),
        (lambda: Things("t", free=True), "cannot be named 'free'"),
        (lambda: Things("t", at=(1, 2, 3, 4)), "two or three numbers"),
        (lambda: Things("t", known_by="all"), "known_by"),
        (lambda: notes.nearest(here), "have no position"),
        (lambda: Machine(Mode("m", when=[items.kind == "log"])), "a field of no thing in particular"),
        (lambda: items.kind + 1, "arithmetic takes numbers"),
    ],
)
def test_a_mistake_in_a_definition_is_named(define, message):
    with pytest.raises(DefinitionError, match=message):
        define()


async def test_past_the_limit_on_rows_nothing_is_put(monkeypatch):
    monkeypatch.setattr("retinue.runtime.tables.MAX_ROWS", 2)
    async with playing() as (ai, _):
        ai.put_many(items, {1: {}, 2: {}})
        ai.put(items, 2, size=5)
        with pytest.raises(UsageError, match="2 rows at most"):
            ai.put(items, 3)


async def test_a_squad_and_an_npc_have_their_own_tables_which_go_with_them():
    async with playing() as (ai, game):
        ada, bo, cy = (ai.spawn(name, WATCHER, squad=squad) for name, squad in zip("abc", "xxy", strict=True))
        ada.put(contacts, "foe", at=(1, 1))
        ada.put(notes, 1, text="a private thought")
        await game.run()
        assert [(len(npc.facts[contacts]), len(npc.facts[notes])) for npc in (ada, bo, cy)] == [(1, 1), (1, 0), (0, 0)]
        ada.remove()
        bo.remove()
        await game.run(2)
        assert (len(ai.rows(contacts, squad="x")), b"a private thought" in ai.save()) == (0, False)


def test_a_change_costs_the_journal_one_row_and_an_unchanged_row_nothing(tmp_path):
    with open_runtime(tmp_path / "a.db", workers="inline") as ai:
        ai.spawn("a", WATCHER)
        ai.put_many(items, {n: {"at": (n, n)} for n in range(5000)})
        ai.tick()
        ai.change(items, 7, size=2)
        ai.put(items, 8, at=(8, 8))
        ai.tick()
    with Reader.open(tmp_path / "a.db") as reader:
        [put] = list(reader.batches())[-1].inputs
    assert put.rows == ((7, ("log", (7, 7), 2)),)


@pytest.mark.parametrize("checkpoint_ticks", [1, 500])
def test_tables_come_back_from_a_journal_and_a_save_and_replay(checkpoint_ticks, tmp_path):
    odd = Things("odd", data=None)
    values = [{"a": (1, {2: 3})}, {(1, 2): {}}, {"x": None}, -0.5]
    with open_runtime(Journal(tmp_path / "a.db", checkpoint_ticks=checkpoint_ticks), workers="inline") as ai:
        ai.spawn("a", WATCHER)
        for n, value in enumerate(values):
            ai.put(odd, ("k", n), data=value)
            ai.put(items, n)
            ai.tick()
        ai.drop(items, 0)
        save = ai.save()
    for options in ({"save": save}, {"journal": tmp_path / "a.db", "resume": True}):
        with open_runtime(workers="inline", **options) as ai:
            assert ([thing.data for thing in ai.rows(odd).values()], list(ai.rows(items))) == (values, [1, 2, 3])
    assert replay(tmp_path / "a.db", WATCHER).difference is None


def test_a_patch_that_changes_the_fields_keeps_what_still_fits():
    with open_runtime(workers="inline") as ai:
        ai.put(items, 1, kind="ore", at=(3, 4), size=7)
        save = ai.save()
    patched = Things("items", at=(0.0, 0.0), size="small", wet=False)
    with open_runtime(save=save, workers="inline") as ai:
        npc = ai.spawn("a", Machine(Mode("dry", when=[patched.where(~patched.wet).any()])))
        ai.tick()
        thing = ai.rows(patched)[1]
        assert (npc.mode, thing.at, thing.size) == ("dry", (3, 4), "small")


async def test_registered_data_that_only_a_thing_names_is_kept():
    maps, shown = Things("maps", data=None), Fact("shown", None)
    async with playing() as (ai, _):
        ai.put(maps, 1, data=str(ai.register(["the only map"])))
        ai.spawn("a", Machine(Mode("idle"), facts=[shown]))
        assert b"the only map" in ai.save()


async def test_the_games_own_garbage_is_still_collected_while_a_large_table_changes_in_every_tick():
    class Particle:
        def __init__(self):
            self.itself = self

    async with playing() as (ai, _):
        ai.put_many(items, {thing: {} for thing in range(2000)})
        alive = weakref.WeakSet()
        gc.collect()
        for tick in range(1500):
            particles = [Particle() for _ in range(10)]
            alive.update(particles)
            ai.put(items, 0, size=tick)
            await ai.tick()
        assert len(alive) < 7000


async def test_a_look_at_part_of_a_table_drops_only_what_is_missing_there(tmp_path):
    async with playing(tmp_path / "ai.db") as (ai, _):
        npc = ai.spawn("ada", WATCHER)
        ai.put_many(items, {n: {"size": n} for n in range(1, 5)}, replacing=[1])
        npc.put_many(notes, {"a": {}, "b": {}})
        await ai.tick()
        with pytest.raises(UsageError, match="no field"):
            ai.put_many(items, {2: {"weight": 1}}, replacing=[1, 2])
        with pytest.raises(UsageError, match="list of ids"):
            npc.put_many(notes, {}, replacing="ab")
        assert set(ai.rows(items)) == {1, 2, 3, 4}

        ai.put_many(items, {2: {"size": 20}, 5: {"size": 5}}, replacing=iter([1, 2, 99]))
        npc.put_many(notes, {}, replacing=["a"])
        assert {id: thing.size for id, thing in ai.rows(items).items()} == {2: 20, 3: 3, 4: 4, 5: 5}
        assert set(npc.facts[notes]) == {"b"}
        await ai.tick()
        ai.put_many(items, {3: {}}, replacing=ai.rows(items))
        assert set(ai.rows(items)) == {3}
        await ai.tick()
    assert replay(tmp_path / "ai.db", WATCHER).difference is None

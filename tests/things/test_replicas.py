"""Workers keep replicas of large tables and keyed facts, and plan on them as the game's own thread would."""

import gc
import os
import pickle
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import pytest
from loky import ProcessPoolExecutor

from retinue import Action, Fact, Machine, Mode, Outcome, Param, Phase, Step, Things
from retinue.model.tables import kd_tree
from retinue.model.tables.table import Table
from retinue.planners import Plan
from tests.kit import enemy_down, entries, playing, pursuing, until
from tests.things.kit import Nearest, fetch, here, items, wood

stones = Things("stones", at=(0.0, 0.0), distance=lambda facts, a, b: abs(a[0] - b[0]) + 3 * abs(a[1] - b[1]))
notes = Things("notes", worth=0, known_by="npc")
seen, prices = Fact("seen", {}), Fact("prices", {}, shared="world")
stone = Param("stone", among=stones, nearest=here)
lift = Action("lift", params=[stone], claims=[stone])


class Mason(Nearest):
    """It says all that it knows, and dies once if `fuse` is there."""

    def __init__(self, fuse):
        super().__init__(lift)
        self.facts, self.fuse = [stones, here, notes, seen, prices], fuse

    def plan(self, query):
        try:
            self.fuse.unlink()
            os._exit(1)
        except FileNotFoundError:
            facts = query.facts
        known = (facts[notes.count()], tuple(facts[seen].items())[-3:], sum(facts[prices].values()))
        return Plan([*super().plan(query).steps, Step("say", known)], reads=())


async def quarry(workers, fuse, kill=False):
    rng, machine = random.Random(1), Machine(Mode("work", tasks=["lift"], planner=Mason(fuse), loop=True))

    def somewhere():
        return {"at": (rng.randrange(60), rng.randrange(60))}

    async with playing(workers=workers, worker_count=2) as (ai, _):
        ai.put_many(stones, {f"stone {n}": somewhere() for n in range(2500)})
        ai.share({prices: dict.fromkeys(range(1200), 1)})
        known = dict.fromkeys(range(40), 0)
        npcs = [ai.spawn(f"{n}", machine, here=(10.0 * n, 30.0), seen=known) for n in range(6)]
        said = []
        for tick in range(60):
            ai.put_many(
                stones, {f"stone {rng.randrange(3000)}": somewhere() for _ in range(1500 if tick == 20 else 30)}
            )
            ai.share({prices[rng.randrange(1300)]: tick})
            npc = rng.choice(npcs)
            npc.observe({seen[rng.randrange(38, 50)]: tick})
            npc.put_many(notes, {(tick, n): {} for n in range(9)})
            if kill and tick == 30:
                fuse.touch()
            for command in await ai.tick():
                said.append((tick, command.npc, command.name, command.args))
                if not command.cancel:
                    ai.report(command, Outcome.SUCCEEDED)
                if command.name == "say" and (held := ai.npcs[command.npc].facts[stones.nearest(here)]):
                    ai.drop(stones, held)
        return said


async def test_every_kind_of_worker_decides_alike_even_if_one_is_killed(tmp_path):
    fuse = tmp_path / "fuse"
    expected = await quarry("inline", fuse)
    assert len({args for _, _, name, args in expected if name == "lift"}) > 40
    assert await quarry("thread", fuse) == expected
    assert await quarry("process", fuse, kill=True) == expected
    assert not fuse.exists()
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(2)):
        with executor:
            assert await quarry(executor, fuse) == expected


class Surveyor(Nearest):
    """It tells which index it used, and how many large tables its process has."""

    def __init__(self):
        super().__init__(fetch)
        self.facts = [items, here, wood, notes, seen, prices]

    def plan(self, query):
        built, build = [], kd_tree.build
        kd_tree.build = lambda entries: built.append(len(entries)) or build(entries)
        try:
            super().plan(query)
        finally:
            kd_tree.build = build
        gc.collect()
        tables = {found.history for found in gc.get_objects() if type(found) is Table and found.size > 100}
        return Plan([Step("tell", (max(built, default=0), len(tables)))])


surveying = Machine(Mode("work", tasks=["survey"], planner=Surveyor(), loop=True))


async def next_report(ai):
    while not (commands := [command for command in await ai.tick() if not command.cancel]):
        pass
    ai.report(commands[0], Outcome.SUCCEEDED)
    return commands[0].args


@pytest.mark.parametrize("is_executor", [False, True])
async def test_a_change_costs_a_worker_neither_the_table_nor_its_index(is_executor, monkeypatch):
    sent, send = [], Connection._send_bytes
    monkeypatch.setattr(Connection, "_send_bytes", lambda self, data: sent.append(len(data)) or send(self, data))
    sendall = socket.socket.sendall  # a forked worker is reached through a socket
    monkeypatch.setattr(socket.socket, "sendall", lambda self, data: sent.append(len(data)) or sendall(self, data))
    with ProcessPoolExecutor(1) as executor:
        async with playing(workers=executor if is_executor else "process", worker_count=1) as (ai, _):
            ai.put_many(items, {n: {"at": (n % 70, n // 70)} for n in range(5000)})
            ai.share({prices: (many := dict.fromkeys(range(5000), 0))})
            npc = ai.spawn("g", surveying, seen=many)
            assert (await next_report(ai))[0] == 5000
            sent.clear()
            for n in range(1, 6):
                ai.change(items, n, at=(n, 0.5))
                ai.share({prices[n]: n})
                npc.observe({seen[n]: n})
                assert (await next_report(ai))[0] < 50
            assert 0 < sum(sent) < len(pickle.dumps(many)) / 2


@pytest.mark.parametrize("is_executor", [False, True])
async def test_a_worker_lets_go_of_the_table_of_an_npc_that_has_left(is_executor):
    with ProcessPoolExecutor(1) as executor:
        async with playing(workers=executor if is_executor else "process", worker_count=1) as (ai, game):
            for name in "abc":
                npc = ai.spawn(name, surveying)
                npc.put_many(notes, {n: {} for n in range(200)})
                assert (await next_report(ai))[1] == 1
                npc.remove()
                await game.run(2)


class SlowToIndex(Nearest):
    def plan(self, query):
        build = kd_tree.build
        kd_tree.build = lambda entries: time.sleep(1.5 * (len(entries) == 3000)) or build(entries)
        try:
            return super().plan(query)
        finally:
            kd_tree.build = build


@pytest.mark.parametrize("workers", ["thread", "process"])
async def test_indexing_is_not_held_against_a_query(workers, caplog):
    async with playing(workers=workers, lockstep=False, query_seconds=1) as (ai, _):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(3000)})
        npc = ai.spawn("g", pursuing([wood > 0], SlowToIndex(fetch)))
        await until(lambda: npc.phase is Phase.EXECUTING, ai)
        assert "timed out" not in caplog.text


class Stuck:
    def __init__(self, started):
        self.started = started

    def plan(self, query):
        self.started.touch()
        time.sleep(60)


async def test_the_express_worker_finishes_an_index_and_then_follows_the_table(tmp_path):
    async with playing(workers="process", worker_count=1, lockstep=False, query_seconds=60) as (ai, _):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(3000)})
        ai.spawn("slow", pursuing([enemy_down], Stuck(tmp_path / "started")))
        await until((tmp_path / "started").exists, ai)
        machine = pursuing([wood > 0], SlowToIndex(fetch))
        for n in range(3):
            npc = ai.spawn(f"{n}", machine)
            await until(lambda npc=npc: npc.phase is Phase.EXECUTING, ai)
            assert npc.steps[0].args == (n,)
        assert not entries(ai, "discarded")

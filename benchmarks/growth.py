"""Do a journal's size and its recovery time depend on the hours played, and a change's cost on what else there is?"""

import pickle
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import trio
from measuring import Row

from retinue import Fact, Journal, Machine, Mode, Outcome, Step, Things, open_runtime
from retinue.journal import codec
from retinue.journal.reader import Reader
from retinue.planners import Plan
from retinue.runtime.workers.child import Channel
from retinue.scenarios import play
from retinue.scenarios.guard import Guard

GUARDS = 10
PAST_A_CHECKPOINT = 499
"""The worst case: all these ticks must be applied again."""
CHANGES = 200

items, stock = Things("items", at=(0.0, 0.0)), Fact("stock", {})


class Looker:
    facts = (items, stock)

    def plan(self, query):
        return Plan([Step("look", (query.facts[items.nearest((0.0, 0.0), 1).count()], query.facts[stock[0]]))])


def cost_of_a_change(what, size):
    """For each change and the query after it: bytes in the journal, bytes to the worker, and ms until the command."""
    sent, send, times = [], Channel.send, []
    counting = patch.object(Channel, "send", lambda end, data: sent.append(len(pickle.dumps(data))) or send(end, data))
    with tempfile.TemporaryDirectory() as folder, counting:
        with open_runtime(file := Path(folder, "game.db"), workers="process", worker_count=1, lockstep=True) as ai:
            ai.put_many(items, {n: {"at": (n % 300, n // 300)} for n in range(size if what == "row" else 1)})
            machine = Machine(Mode("work", tasks=["look"], planner=Looker(), loop=True))
            npc = ai.spawn("g", machine, stock=dict.fromkeys(range(size if what == "key" else 1), 0))
            for turn in range(CHANGES + 1):
                start = time.perf_counter()
                ai.change(items, 50, at=(50, turn + 0.5)) if what == "row" else npc.observe({stock[50]: turn + 1})
                while not (commands := ai.tick()):
                    pass
                ai.report(commands[0], Outcome.SUCCEEDED)
                times.append(time.perf_counter() - start)
                if not turn:  # which sent it all
                    first_tick, first_sent = ai.now, sum(sent)
            to_worker = sum(sent) - first_sent
        with Reader.open(file) as reader:
            stored = sum(len(codec.encode(batch)) for batch in reader.batches() if batch.tick > first_tick)
    return stored / CHANGES, to_worker / CHANGES, statistics.median(times[1:]) * 1e3


def changes():
    for what in ("row", "key"):
        costs = zip(cost_of_a_change(what, 100_000), cost_of_a_change(what, 100), strict=True)
        for (cost, unit), pair in zip([("journal", "B"), ("to a worker", "B"), ("time", "ms")], costs, strict=True):
            yield Row(f"one changed {what} among 100,000: {cost}", unit, *pair, "among 100")


def recovery_ms(file):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        with open_runtime(file, game="scenario Guard", workers="inline") as ai:
            assert len(ai.dormant) == GUARDS
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def measure():
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "guard.db")
        for ticks in (10_000, 100_000):
            options = {"npcs": GUARDS, "journal": Journal(file), "workers": "inline"}
            trio.run(partial(play, Guard, ticks=ticks + PAST_A_CHECKPOINT, **options))
            figures.append((file.stat().st_size / 1e6, recovery_ms(file)))
    (short_size, short_time), (long_size, long_time) = figures
    yield Row("journal size after 100,000 ticks", "MB", long_size, short_size, "after 10,000")
    yield Row("recovery after 100,000 ticks", "ms", long_time, short_time, "after 10,000")
    yield from changes()

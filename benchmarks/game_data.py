"""What it costs that plans use the game's data as it is now, when a cost function reads a map of a million cells."""

import statistics
import time
from functools import partial

import numpy as np
import trio
from measuring import Row, afresh

from retinue import Action, Fact, Machine, Mode, Outcome, open_runtime
from retinue.planners import Goap

FRAME_SECONDS, SECONDS = 1 / 60, 4
SIDE = 1000
done, ask = Fact("done", False), Fact("ask", 0)


class Tile:
    def __init__(self, price):
        self.price = price


def lists(side):
    cells = [[1] * side for _ in range(side)]
    return lambda facts: cells[facts[ask] % side][0], lambda n: cells[5].__setitem__(5, n)


def array(side):
    cells = np.ones((side, side))
    return lambda facts: cells[facts[ask] % side, 0], lambda n: cells.__setitem__((5, 5), n)


def keyed(side):
    cells = {(x, y): 1 for x in range(side) for y in range(side)}
    return lambda facts: cells[facts[ask] % side, 0], lambda n: cells.__setitem__((5, 5), n)


def objects(side):
    cells = [[Tile(1) for _ in range(side)] for _ in range(side)]
    return lambda facts: cells[facts[ask] % side][0].price, lambda n: setattr(cells[5][5], "price", n)


def nothing(_):
    return lambda facts: 1 + facts["ask"] % 2, lambda n: None


MAPS = {
    "a million cells in lists": (lists, SIDE),
    "a million cells in a NumPy array": (array, SIDE),
    "a million cells in a dict": (keyed, SIDE),
    "10,000 objects": (objects, 100),
    "100 cells in lists": (lists, 10),
}


async def play(make, side, lockstep, edits, _):
    """One NPC asks without pause at 60 Hz. The ms of the median and of the latest frame, and until a plan comes."""
    cost, edit = make(side)
    planner = Goap([Action("work", effects=[done.set(True)], cost=cost)], facts=[ask])
    frames, waits, asked, end = [], [], None, None
    async with open_runtime(lockstep=lockstep) as ai:
        machine = Machine(Mode("work", goal=[done], planner=planner))
        due = time.perf_counter()
        while end is None or due < end or len(waits) < 3:
            if asked is None:
                if edits:
                    edit(2 + len(waits))
                npc, asked = ai.spawn(ai.now, machine, ask=ai.now), time.perf_counter()
            for command in await ai.tick():
                ai.report(command, Outcome.CANCELLED)
                npc.remove()
                waits += [time.perf_counter() - asked] if end else []  # the first has to send everything
                asked, end = None, end or time.perf_counter() + SECONDS
                break
            now = time.perf_counter()
            frames += [(now - due, asked is not None)] if waits else []
            due = max(due + FRAME_SECONDS, now)
            await trio.sleep(due - now)
    asking = statistics.median(late for late, is_asking in frames if is_asking)
    return asking * 1e3, max(frames)[0] * 1e3, statistics.median(waits) * 1e3


def played(*case):
    return afresh(partial(play, *case))[0]


def measure():
    beside = "a cost that reads no data"
    plain, (plain_tick, *_) = played(nothing, 0, False, False), played(nothing, 0, True, False)
    for name, (make, side) in MAPS.items():
        for edits, when in ((False, "unchanged"), (True, "edited before each query")):
            _, latest, wait = played(make, side, False, edits)
            yield Row(f"{name}, {when}: the latest frame", "ms", latest, plain[1], beside)
            yield Row(f"{name}, {when}: until the plan", "ms", wait, plain[2], beside)
            tick, *_ = played(make, side, True, edits)
            yield Row(f"{name}, {when}: a lockstep tick that asks", "ms", tick, plain_tick, beside)


if __name__ == "__main__":
    for row in measure():
        print(f"{row.case}: {row.ours:,.1f} {row.unit}, beside {row.other:,.1f}")

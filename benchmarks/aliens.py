"""500 awake aliens against a 50 Hz frame: their sensing, deciding and moving, with the player's bot and shots."""

import statistics
import time
from functools import partial
from itertools import pairwise

import trio
from measuring import Row, percentile

from retinue.scenarios import play
from retinue.scenarios.aliens import Aliens

FRAME_MS = 20


def measure():
    ends = []

    async def clock(game, ai):
        state = game.arena.state
        state.marine.health = 200  # so that the fight lasts
        if ai.now == 1:
            for body in state.pack.bodies.values():
                body.awake = True
        ends.append(time.perf_counter())
        return True

    trio.run(partial(play, Aliens, npcs=500, ticks=1100, workers="inline", onlooker=clock))
    frames = [(end - start) * 1e3 for start, end in pairwise(ends[100:])]
    yield Row("median frame, 500 awake aliens", "ms", statistics.median(frames), FRAME_MS, "a 50 Hz frame")
    yield Row("p99 frame, 500 awake aliens", "ms", percentile(frames, 0.99), FRAME_MS, "a 50 Hz frame")

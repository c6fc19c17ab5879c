"""One whole turn of a large battle, through the runtime with its default workers."""

import statistics
import time
from functools import partial
from itertools import pairwise

import trio
from measuring import Row

from retinue.scenarios import play
from retinue.scenarios.btl import Btl
from retinue.scenarios.btl.battle_file import even_battle


def turn_ms(units):
    """The median of turns 2 to 4, in which nearly all the units are alive."""
    begins = {}

    async def clock(game, ai):
        begins.setdefault(game.battle.state.turn, time.perf_counter())
        return game.battle.state.turn < 5

    trio.run(partial(play, Btl, source=even_battle(units, seed=0, size=(148, 54)), onlooker=clock))
    return statistics.median(end - start for start, end in pairwise(list(begins.values())[1:])) * 1e3


def measure():
    large = turn_ms(300)
    yield Row("a turn of 300 units on 148 x 54", "ms", large, 1000, "a second")
    yield Row("the same, for each unit", "ms", large / 300, turn_ms(76) / 76, "with 76 units")

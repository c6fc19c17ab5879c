"""Whole default games of the three specialised agents: how they end, and who wins."""

from collections import Counter
from functools import partial

import trio
from measuring import Row

from retinue.agents.alien.rules import read_rules
from retinue.scenarios import play
from retinue.scenarios.aliens import Aliens
from retinue.scenarios.btl import Btl
from retinue.scenarios.strategy import Strategy

GAMES = {
    "btl": partial(play, Btl),
    "strategy": partial(play, Strategy),
    "aliens": partial(play, Aliens),
    "aliens, amiga": partial(play, Aliens, source=read_rules("amiga")),
}


def endings(name, seeds):
    games = [trio.run(partial(GAMES[name], seed=seed, workers="inline")) for seed in seeds]
    ended = Counter(game.ended for game in games)
    winners = Counter(game.winner for game in games if game.winner is not None)
    counts = {f"ended: {ending}": ended[ending] for ending in ("victory", "stalemate", "limit")}
    counts |= {f"won by {winner}": wins for winner, wins in winners.most_common()}
    for case, count in counts.items():
        yield Row(f"{name}, {case}", "games", count, len(games), "all that were played", more_is_better=True)


def measure(seeds=range(50)):
    for name in GAMES:
        yield from endings(name, seeds)


def measure_quickly():
    return measure(range(5))

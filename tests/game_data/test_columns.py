"""Observing one fact of a whole crowd."""

from enum import Enum
from random import Random

import numpy as np
import pytest

from retinue import Fact, Machine, Mode, Outcome, Step, UsageError, open_runtime, replay

Mood = Enum("Mood", ["CALM", "CROSS"])
hp, at, mood = Fact("hp", 100), Fact("at", (0, 0)), Fact("mood", Mood.CALM)
stock, lap = Fact("stock", {"wood": 0}), Fact("lap", 0, owned=True)
machine = Machine(
    Mode("flee", when=[hp < 30], do=[Step("run", (at, mood, stock["wood"]))], loop=True), Mode("idle"), facts=[lap]
)


def play(seed, by_column, journal=None):
    chance, said, ids = Random(seed), [], list(range(8))
    columns = {hp: [10, 50], at: [(0, 0), (1, 2)], mood: list(Mood), stock["wood"]: [0, 3]}
    with open_runtime(journal, workers="inline", strict=True) as ai:
        for npc in ids:
            ai.spawn(npc, machine)
        for _ in range(60):
            for fact, options in columns.items():
                values = chance.choices(options, [9, 1], k=len(ids))
                if by_column:
                    ai.observe(fact, ids, np.array(values) if fact is at else values)
                for npc, value in zip(ids, [] if by_column else values, strict=False):
                    ai.npcs[npc].observe({fact: value})
            match chance.randrange(8):
                case 0:
                    ai.remove(npc := chance.choice(ids))
                    ai.spawn(npc, machine)
                case 1:
                    chance.shuffle(ids)
                case 2:
                    ai.npcs[chance.choice(ids)].observe(hp=77, mood=Mood.CROSS)
                case 4 if by_column:
                    ai.observe(stock, ids[:3], [{"wood": 8}] * 3)
                case 4:
                    for npc in ids[:3]:
                        ai.npcs[npc].observe(stock={"wood": 8})
                case 3:
                    ai.reload(machine)
            said += (commands := ai.tick())
            for command in commands:
                ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
        return said, [dict(npc.facts) for npc in ai.npcs.values()]


@pytest.mark.parametrize("seed", range(5))
def test_a_column_does_what_a_call_for_each_npc_does(seed, tmp_path):
    said, facts = play(seed, True, tmp_path / "ai.db")
    assert len(said) > 50
    assert (said, facts) == play(seed, False)
    assert replay(tmp_path / "ai.db", machine).difference is None


def test_arrays_serve_and_only_those_with_news_wake():
    with open_runtime(workers="inline") as ai:
        for npc in range(100):
            ai.spawn(npc, machine)
        ai.tick()
        values = np.full(100, 100.0, np.float32)
        values[42] = 5
        ai.observe("hp", np.arange(100), values)
        ai.observe(at, [42], [np.array([1, 2])])
        assert [(command.npc, command.args[0]) for command in ai.tick()] == [(42, (1, 2))]
        assert ai.counters.awake == 1


@pytest.mark.parametrize(
    ("fact", "ids", "values", "words"),
    [
        (hp, [0, 1], [1, "x"], "1: fact 'hp' holds a number"),
        (hp, [0, 1], np.array([1, np.nan]), "NaN"),
        (hp, [0, 1], [1], "2 ids, but 1 values"),
        (hp, [0, 2], [1, 1], "no NPC 2"),
        (hp, [0, 0], [1, 1], "twice"),
        (hp, [0, 1], 1, "a list or an array"),
        (hp, [0, 1], {0: 1, 1: 1}, "order of the ids"),
        (hp, [0, "other"], [1, 1], "other: there is no fact 'hp'"),
        (lap, [0], [1], "owned"),
        ({hp: 1}, [0], [1], "a fact first"),
    ],
)
def test_a_mistake_sets_nothing(fact, ids, values, words):
    with open_runtime(workers="inline") as ai:
        first, _, _ = ai.spawn(0, machine), ai.spawn(1, machine), ai.spawn("other", Machine(Mode("idle")))
        with pytest.raises(UsageError, match=words):
            ai.observe(fact, ids, values)
        assert first.facts[hp] == 100

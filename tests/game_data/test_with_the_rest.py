"""The game's own data in turns, across an unload and across a reload."""

from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from typing import NamedTuple

import pytest

from retinue import Fact, Machine, Mode, Outcome, Step, UsageError, open_runtime, replay


class Cell(NamedTuple):
    x: int
    y: int


class Mood(Enum):
    CALM, CROSS = "calm", "cross"


home, mood = Fact("home", Cell(0, 0)), Fact("mood", Mood.CALM)
walker = Machine(Mode("walk", do=[Step("walk", (home,)), Step("feel", (mood,))], loop=True))


def typed(commands):
    return [(command.npc, command.name, *((type(arg), arg) for arg in command.args)) for command in commands]


@pytest.mark.parametrize("npc", [0, 7, "7"])
def test_an_id_and_typed_arguments_cross_to_another_runtime_in_turns(npc, tmp_path):
    with open_runtime(workers="inline", turn_based=True) as town:
        town.spawn(npc, walker, home=Cell(3, 4))
        town.tick(only=npc)
        data = town.unload(npc)
    with open_runtime(workers="inline", turn_based=True, journal=tmp_path / "forest.db") as forest:
        forest.spawn(1, walker)
        forest.tick(only=1)
        assert forest.load(data, walker).id == npc
        forest.observe(mood, [1, npc], [Mood.CALM, Mood.CROSS])
        assert forest.tick(only=[1]) == []
        walk = forest.tick(only=npc)
        assert typed(walk) == [(npc, "walk", (Cell, (3, 4)))]
        assert walk[0].resumed
        forest.report(walk[0], Outcome.SUCCEEDED)
        assert typed(forest.tick(only=npc)) == [(npc, "feel", (Mood, Mood.CROSS))]
    assert replay(tmp_path / "forest.db", walker).difference is None


def test_a_column_reaches_an_npc_that_has_left_and_come_back():
    with open_runtime(workers="inline") as ai:
        for npc in (0, 1):
            ai.spawn(npc, walker)
        ai.observe(home, [0, 1], [Cell(1, 1), Cell(2, 2)])
        data = ai.unload(0)
        with pytest.raises(UsageError, match="no NPC 0"):
            ai.observe(home, [0, 1], [Cell(5, 5), Cell(2, 2)])
        ai.load(data, walker)
        ai.observe(home, [0, 1], [Cell(5, 5), Cell(2, 2)])
        assert sorted(typed(ai.tick())) == [(0, "walk", (Cell, (5, 5))), (1, "walk", (Cell, (2, 2)))]


def test_a_column_and_commands_take_the_types_of_reloaded_code():
    plain_home = Fact("home", (0, 0))
    with open_runtime(workers="inline") as ai:
        ada = ai.spawn(0, Machine(Mode("wait"), facts=[plain_home]))
        ai.observe("home", [0], [(1, 1)])
        ai.tick()
        ai.reload({0: walker})
        ai.observe("home", [0], [Cell(2, 2)])
        assert type(ada.facts[home]) is Cell
        assert typed(ai.tick()) == [(0, "walk", (Cell, (2, 2)))]


def test_the_calls_that_move_or_change_many_are_refused_on_another_thread():
    with open_runtime(workers="inline") as ai, ThreadPoolExecutor(1) as other:
        ai.spawn(0, walker)
        ai.spawn(1, walker)
        data = ai.unload(1)
        calls = [(ai.observe, home, [0], [Cell(1, 1)]), (ai.reload,), (ai.unload, 0), (ai.load, data, walker)]
        for call in calls:
            with pytest.raises(UsageError, match="thread"):
                other.submit(*call).result()
        assert typed(ai.tick()) == [(0, "walk", (Cell, (0, 0)))]

"""Battles and campaigns that the first release stopped in mid-game play on to an end.

That release wrote the files in released/, so they are never made again. Those named `-file` were played with `--file`.
"""

import shutil
from pathlib import Path

import pytest

from retinue import Journal, replay
from retinue.scenarios import play
from retinue.scenarios.btl import Btl
from retinue.scenarios.strategy import Strategy

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize(
    ("file", "kind", "stopped", "sides"),
    [
        ("btl.db", Btl, 201, ["Westmark and Lowland", "Ostria and Karst"]),
        ("btl-file.db", Btl, 11, ["Blue"]),
        ("strategy-file.db", Strategy, 40, ["Empire"]),
    ],
)
async def test_a_journal_plays_on_to_a_victory_and_replays(file, kind, stopped, sides, tmp_path):
    journal, ticks = shutil.copy(RELEASED / file, tmp_path), []

    async def note(game, ai):
        ticks.append(ai.now)
        return True

    name = kind.__name__.lower()
    summary = await play(kind, name=name, journal=Journal(journal), workers="inline", strict=True, onlooker=note)
    assert (ticks[0], summary.ended) == (stopped, "victory")
    assert summary.winner in sides
    assert replay(journal, kind(0, 0).machine_for).difference is None


async def test_a_saved_campaign_plays_on_to_its_end():
    save, turns = (RELEASED / "strategy.save").read_bytes(), []

    async def note(game, ai):
        turns.append(game.campaign.state.turn)
        return True

    summary = await play(Strategy, name="strategy", save=save, workers="inline", strict=True, onlooker=note)
    assert 1 < turns[0] < turns[-1] - 20
    assert summary.ended in ("victory", "limit")

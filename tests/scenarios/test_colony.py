from collections import Counter

import pytest

from retinue import Journal, replay
from retinue.scenarios import play
from retinue.scenarios.colony import Colony
from retinue.scenarios.colony.brain import things
from retinue.scenarios.colony.world import JOBS, SIDE, route


@pytest.mark.parametrize("seed", range(3))
async def test_every_job_gets_done_and_nothing_is_shared_or_worked_on_once_it_is_gone(seed):
    seen, done, gone_for = Counter(), {}, Counter()

    async def inspect(colony, ai):
        world = colony.world
        tasks = [
            one.task for one in world.colonists.values() if one.task and one.task.target and not one.task.cancelled
        ]
        targets = [task.target for task in tasks if task.name not in ("draw", "stow")]
        assert len(targets) == len(set(targets))
        gone_for.update(task.command for task in tasks if task.target not in world.things)
        if ai.now % 100 == 0:
            assert set(ai.rows(things)) ^ set(world.things) <= set(world.changed_things)
        seen.update(
            getattr(e, "verdict", e).name if e.kind == "discarded" else e.kind for d in ai.decided for e in d.entries
        )
        done.update(world.done)
        return True

    await play(Colony, seed=seed, npcs=20, ticks=4000, workers="inline", strict=True, onlooker=inspect)
    assert min(done[job] for job in JOBS.values()) >= 10
    assert set(gone_for.values()) == {1}, "things are destroyed, and their users stop in the next tick"
    assert seen["STALE"] < seen["queried"] * 0.05
    assert min(seen["served"], seen["ordered"]) > 0


async def test_the_colony_plays_alike_on_any_worker_and_across_restarts_and_replays(tmp_path):
    journal = Journal(tmp_path / "c.db", keep_ticks=200, checkpoint_ticks=20)
    for ticks in (1, 2, *range(3, 600, 37), 600):
        resumed = await play(Colony, npcs=30, ticks=ticks, workers="inline", journal=journal, strict=True)
    assert resumed == await play(Colony, npcs=30, ticks=600, workers="process")
    assert replay(journal.path, Colony(0, 30).machine_for).difference is None


def test_a_way_passes_each_wall_by_a_door():
    assert route((5, 2), (2 * SIDE + 5, 40)) == [(5, 2), (SIDE, SIDE / 2), (2 * SIDE, 1.5 * SIDE), (2 * SIDE + 5, 40)]

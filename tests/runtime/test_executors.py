"""Workers that are somebody else's executor."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import trio

from retinue.scenarios import play
from retinue.scenarios.btl import Btl
from retinue.scenarios.village import Village
from tests.kit import ROOT, entries, guard, playing, python


async def test_any_executor_gives_the_same_digest_and_is_left_open():
    with ThreadPoolExecutor(3) as executor:
        assert await play(Btl, ticks=150, workers=executor, strict=True) == await play(Btl, ticks=150, workers="inline")
        assert executor.submit(int).result() == 0


async def test_an_executor_that_has_shut_down_is_named_as_the_cause():
    (executor := ThreadPoolExecutor(1)).shutdown()
    async with playing(workers=executor, strict=False) as (ai, game):
        ai.spawn("g", guard(), enemy_seen=True)
        await game.run(2)
        assert "after shutdown" in entries(ai, "failed")[0].reason


LOSING_A_WORKER = """
import os, signal, trio
from functools import partial
from distributed import Client, LocalCluster
from retinue.scenarios import play
from retinue.scenarios.village import Village

if __name__ == "__main__":
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        async def sabotage(game, ai):
            if ai.now == 1:  # the first sixty queries are on their way
                os.kill(victim, signal.SIGKILL)
            return True

        victim = min(client.run(os.getpid).values())
        options = {"workers": client.get_executor(pure=False), "plan_cache": 0, "strict": True, "onlooker": sabotage}
        print(trio.run(partial(play, Village, npcs=60, ticks=80, **options)).digest)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGKILL")
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_digest(tmp_path):
    (tmp_path / "game.py").write_text(LOSING_A_WORKER)
    done = python(tmp_path / "game.py", cwd=ROOT)
    assert done.stdout.strip() == trio.run(partial(play, Village, npcs=60, ticks=80, workers="inline")).digest, (
        done.stderr
    )

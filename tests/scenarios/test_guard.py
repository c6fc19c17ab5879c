import json
import os
import re

import pytest

from retinue import Journal, read_log
from retinue.scenarios import play
from retinue.scenarios.guard import Guard
from tests.kit import retinue


def digest(*arguments, hash_seed="0"):
    done = retinue("run", "guard", "--json", *arguments, env=os.environ | {"PYTHONHASHSEED": hash_seed})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["digest"]


def test_one_seed_gives_one_digest_on_every_kind_of_worker_and_hash_seed():
    runs = [("inline", "1"), ("thread", "2"), ("process", "3")]
    digests = {digest("--npcs", 5, "--workers", workers, hash_seed=hash_seed) for workers, hash_seed in runs}
    assert len(digests) == 1
    assert digest("--npcs", 5, "--workers", "inline", "--seed", 1) not in digests


@pytest.mark.parametrize("seed", range(8))
async def test_the_story_comes_out_of_the_simulation(seed, tmp_path):
    await play(Guard, seed=seed, ticks=400, workers="inline", strict=True, journal=Journal(tmp_path / "g.db"))
    told = "\n".join(str(entry) for decision in read_log(tmp_path / "g.db") for entry in decision.entries)
    for beat in (
        "look_around] for patrol",
        "open_door was reported as a success without its effect",
        "approach, attack] for combat/engage",
        "[reload, take_cover] for combat/retreat",
        "combat/engage is satisfied",
    ):
        assert beat in told
    assert re.search(r"\(stale\): .*door_open", told)


async def test_a_thousand_guards():
    summary = await play(Guard, npcs=1000, ticks=40, workers="process", strict=True)
    assert summary.plans >= 2000

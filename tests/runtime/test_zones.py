"""The example of zones on a Dask cluster, with workers that die in mid-handover."""

import json
import os

from tests.kit import ROOT, python

SABOTAGED = """
import json, os, sys
from pathlib import Path
from distributed import Client
from dask_zones import Zone, local_cluster, play

class Doomed(Zone):
    def die_once(self, moment):
        if not Path(moment).exists():
            Path(moment).touch()
            os._exit(1)

    def play(self):
        has_loaded = self.number == 1 and "ada" in self.ai.npcs
        if has_loaded:
            self.die_once("died before committing the arrival")
        super().play()
        if has_loaded:
            self.die_once("died before confirming the arrival")
        if self.number == 0 and self.world["leaving"]:
            self.die_once("died before making the offer")

if __name__ == "__main__":
    with local_cluster() as cluster, Client(cluster) as client:
        Path("worlds.json").write_text(json.dumps(play(client, os.getcwd(), Doomed)))
"""


def test_each_courier_exists_once_and_does_each_command_once(tmp_path):
    (tmp_path / "game.py").write_text(SABOTAGED)
    path = os.pathsep.join(map(str, (ROOT, ROOT / "examples")))
    done = python("game.py", cwd=tmp_path, env=os.environ | {"PYTHONPATH": path})
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("died *"))) == 3
    west, east = json.loads((tmp_path / "worlds.json").read_text())
    assert (sorted(west["npcs"]), sorted(east["npcs"])) == (["ada", "bo"], ["cy", "di"])
    assert west["leaving"] == east["leaving"] == []
    trips = {
        "ada": (7, 17, west, east),
        "bo": (4, 14, west, east),
        "cy": (12, 2, east, west),
        "di": (17, 7, east, west),
    }
    for name, (home, far, near_zone, far_zone) in trips.items():
        assert [what for who, *what in near_zone["done"] if who == name] == [["pack"], ["walk", home], ["rest"]]
        assert [what for who, *what in far_zone["done"] if who == name] == [["walk", far], ["deliver"]]

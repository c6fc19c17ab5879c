"""Two zones, each a runtime in a Dask actor, and couriers who cross between them in mid-walk. Needs the extra `dask`.

A zone commits its world with its minds. It offers a courier who has left until the other zone has committed the
arrival, and an offer that comes twice is refused. So a worker may die at any moment.
"""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from logging import WARNING
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client, Nanny, Scheduler, SpecCluster

from retinue import Action, AlreadyLoaded, Ledger, Machine, Mode, Outcome, Param, open_runtime

WIDTH, HOMES = 10, {"ada": 7, "bo": 4, "cy": 12, "di": 17}


def courier(name):
    walk, home = Action("walk", params=[Param("to", range(2 * WIDTH))]), HOMES[name]
    errand = [Action("pack"), walk((home + WIDTH) % (2 * WIDTH)), Action("deliver"), walk(home), Action("rest")]
    return Machine(Mode("errand", do=errand))


class Zone:
    def open(self, number, folder):
        """Not in `__init__`, which Dask runs on another thread than the methods."""
        self.number, self.ai = number, open_runtime(Path(folder, f"zone-{number}.db"), workers="inline").open()
        bodies = {name: x for name, x in HOMES.items() if x // WIDTH == number}
        new = {"bodies": bodies, "running": {}, "leaving": [], "done": [], "ledger": None}
        self.world = json.loads(self.ai.game_state) if self.ai.game_state else new
        self.ledger = Ledger(self.ai.report, self.world["ledger"] and bytes.fromhex(self.world["ledger"]))
        for name in self.world["bodies"]:
            self.ai.spawn(name, courier(name))
        self.play()  # after a crash, this is the last tick again

    def step(self, arriving, taken):
        """Returns the couriers who are on their way out. That, and all that it was given, is committed by then."""
        world = self.world
        world["leaving"] = [offer for offer in world["leaving"] if offer not in taken]
        for offer in arriving:
            with suppress(AlreadyLoaded):
                self.ai.load(bytes.fromhex(offer["mind"]), courier(offer["name"]))
                world["bodies"][offer["name"]] = offer["x"]
        for name, x in list(world["bodies"].items()):
            if x // WIDTH != self.number:
                world["leaving"].append({"name": name, "x": x, "mind": self.ai.unload(name).hex()})
                world["running"].pop(name, None)  # the walk is given again where it is loaded
                del world["bodies"][name]
        self.play()
        return world["leaving"]

    def play(self):
        world = self.world
        world["ledger"] = self.ledger.save().hex()
        for command in self.ledger.admit(self.ai.tick(json.dumps(world).encode())):
            world["running"][command.npc] = [command.id, command.name, *command.args]
        for name, (command, action, *to) in list(world["running"].items()):
            if to and to != [x := world["bodies"][name]]:
                world["bodies"][name] += 1 if to[0] > x else -1
            else:
                world["done"].append([name, action, *to])
                self.ledger.report(command, Outcome.SUCCEEDED)
                del world["running"][name]

    def close(self):
        outcome = {"npcs": list(self.ai.npcs), **self.world}
        self.ai.close()
        return outcome


class RemoteZone:
    """Dask does not bring back an actor whose worker has died. A new one goes on from the zone's journal."""

    def __init__(self, client, kind, number, folder):
        self.client, self.kind, self.number, self.folder, self.actor = client, kind, number, folder, None

    def call(self, method, *args, retries=3):
        try:
            if self.actor is None:
                needs = {f"zone-{self.number}": 1}
                self.actor = self.client.submit(self.kind, actor=True, pure=False, resources=needs).result()
                self.actor.open(self.number, self.folder).result()
            return getattr(self.actor, method)(*args).result()
        except (OSError, RuntimeError):  # what Dask raises during the loss, and after it
            if not retries:
                raise
            self.actor = None
            return self.call(method, *args, retries=retries - 1)


def play(client, folder, kind=Zone, steps=40):
    zones, offers, taken = [RemoteZone(client, kind, number, folder) for number in range(2)], [], []
    with ThreadPoolExecutor(len(zones)) as threads:  # so that the zones play at the same time
        for _ in range(steps):
            arriving = [[offer for offer in offers if offer["x"] // WIDTH == zone.number] for zone in zones]
            calls = [threads.submit(zone.call, "step", arriving[zone.number], taken) for zone in zones]
            taken, offers = offers, [offer for call in calls for offer in call.result() if offer not in offers]
    return [zone.call("close") for zone in zones]


def local_cluster():
    """A worker for each zone. On another machine that is `dask worker ADDRESS --resources zone-0=1`."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    workers = {
        name: {"cls": Nanny, "options": {"nthreads": 1, "resources": {name: 1}, "silence_logs": WARNING, **local}}
        for name in ("zone-0", "zone-1")
    }
    return SpecCluster(workers, {"cls": Scheduler, "options": {"port": 0, **local}}, silence_logs=WARNING)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, local_cluster() as cluster, Client(cluster) as client:
        worlds = play(client, folder)
    done = Counter(action for world in worlds for _, action, *_ in world["done"])
    print(f"{done['deliver']} parcels delivered; at home: {[sorted(world['npcs']) for world in worlds]}")

"""Do memory, the journal and the tick stay flat while NPCs, squads, machines and maps come and go?"""

import statistics
import tempfile
import time
from collections import deque
from pathlib import Path

import psutil
from measuring import Row, workers_mb

from retinue import Action, After, Every, Fact, Ledger, Machine, Mode, Outcome, Resource, Step, open_runtime
from retinue.planners import Goap

YOUNG, EARLY, LATE, WINDOW = 2_000, 50_000, 200_000, 5_000
"""By the early tick, the journal's history and the bounded caches are full."""
ALIVE, SPAWN_EVERY, MAP_EVERY = 40, 5, 100

gold, trips = Fact("gold", 0), Fact("trips", 0, owned=True)
level, leader = Fact("level", None, shared="world"), Fact("leader", None, shared="squad")
shaft = Resource("shaft", places=30)


def machine_of(number):
    dig = Action("dig", claims=[shaft], effects=[gold.add(1), trips.add(1)], cost=lambda facts: len(facts[level]))
    work = Mode(
        "work",
        when=[leader != -number],
        goal=[gold >= 20],
        planner=Goap([dig], facts=[level]),
        on=[Every(7, lambda _: Step("grumble")), After(10**9, "work")],
    )
    return Machine(work, Mode("idle", safe=True))


def turn_over(ai, crew):
    if ai.now % MAP_EVERY == 0:
        ai.share({level: ai.register([[ai.now + x * y for x in range(50)] for y in range(50)])})
    if ai.now % SPAWN_EVERY == 0:
        number = ai.now // SPAWN_EVERY
        crew.append(ai.spawn(f"miner {number}", machine_of(number), squad=f"shift {number // 4}"))
        ai.share(leader=number, squad=crew[-1].squad)
        if len(crew) > ALIVE:
            crew.popleft().remove()


class Mine:
    """Grumbles are never reported."""

    def __init__(self, ai):
        self.ai, self.ledger, self.crew = ai, Ledger(ai.report), deque()

    def tick(self):
        """In µs."""
        ai = self.ai
        turn_over(ai, self.crew)
        start = time.perf_counter()
        commands = self.ledger.admit(ai.tick())
        spent = time.perf_counter() - start
        for command in commands:
            if command.name == "dig" and (npc := ai.npcs.get(command.npc)):
                npc.observe(gold=npc.facts["gold"] + 1)
            if command.name == "dig":
                self.ledger.report(command, Outcome.SUCCEEDED)
        return spent * 1e6

    def play(self, until):
        while self.ai.now < until:
            self.tick()


class Quiet:
    def __getattr__(self, level):
        return lambda *_, **__: None


def measure():
    process, figures, options = psutil.Process(), [], {"lockstep": True, "strict": True, "logger": Quiet()}
    with tempfile.TemporaryDirectory() as folder, open_runtime(file := Path(folder, "old.db"), **options) as ai:
        old = Mine(ai)
        for until in (EARLY, LATE):
            old.play(until)
            workers = workers_mb() * 1e6
            sizes = (process.memory_info().rss, workers, file.stat().st_size)
            figures.append((*(size / 1e6 for size in sizes), (len(ai.save()) + len(old.ledger.save())) / 1e3))
        assert ai.plans >= LATE // SPAWN_EVERY * 0.9, "the miners must have been at work"
        with open_runtime(Path(folder, "young.db"), **options) as other:
            young = Mine(other)
            young.play(YOUNG)
            times = zip(*((old.tick(), young.tick()) for _ in range(WINDOW)), strict=True)  # the machine's speed drifts
            yield Row(f"soak: median tick at tick {LATE:,}", "µs", *map(statistics.median, times), f"at {YOUNG:,}")
    cases = {"the game's memory": "MB", "the workers' memory": "MB", "journal": "MB", "save": "KB"}
    for (case, unit), early, late in zip(cases.items(), *figures, strict=True):
        yield Row(f"soak: {case} at tick {LATE:,}", unit, late, early, f"at {EARLY:,}")

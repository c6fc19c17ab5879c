"""The game that both sides of the crowd benchmark play. Workers get new jobs at random, and each job takes five steps.

A step ends by the job's timetable, so a command that comes a few ticks late leaves the game as it would have been.
"""

import contextlib
import io
import random
from collections import defaultdict
from hashlib import sha256

with contextlib.redirect_stdout(io.StringIO()):
    import gtpyhop

JOBS = 16
START = {"job": None, "at": "camp", "tool": None, "done": False}
LEAST_GAP, MEAN_GAP = 10, 50
"""The ticks between a worker's jobs. So 2% of the crowd get a new one in each tick."""


def walk(state, to):
    state.at = to
    return state


def take(state, job):
    if state.at == f"shed {job}":
        state.tool = job
        return state
    return None


def dig(state, job):
    if state.at == f"pit {job}" and state.tool == job:
        state.done = True
        return state
    return None


def put_down(state):
    if state.tool is not None:
        state.tool = None
        return state
    return None


def fetch_and_dig(state, job):
    return [("walk", f"shed {job}"), ("take", job), ("walk", f"pit {job}"), ("dig", job), ("put_down",)]


def make_domain():
    gtpyhop.set_verbose_level(0)
    domain = gtpyhop.Domain("quarry")
    gtpyhop.declare_actions(walk, take, dig, put_down)
    gtpyhop.declare_task_methods("work", fetch_and_dig)
    return domain


def effect_of(name, args):
    """The fact that a step sets in the world, and its value."""
    if name == "dig":
        return "done", True
    return "at" if name == "walk" else "tool", args[0] if args else None


class Quarry:
    """There are 16 kinds of job, and so 16 plans. With `all_differ`, each job has a shed and a pit of its own."""

    def __init__(self, npcs, all_differ=False):
        self._all_differ = all_differ
        self.tick = self.jobs = self.steps = 0
        self.workers = [dict(START) for _ in range(npcs)]
        self._chance = random.Random(npcs)
        self._durations = [[] for _ in range(npcs)]
        self._free_since = [0] * npcs
        self._doing = [None] * npcs
        self._endings, self._hirings = defaultdict(list), defaultdict(list)
        for npc in range(npcs):
            self._hirings[1 + npc % MEAN_GAP].append(npc)

    def start(self, npc, name, args, token):
        self._doing[npc] = doing = (npc, name, args, token)
        self._endings[max(self._free_since[npc] + self._durations[npc].pop(), self.tick + 1)].append(doing)

    def advance(self, hiring=True):
        """Returns `(npc, token, changes)` for each step that has ended, and `(npc, changes)` for each new job."""
        self.tick += 1
        hired = [self.hire(npc) for npc in self._hirings.pop(self.tick, ()) if hiring]
        for npc, _ in hired:
            gap = LEAST_GAP + round(self._chance.expovariate(1 / (MEAN_GAP - LEAST_GAP)))
            self._hirings[self.tick + gap].append(npc)
        ended = []
        for doing in self._endings.pop(self.tick, ()):
            npc, name, args, token = doing
            if self._doing[npc] is doing:
                fact, value = effect_of(name, args)
                self.workers[npc][fact], self._free_since[npc] = value, self.tick
                ended.append((npc, token, {fact: value}))
        self.steps += len(ended)
        return ended, hired

    def hire(self, npc):
        worker = self.workers[npc]
        kinds = [self.jobs] if self._all_differ else range(JOBS)
        job = self._chance.choice([job for job in kinds if f"shed {job}" != worker["at"]])
        worker |= (changes := {"job": job, "tool": None, "done": False})
        self._durations[npc] = [self._chance.randint(15, 25) for _ in range(5)]
        self._doing[npc], self._free_since[npc] = None, self.tick
        self.jobs += 1
        return npc, changes

    def digest(self):
        return sha256(repr(self.workers).encode()).hexdigest()

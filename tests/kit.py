"""The soldier that most tests use, and ways to read what it decided."""

import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from retinue import Action, Fact, JournalError, Machine, Mode, open_runtime
from retinue.journal import codec
from retinue.journal.reader import Reader
from retinue.planners import Goap
from retinue.state.crowd import Batch
from retinue.testing import ScriptedGame

ROOT = Path(__file__).parent.parent

hp, ammo = Fact("hp", 100), Fact("ammo", 0)
enemy_seen, enemy_down = Fact("enemy_seen", False), Fact("enemy_down", False)
in_range, in_cover, door_open = Fact("in_range", False), Fact("in_cover", False), Fact("door_open", True)

ACTIONS = [
    Action("reload", effects=[ammo.set(6)]),
    Action("approach", requires=[door_open], effects=[in_range.set(True)], cost=2),
    Action("attack", requires=[in_range, ammo > 0], effects=[enemy_down.set(True), ammo.add(-1)], repeat=True),
    Action("take_cover", requires=[ammo > 0, ~in_cover], effects=[in_cover.set(True)]),
]


def guard(planner=None):
    planner = planner or Goap(ACTIONS)
    fight = [
        Mode("retreat", when=[hp < 30], goal=[in_cover], planner=planner),
        Mode("engage", goal=[enemy_down], planner=planner),
    ]
    return Machine(Mode("combat", when=[enemy_seen], children=fight), Mode("idle", safe=True))


def pursuing(goal, planner, facts=(), **options):
    return Machine(Mode("work", goal=goal, planner=planner, **options), Mode("idle", safe=True), facts=facts)


@asynccontextmanager
async def playing(journal=None, **options):
    defaults = {"workers": "inline", "lockstep": True, "strict": True, "resume": True}
    async with open_runtime(journal, **defaults | options) as ai:
        yield ai, ScriptedGame(ai)


async def until(condition, ai):
    with trio.fail_after(30):
        while not condition():
            await ai.tick()
            await trio.sleep(0.002)


def script_soldier(game, takes=1):
    game.script("reload", {"ammo": 6}, takes=takes)
    game.script("approach", {"in_range": True}, takes=takes)
    game.script("attack", lambda _, facts: {"enemy_down": True, "ammo": facts["ammo"] - 1}, takes=takes)
    game.script("take_cover", {"in_cover": True}, takes=takes)


def entries(ai, kind, npc=None):
    return [entry for decision in ai.decisions(npc) for entry in decision.entries if entry.kind == kind]


def orders(game):
    """What a scripted game was told, in words."""
    return [str(command).partition(": ")[2] for _, command in game.orders]


def ticks_of(ai, kind, npc=None):
    return [decision.tick for decision in ai.decisions(npc) for entry in decision.entries if entry.kind == kind]


def last_round(ai, npc=None):
    """The kinds of entry in the last decision."""
    return [entry.kind for entry in list(ai.decisions(npc))[-1].entries]


def calls(plan):
    return [(step.name, *step.args) for step in plan.steps]


def names(plan):
    return [step.name for step in plan.steps]


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )


def retinue(*arguments, **options):
    return python("-m", "retinue", *arguments, **options)


def last_tick(file):
    """The last tick in a journal that may be in use, or not there yet."""
    try:
        with Reader.open(file) as reader:
            # Only the newest batch is decoded, as this is polled while a game plays.
            newest = reader.batch_body()
            return codec.decode(newest[1].packed, Batch, reader.name).tick if newest else 0
    except JournalError:
        return 0

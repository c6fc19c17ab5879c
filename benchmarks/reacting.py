"""How long NPCs keep to plans that the world has spoilt, beside the same games with reconsidering off."""

import math
import runpy
import statistics
from collections import Counter
from importlib import import_module
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from measuring import Row

from retinue import Mode, open_runtime
from retinue.scenarios.colony import Colony
from retinue.scenarios.colony.world import WORK
from retinue.scenarios.squad import Squad
from retinue.scenarios.squad.building import DOORS

OFF = "reconsidering off"


class Waste(Row):
    """A figure whose best value is 0."""

    @property
    def ratio(self):
        return self.other / self.ours if self.ours else math.inf if self.other else 1.0


class Run(NamedTuple):
    npc_ticks: int
    spells: list
    """For each time that an NPC had a doomed plan, the ticks for which it did."""
    lags: list
    """For each open command that was doomed, the ticks for which it ran on."""


class SquadJudge:
    scenario, npcs, ticks, seeds = Squad, 4, 9000, range(30)
    brain, machine = "retinue.scenarios.squad.brain", "soldier"

    @staticmethod
    def open_commands(game):
        return [item for soldier in game.sites[0].soldiers.values() for item in soldier.tasks.items()]

    @staticmethod
    def would_fail(game, action, target):
        site = game.sites[0]
        if action in ("take_cover", "outflank"):
            return not site.is_cover(target)
        if action == "enter":
            return DOORS[target] in site.barred
        return action == "bandage" and target not in site.kits


class ColonyJudge:
    scenario, npcs, ticks, seeds = Colony, 50, 6000, range(5)
    brain, machine = "retinue.scenarios.colony.brain", "colonist"

    @staticmethod
    def open_commands(game):
        return [(one.task.command, one.task) for one in game.world.colonists.values() if one.task]

    @staticmethod
    def would_fail(game, action, target):
        thing = game.world.things.get(target)
        if thing is None:
            return WORK[action].on is not None
        return (action == "draw" and thing.amount < 2) or (action in ("chop", "mine") and not thing.marked)


def without_reconsidering(judge):
    """The game's machine, built from its own file with `reconsider=False` in every mode."""

    def mode(name, **options):
        return Mode(name, **options | ({} if "children" in options else {"reconsider": False, "cheaper_by": None}))

    with patch("retinue.Mode", mode):
        return runpy.run_path(import_module(judge.brain).__file__)[judge.machine]


def play(judge, seed, machine):
    game, npc_ticks, doomed_since = judge.scenario(seed, judge.npcs), 0, {}
    spells, lags = Counter(), Counter()

    def doomed_commands():
        tasks = [(command, task) for command, task in judge.open_commands(game) if not task.cancelled]
        return [command for command, task in tasks if judge.would_fail(game, task.name, task.target)]

    def is_doomed(npc):
        steps = (step for plan in npc.plans.values() for step in plan if step.args)
        return any(judge.would_fail(game, step.name, step.args[0]) for step in steps)

    with open_runtime(workers="inline", lockstep=True, strict=True, seed=seed) as ai:
        game.cast(SimpleNamespace(spawn=lambda name, own, **options: ai.spawn(name, machine or own, **options)))
        while ai.now < judge.ticks and not game.over:
            lags.update(dict.fromkeys(doomed_commands(), 0))
            game.sense(ai)
            for command in ai.tick():
                game.obey(command)
            lags.update(doomed_commands())
            npc_ticks += len(ai.npcs)
            doomed_since = {name: doomed_since.get(name, ai.now) for name, npc in ai.npcs.items() if is_doomed(npc)}
            spells.update(list(doomed_since.items()))
            for ending in game.step():
                ai.report(*ending)
    return Run(npc_ticks, list(spells.values()), list(lags.values()))


def totals(judge, machine=None):
    runs = [play(judge, seed, machine) for seed in judge.seeds]
    spells, lags = [spell for run in runs for spell in run.spells], [lag for run in runs for lag in run.lags]
    return Run(sum(run.npc_ticks for run in runs), spells, lags)


def measure():
    for judge in (SquadJudge, ColonyJudge):
        runs, name = (totals(judge), totals(judge, without_reconsidering(judge))), judge.scenario.__name__.lower()
        shares = (10_000 * sum(run.spells) / run.npc_ticks for run in runs)
        yield Waste(f"{name}: on doomed plans, of 10,000 ticks", "ticks", *shares, OFF)
        longest = (max(run.spells, default=0) for run in runs)
        yield Waste(f"{name}: longest on a doomed plan", "ticks", *longest, OFF)
        case = f"{name}: from change to cancel, {len(runs[0].lags)} beside {len(runs[1].lags)} commands"
        yield Waste(f"{case}, mean", "ticks", *(statistics.mean(run.lags) for run in runs), OFF)
        yield Waste(f"{case}, longest", "ticks", *(max(run.lags) for run in runs), OFF)

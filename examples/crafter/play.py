"""Play Crafter with a Retinue machine, and print the benchmark's score."""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import crafter
import numpy as np
from body import Body
from mind import MIND, tell
from senses import Memory, look, paces

from retinue import Outcome, RetinueError, open_runtime


class Player:
    """Turns each view into a key."""

    def __init__(self, ai):
        self.ai, self.npc, self.memory = ai, ai.spawn("player", MIND), Memory()
        self.body, self.command, self.keys = Body(self.memory), None, None
        self.deciding = []  # the seconds that Retinue took in each turn

    def act(self, view):
        self.memory.take_in(view)
        key = self.next_key()
        started = time.perf_counter()
        tell(self.npc, self.memory)
        commands = self.ai.tick()
        self.deciding.append(time.perf_counter() - started)
        for command in commands:
            if command.cancel:
                self.ai.report(command, Outcome.CANCELLED)
                self.command = key = None
            else:
                self.command, self.keys = command, self.body.perform(command)
                key = self.next_key()
        return key or "noop"

    def next_key(self):
        try:
            return self.command and next(self.keys)
        except StopIteration as end:
            self.ai.report(self.command, Outcome.SUCCEEDED if end.value else Outcome.FAILED)
            self.command = None
            return None


def cause_of_death(env, memory):
    if env._world[env._player.pos][0] == "lava":
        return "lava"
    view = memory.view
    if any(kind == "zombie" and paces(cell, view.at) <= 1 for cell, kind in memory.creatures.items()):
        return "zombie"
    lacks = {"drink": "thirst", "food": "hunger", "energy": "exhaustion"}
    return next((cause for item, cause in lacks.items() if not view.inventory[item]), "arrow")


def play(seed, journal=None, watch=None, turns=None):
    """One episode. It stops at the 22nd achievement, after which nothing can change the score."""
    env, key, ending = crafter.Env(seed=seed), "noop", "time"
    env.reset()
    options = {"journal": journal} if journal else {}
    with open_runtime(turn_based=True, workers="inline", strict=True, **options) as ai:
        player, is_over = Player(ai), False
        while not is_over and player.memory.turn != turns:
            _, _, is_over, info = env.step(env.action_names.index(key))
            key = player.act(look(env, info))
            if watch:
                watch(env, player)
            if all(info["achievements"].values()):
                ending, is_over = "all 22", True
            elif info["inventory"]["health"] <= 0:
                ending = cause_of_death(env, player.memory)
    achieved = [name for name, count in info["achievements"].items() if count]
    return {"seed": seed, "turns": player.memory.turn, "ending": ending, "achieved": achieved}, player.deciding


def score(successes):
    """Crafter's geometric mean, from a row of 22 flags for each episode."""
    return float(np.expm1(np.log1p(100 * successes.mean(0)).mean()))


def summary(results, deciding):
    names = crafter.constants.achievements
    successes = np.array([[name in result["achieved"] for name in names] for result in results])
    resampled = np.random.default_rng(0).choice(successes, (2000, len(results)))
    return {
        "score": round(score(successes), 1),
        "interval": np.percentile([score(sample) for sample in resampled], [2.5, 97.5]).round(1).tolist(),
        "rates": dict(zip(names, (100 * successes.mean(0)).round(1).tolist(), strict=True)),
        "episodes": len(results),
        "endings": dict(Counter(result["ending"] for result in results).most_common()),
        "median_turns": float(np.median([result["turns"] for result in results])),
        "decision_ms": {
            name: round(1000 * float(value), 2)
            for name, value in zip(("median", "p99", "max"), np.percentile(deciding, [50, 99, 100]), strict=True)
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0, help="of the first episode; the others count up from it")
    parser.add_argument("--turns", type=int, help="cut each episode short")
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--watch", action="store_true", help="show the game, the mode and the plan (needs pygame)")
    parser.add_argument("--journal", type=Path, help="record to this file; with several episodes, to one for each seed")
    args = parser.parse_args()
    if args.episodes < 1 or (args.turns is not None and args.turns < 1):
        parser.error("--episodes and --turns must be at least 1")
    watch, results, deciding = None, [], []
    if args.watch:
        from window import Window

        watch = Window().show
    for seed in range(args.seed, args.seed + args.episodes):
        journal = args.journal
        if journal and args.episodes > 1:
            journal = journal.with_stem(f"{journal.stem}-{seed}")
        if journal and journal.exists():
            parser.error(f"{journal} exists: remove it, or give another name")
        try:
            result, seconds = play(seed, journal, watch, args.turns)
        except RetinueError as error:
            parser.error(str(error))
        results.append(result)
        deciding += seconds
        if not args.json:
            print(f"seed {seed}: {len(result['achieved'])} of 22 in {result['turns']} turns ({result['ending']})")
    print(json.dumps(summary(results, deciding), indent=None if args.json else 2))


if __name__ == "__main__":
    main()

"""A busy game that is sent real SIGINTs. `python -m tests.interrupted_game COUNT` tries that many in each loop."""

import asyncio
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import trio

from retinue import Action, After, Fact, Machine, Mode, Outcome, open_runtime
from retinue.planners import Goap

LOOPS = ["plain", "trio", "asyncio"]
NPCS = 30
laps, rested = Fact("laps", 0, owned=True), Fact("rested", False, owned=True)
machine = Machine(
    Mode("rest", when=[~rested], goal=[rested], planner=Goap([Action("nap", effects=[rested.set(True)])])),
    Mode("run", do=[Action("lap")], loop=True, on=[After(2, do=lambda _: [rested.set(False), laps.add(1)])]),
    facts=[laps],
)


def set_up(ai):
    async def nap(command):
        await ai.wait(1)

    ai.perform("nap", nap)
    for number in range(NPCS):
        ai.spawn(str(number), machine)
    os.write(1, b"ready\n")


def obey(ai, commands):
    for command in commands:
        ai.report(command, Outcome.SUCCEEDED)


def play_plain(file, saves):
    with open_runtime(file, resume=True, workers="inline") as ai:
        try:
            set_up(ai)
            while True:
                obey(ai, ai.tick())
        finally:
            saves.append(ai.save())


async def play_async(file, saves):
    async with open_runtime(file, resume=True, workers="inline") as ai:
        try:
            set_up(ai)
            while True:
                obey(ai, await ai.tick())
        finally:
            saves.append(ai.save())


def game(loop, file):
    """After each interrupt, the journal and the save must hold the same minds."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    while True:
        saves, states = [], []
        try:
            if loop == "plain":
                play_plain(file, saves)
            trio.run(play_async, file, saves) if loop == "trio" else asyncio.run(play_async(file, saves))
        except KeyboardInterrupt:
            for source in ({"journal": file, "resume": True}, {"save": saves[0]}):
                with open_runtime(workers="inline", **source) as ai:
                    npcs = [ai.spawn(npc, machine) for npc in ai.dormant]
                    states.append((ai.now, [(npc.modes, dict(npc.facts)) for npc in npcs]))
            os.write(1, b"whole\n" if states[0] == states[1] and len(npcs) == NPCS else b"different\n")
            if ai.now > 60:
                os.remove(file)


def interrupt(loop, times, seed=0):
    """Counts how the interrupts ended. Anything but "whole" is a fault."""
    chance, endings = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "tests.interrupted_game", loop, Path(folder, "ai.db")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, cwd=Path(__file__).parent.parent) as child:

            def answer():
                return (
                    child.stdout.readline().decode().strip() if select.select([child.stdout], [], [], 30)[0] else "hung"
                )

            try:
                while endings.total() == endings["whole"] < times and answer() == "ready":
                    time.sleep(chance.random() / 50)
                    child.send_signal(signal.SIGINT)
                    endings[answer() or "crashed"] += 1
            finally:
                child.kill()
    return dict(endings)


if __name__ == "__main__":
    if sys.argv[1] in LOOPS:
        game(*sys.argv[1:])
    for loop in LOOPS:
        print(loop, interrupt(loop, int(sys.argv[1])))

"""The inspector on large journals of the village, and what serving one costs the game that writes it.

Recording the journals takes several minutes. Set RETINUE_JOURNALS to a folder, and they are kept there for next time.
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil
import trio
from measuring import Row, percentile

from retinue import Journal
from retinue.deciding.round import apply_batch
from retinue.inspector import write_report
from retinue.journal.reader import Reader
from retinue.scenarios import play
from retinue.scenarios.village import Village

RETINUE = [sys.executable, "-m", "retinue"]
TICKS = {1000: 5000, 10_000: 1200}
STRETCH, POLL_SECONDS = 50, 0.3
"""As in the page's script."""
BLOCK, BLOCKS = 50, 24
RECOVERY = "rebuilding the whole crowd"


def seconds_of(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start


def village(folder, npcs):
    if not (file := folder / f"village-{npcs}.db").exists():
        trio.run(partial(play, Village, npcs=npcs, ticks=TICKS[npcs], workers="inline", journal=Journal(file)))
    return file


@contextmanager
def serving(file):
    with subprocess.Popen([*RETINUE, "inspect", file, "--serve", "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline().decode())[0], psutil.Process(server.pid)
        finally:
            server.kill()


def fetch(address, path="", **terms):
    with build_opener(ProxyHandler({})).open(f"{address}{path}?{urlencode(terms)}") as response:
        return json.load(response) if path else response.read()


def view_latest(address, log_read=0):
    """All that the page asks for to show the latest tick. Returns how far it has read the NPC's changes."""
    while (overview := fetch(address, "overview"))["opening"]["npc"] is None:
        time.sleep(POLL_SECONDS)
    npc, latest = overview["opening"]["npc"], {"start": overview["last"], "end": overview["last"]}
    fetch(address, "npc", npc=npc, **latest)
    fetch(address, "frame", tick=fetch(address, "frames", **latest)[-1])
    fetch(address, "roster")
    fetch(address, "timelines", start=0, count=16)
    while log_read < overview["serial"]:
        log_read = fetch(address, "changes", npc=npc, after=log_read)["serial"]
    return log_read


def first_view(file):
    """From the start of the command."""
    start = time.perf_counter()
    with serving(file) as (address, _):
        fetch(address)
        view_latest(address)
        return time.perf_counter() - start


def rebuild(file, tick):
    with Reader.open(file) as reader:
        crowd, serial = reader.checkpoint(latest=True, by=tick)
        for batch in reader.batches(serial):
            if batch.tick > tick:
                break
            apply_batch(crowd, batch)


def any_npc(file, npcs):
    """At the ticks that are furthest from a checkpoint, while the server is still reading the rest of the journal."""
    with Reader.open(file) as reader:
        ticks = [mark.tick - 1 for mark in reader.marks()[1:]]
    chance, served, told, rebuilt = random.Random(0), [], [], []
    with serving(file) as (address, _):
        fetch(address)
        for tick in ticks:
            npc, start = f"villager-{chance.randint(1, npcs)}", tick - tick % STRETCH
            served.append(seconds_of(fetch, address, "npc", npc=npc, start=start, end=start + STRETCH - 1))
    for tick in ticks:
        command = [*RETINUE, "why", file, f"villager-{chance.randint(1, npcs)}", "--tick", str(tick)]
        told.append(seconds_of(subprocess.run, command, check=True, capture_output=True))
        rebuilt.append(seconds_of(rebuild, file, tick))
    startup = statistics.median(seconds_of(subprocess.run, RETINUE, capture_output=True) for _ in range(5))
    for name, pick in (("median", statistics.median), ("slowest", max)):
        yield Row(f"any NPC of {npcs:,}, served: {name}", "s", pick(served), pick(rebuilt), RECOVERY)
        yield Row(f"retinue why, {npcs:,} NPCs: {name}", "s", pick(told), pick(rebuilt) + startup, RECOVERY)


def follow(address):
    log_read = 0
    while True:
        log_read = view_latest(address, log_read)
        time.sleep(POLL_SECONDS)


def beside_a_game(file):
    """The server is stopped for every other block of ticks. It then has those to catch up on too."""
    times, last = {True: [], False: []}, 0

    async def look_on(_, ai):
        nonlocal last
        is_served = ai.now // BLOCK % 2 == 0
        if ai.now > 2 * BLOCK:
            times[is_served].append((time.perf_counter() - last) * 1e3)
        if (ai.now + 1) % BLOCK == 0:
            (server.suspend if is_served else server.resume)()
        last = time.perf_counter()
        return True

    game = partial(play, Village, npcs=1000, workers="inline", journal=Journal(file))
    trio.run(partial(game, ticks=1))
    with serving(file) as (address, server):
        (browser := get_context("spawn").Process(target=follow, args=(address,))).start()
        try:
            trio.run(partial(game, ticks=BLOCK * BLOCKS, onlooker=look_on))
            assert browser.is_alive(), "the page's requests have failed"
        finally:
            browser.kill()
    for name, share in (("median", 0.5), ("p99", 0.99)):
        served, alone = (percentile(times[side], share) for side in (True, False))
        yield Row(f"1,000 NPCs while a page follows them: {name} tick", "ms", served, alone, "with no server")


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("RETINUE_JOURNALS", scratch))
        file = village(folder, 1000)
        offline = seconds_of(write_report, file, Path(scratch, "report.html"))
        yield Row("1,000 NPCs for 5,000 ticks: first view", "s", first_view(file), offline, "writing the offline page")
        yield from any_npc(village(folder, 10_000), 10_000)
        yield from beside_a_game(Path(scratch, "live.db"))

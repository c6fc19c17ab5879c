"""Crashes: at every commit, during recovery, and by kill -9."""

import itertools
import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from retinue import Action, Journal, JournalError, Ledger, Machine, Mode, Outcome, Phase, Settings, UsageError, replay
from retinue.journal.writer import Writer
from retinue.scenarios import play
from retinue.scenarios.guard import Guard
from tests.in_process import retinue_in_process
from tests.kit import entries, guard, last_tick, playing, retinue, ticks_of


def photograph(journal, copy):
    """The files as a crash at this moment would leave them."""
    for suffix in ("", "-wal"):
        if Path(f"{journal}{suffix}").exists():
            shutil.copy(f"{journal}{suffix}", f"{copy}{suffix}")
    return copy


@pytest.fixture
def after_each_commit(monkeypatch):
    observers, commit = [], Writer.commit

    def observed_commit(*arguments):
        commit(*arguments)
        for observer in observers:
            observer()

    monkeypatch.setattr(Writer, "commit", observed_commit)
    return observers


@pytest.mark.parametrize("plan_delay", [0, 1, 3])
async def test_a_crash_after_any_commit_and_again_in_recovery_changes_nothing(plan_delay, tmp_path, after_each_commit):
    names = (tmp_path / f"{number}.db" for number in itertools.count())

    async def run(file, ticks=130, photographs=0):
        taken = []
        after_each_commit[:] = [lambda: len(taken) < photographs and taken.append(photograph(file, next(names)))]
        journal = Journal(file, checkpoint_ticks=25)
        summary = await play(Guard, ticks=ticks, journal=journal, workers="inline", plan_delay=plan_delay, strict=True)
        return summary, taken

    whole, crashes = await run(next(names), photographs=999)
    assert len(crashes) >= 130
    for crashed in crashes:
        _, again = await run(crashed, ticks=min(last_tick(crashed) + 1, 130), photographs=1)
        resumed = again[0] if again else crashed
        assert (await run(resumed))[0] == whole
    assert replay(resumed, Guard(0, 1).machine_for).difference is None


async def test_the_three_places_to_crash_in_a_turn_to_retreat(tmp_path):
    file = tmp_path / "live.db"
    async with playing(file) as (ai, game):
        npc = ai.spawn("g", guard())
        await game.run()
        npc.observe(enemy_seen=True, hp=20)
        before_entry = photograph(file, tmp_path / "before.db")
        await game.run()
        between = photograph(file, tmp_path / "between.db")
        await game.run()
        after_adoption = photograph(file, tmp_path / "after.db")
        [(_, reload)] = game.orders

    async with playing(before_entry) as (ai, game):
        assert ai.spawn("g", guard()).mode == "idle"

    for _ in range(2):  # the result is computed but never adopted, and a second recovery goes the same way
        async with playing(between) as (ai, game):
            npc = ai.spawn("g", guard())
            assert (await ai.tick(), npc.mode, npc.phase, npc.tree) == ([], "combat/retreat", Phase.PLANNING, None)
    async with playing(between) as (ai, game):
        ai.spawn("g", guard())
        await game.run(2)
        assert game.orders == [(3, reload)]
        assert (ticks_of(ai, "entered"), ticks_of(ai, "queried")) == ([1, 2, 2], [2])

    async with playing(after_adoption) as (ai, game):
        npc = ai.spawn("g", guard())
        [again] = await ai.tick()
        assert (again.id, again.redelivered, npc.tree.tip().name) == (reload.id, True, "reload")
        npc.observe(ammo=6)
        ai.report(again, Outcome.SUCCEEDED)
        assert [command.name for command in await ai.tick()] == ["take_cover"]


@pytest.mark.parametrize(("asleep", "rejected_at"), [(0, 5), (9, 12)])
async def test_recovery_never_extends_a_wait_for_capacity(asleep, rejected_at, tmp_path):
    options = {"settings": Settings(max_trees=1)}
    hog = Machine(Mode("busy", do=[Action("hog")]))
    async with playing(tmp_path / "a.db", **options) as (ai, game):
        ai.spawn("hog", hog)
        ai.spawn("g", guard(), enemy_seen=True)
        await game.run(2)
    async with playing(tmp_path / "a.db", **options) as (ai, game):
        ai.spawn("hog", hog)
        await game.run(1 + asleep)
        assert ai.dormant == ("g",)
        if asleep:
            game.finish("hog")
        ai.spawn("g", guard())
        await game.run(3 if not asleep else 1)
        assert (ticks_of(ai, "failed"), entries(ai, "adopted", "g")) == ([rejected_at], [])


async def test_a_game_that_has_moved_on_is_not_sent_what_has_gone_stale(tmp_path):
    async with playing(tmp_path / "a.db") as (ai, game):
        ai.spawn("g", guard(), enemy_seen=True, ammo=6)
        await game.run(2)
    async with playing(tmp_path / "a.db") as (ai, game):
        ai.spawn("g", guard()).observe(enemy_seen=False)
        assert [(command.name, command.cancel) for command in await ai.tick()] == [("approach", True)]


async def test_a_game_with_its_own_database_does_each_command_once(tmp_path):
    done = []
    async with playing(tmp_path / "a.db") as (ai, _):
        ai.spawn("g", guard(), enemy_seen=True, hp=1)
        ledger = Ledger(ai.report)
        await ai.tick()
        done += ledger.admit(await ai.tick())
        ledger.report(done[0], Outcome.SUCCEEDED)  # the game stores this, and the runtime never does
        stored = ledger.save()
    async with playing(tmp_path / "a.db") as (ai, _):
        ai.spawn("g", guard()).observe(ammo=6)
        ledger = Ledger(ai.report, stored)
        for _ in range(3):
            done += ledger.admit(await ai.tick())
    assert [command.name for command in done] == ["reload", "take_cover"]


async def test_a_removed_npcs_cancel_survives_a_crash_although_nobody_spawns_it(tmp_path):
    async with playing(tmp_path / "a.db") as (ai, game):
        npc = ai.spawn("g", guard(), enemy_seen=True)
        await game.run(2)
        npc.remove()
        await ai.tick()
        await ai.tick()
    async with playing(tmp_path / "a.db") as (ai, game):
        [cancel] = await ai.tick()
        assert (cancel.cancel, cancel.redelivered, ai.dormant) == (True, True, ())
        ai.report(cancel, Outcome.CANCELLED)
        await ai.tick()
        assert len(entries(ai, "departed")) == 1


async def test_the_games_state_comes_back_with_its_tick_and_cannot_be_skipped(tmp_path):
    async with playing(tmp_path / "a.db") as (ai, _):
        assert ai.game_state is None
        await ai.tick(b"one")
        await ai.tick(b"two")
        with pytest.raises(UsageError, match="every tick or to none"):
            await ai.tick()
    async with playing(tmp_path / "a.db") as (ai, _):
        assert (ai.game_state, ai.now) == (b"two", 2)


@pytest.mark.parametrize(
    ("game", "ticks"),
    [
        ("guard --npcs 12", 1200),
        ("aliens", 1500),
        ("btl --npcs 30", 1500),
        ("strategy", 700),
        ("colony --npcs 20", 800),
        ("squad --npcs 8", 1200),
    ],
)
def test_kill_9_at_random_moments(game, ticks, tmp_path):
    arguments = ["run", *game.split(), "--ticks", str(ticks), "--json"]
    whole = json.loads(retinue_in_process(*arguments, "--workers", "inline").stdout)
    file, chance, killed_at = tmp_path / "g.db", random.Random(1), []
    for workers in ("inline", "thread", "process", "inline"):
        command = [sys.executable, "-m", "retinue", *arguments, "--workers", workers, "--journal", file]
        target = max(killed_at, default=0) + chance.randint(1, whole["ticks"] // 8)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and last_tick(file) < target:
                time.sleep(chance.random() / 100)
            process.kill()
        killed_at.append(last_tick(file))
    assert killed_at[0] < whole["ticks"], "the game must have been killed in mid-run"
    assert json.loads(retinue(*arguments, "--journal", file).stdout) == whole
    assert retinue_in_process("replay", file).stdout.startswith("identical")


async def test_history_is_bounded_and_what_is_kept_still_resumes_and_replays(tmp_path):
    def journal(name):
        return Journal(tmp_path / name, keep_ticks=200, checkpoint_ticks=50)

    await play(Guard, ticks=500, npcs=3, journal=journal("short.db"), workers="inline")
    for ticks in (1234, 2500):
        resumed = await play(Guard, ticks=ticks, npcs=3, journal=journal("long.db"), workers="inline")
    assert resumed == await play(Guard, ticks=2500, npcs=3, workers="inline")
    assert (tmp_path / "long.db").stat().st_size < 1.5 * (tmp_path / "short.db").stat().st_size
    replayed = replay(tmp_path / "long.db", Guard(0, 3).machine_for)
    assert (replayed.first_tick, replayed.last_tick, replayed.difference) == (2301, 2500, None)


async def test_the_journal_in_memory_is_bounded():
    async with playing() as (ai, game):
        game.script("step")
        ai.spawn("g", Machine(Mode("pace", do=[Action("step")], loop=True)))
        await game.run(2200)
        assert next(ai.decisions()).tick == 1001


async def test_a_save_cannot_overwrite_a_journal(tmp_path):
    async with playing(tmp_path / "a.db") as (ai, game):
        await game.run()
        save = ai.save()
    with pytest.raises(JournalError, match="already holds a game"):
        async with playing(tmp_path / "a.db", save=save):
            pass

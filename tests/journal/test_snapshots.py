"""After a clean exit, a large journal reopens from the crowd as it was left, and plays on as it would without that."""

import gc
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from retinue import Action, Fact, Journal, JournalError, Machine, Mode, Outcome, Step, open_runtime, read_log, replay
from retinue.journal import checkpoints, reader, schema
from tests.test_loading_changes_nothing import NPCS, machine, meddle

note = Fact("note", "")
scribe = Machine(Mode("write", do=[Action("dip"), Action("scratch")], loop=True), facts=[note])


def opened(journal, **options):
    return open_runtime(journal, workers="inline", lockstep=True, strict=True, resume=True, **options)


def sql(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def recovered_ticks(monkeypatch):
    ticks, apply_batch = [], reader.apply_batch
    monkeypatch.setattr(
        reader, "apply_batch", lambda crowd, batch: (ticks.append(batch.tick), apply_batch(crowd, batch))
    )
    return ticks


def write_a_lot(ai, world=None):
    ada = ai.spawn("ada", scribe)
    for _ in range(30):
        ada.observe(note=f"{ai.now + 1:<20000}")
        commands = ai.tick(world)
    return ada, commands


@pytest.fixture
def file(tmp_path):
    with opened(Journal(tmp_path / "a.db", checkpoint_ticks=40)) as ai:
        ada, _ = write_a_lot(ai)
        for page in range(30):
            ada.observe(note=f"{page:<20000}")
            ai.tick()
    return tmp_path / "a.db"


def test_no_tick_is_gone_through_again_and_the_calls_since_the_last_count_once(tmp_path, recovered_ticks):
    with opened(tmp_path / "a.db") as ai:
        ada, _ = write_a_lot(ai)
        ai.report("1.1.0", Outcome.SUCCEEDED)
        ada.observe(note="the end")
    with opened(tmp_path / "a.db") as ai:
        assert ai.dormant == ("ada",)
    with opened(tmp_path / "a.db") as ai:
        assert ai.spawn("ada", scribe).facts[note] == "the end"
        assert (list(map(str, ai.tick())), ai.now, recovered_ticks) == (["ada: scratch"], 31, [])
    assert replay(tmp_path / "a.db", scribe).difference is None


@pytest.mark.parametrize("says_more", [False, True])
def test_a_stored_world_finds_the_minds_as_they_were_at_its_own_tick(says_more, tmp_path, recovered_ticks):
    with opened(tmp_path / "a.db") as ai:
        ada, _ = write_a_lot(ai, b"world")
        if says_more:
            ada.observe(note="too late")
    with opened(tmp_path / "a.db") as ai:
        assert (ai.spawn("ada", scribe).facts[note].strip(), ai.game_state) == ("30", b"world")
        ai.tick(b"world")
        assert (ai.now, bool(recovered_ticks)) == (30, says_more)


def test_a_crash_after_reopening_does_not_go_back_to_the_exit_before(file, tmp_path_factory):
    with opened(file) as ai:
        ai.spawn("ada", scribe).observe(note="later")
        ai.tick()
        crashed = shutil.copytree(file.parent, tmp_path_factory.mktemp("crash"), dirs_exist_ok=True)
    with opened(crashed / file.name) as ai:
        assert (ai.spawn("ada", scribe).facts[note], ai.now) == ("later", 61)


def play_in_sittings(seed, file):
    chance, mind, present, running, story = random.Random(seed), machine(), list(NPCS), {}, []
    for _ in range(12):
        with opened(file, plan_delay=seed % 3) as ai:
            npcs = {name: ai.spawn(name, mind, squad=str(name < "d")) for name in present}
            for _ in range(chance.randrange(6)):
                commands = ai.tick()
                story.append((ai.now, commands))
                running |= {command.id: command for command in commands}
                if chance.random() < 0.7:
                    for command in [command for command in running.values() if chance.random() < 0.4]:
                        ai.report(running.pop(command.id), Outcome.SUCCEEDED)
                    meddle(ai, npcs, present, chance)
    return story, list(read_log(file))


@pytest.mark.parametrize("seed", range(10))
def test_a_random_game_goes_the_same_way_with_snapshots(seed, tmp_path, monkeypatch, recovered_ticks):
    without = play_in_sittings(seed, tmp_path / "a.db")
    assert recovered_ticks
    recovered_ticks.clear()
    monkeypatch.setattr(checkpoints, "WORTHWHILE_BYTES", 0)
    assert (play_in_sittings(seed, tmp_path / "b.db"), recovered_ticks) == (without, [])


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE snapshot SET body = zeroblob(99)",
        "UPDATE batches SET body = zeroblob(99) WHERE serial = 41",
        "DELETE FROM batches WHERE serial = 41",
        "UPDATE checkpoints SET body = zeroblob(99) WHERE tick = 40",
        "DELETE FROM checkpoints",
    ],
)
def test_damage_to_what_any_recovery_may_need_is_found_in_a_large_journal(damage, file, monkeypatch):
    monkeypatch.setattr(schema, "WHOLLY_CHECKED_BYTES", 0)
    sql(file, damage)
    with pytest.raises(JournalError, match="damaged"), opened(file):
        pass
    assert gc.isenabled()


def test_damage_to_old_history_is_found_on_opening_or_in_a_large_journal_on_reading(file, monkeypatch):
    sql(file, "UPDATE batches SET body = zeroblob(99) WHERE serial = 40")
    with pytest.raises(JournalError, match="damaged"), opened(file):
        pass
    monkeypatch.setattr(schema, "WHOLLY_CHECKED_BYTES", 0)
    with opened(file) as ai:
        assert ai.now == 60
    with pytest.raises(JournalError, match="damaged"):
        list(read_log(file))


def test_stored_steps_that_python_calls_equal_stay_as_they_were():
    word = Fact("word", None)
    echo = Machine(Mode("say", do=lambda context: [Step("say", (context.facts[word],))]), facts=[word])
    words = [1, True, 1.0, 1]
    with opened(None) as ai:
        for at, said in enumerate(words):
            ai.spawn(at, echo, word=said)
        ai.tick()
        save = ai.save()
    with opened(None, save=save) as ai:
        assert repr([ai.spawn(at, echo).steps[0].args[0] for at in range(4)]) == repr(words)

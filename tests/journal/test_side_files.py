"""The files beside a journal: a log that is lost or damaged, the lock, and backups."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from retinue import Action, Journal, JournalError, Machine, Mode, Outcome, back_up, open_runtime, read_log
from tests.kit import python, retinue

smith = Machine(Mode("forge", do=[Action("hammer")], loop=True))
FRAME = 24 + 4096


def opened(file, resume=True):
    return open_runtime(file, resume=resume, workers="inline")


def hammer(ai, ticks):
    for _ in range(ticks):
        for command in ai.tick():
            ai.report(command, Outcome.SUCCEEDED)


def tick_of(file, resume=True):
    with opened(file, resume) as ai:
        return ai.now


@pytest.fixture
def crashed(tmp_path):
    """The folder as a crash after tick 100 leaves it."""
    (live := tmp_path / "live").mkdir()
    with opened(live / "ai.db") as ai:
        ai.spawn("smith", smith)
        hammer(ai, 100)
        return shutil.copytree(live, tmp_path / "crashed") / "ai.db"


def spoil_log(file, change):
    log = Path(f"{file}-wal")
    log.write_bytes(change(log.read_bytes()))


def flipped(at):
    return lambda log: log[:at] + bytes([log[at] ^ 1]) + log[at:][1:]


LOSSES = {
    "deleted": lambda file: Path(f"{file}-wal").unlink(),
    "not copied": lambda file: [side.unlink() for side in file.parent.glob("ai.db-*")],
    "emptied": lambda file: spoil_log(file, lambda _: b""),
    "header": lambda file: spoil_log(file, flipped(17)),
    "one bit": lambda file: spoil_log(file, flipped(32 + 20 * FRAME + 2000)),
    "one block": lambda file: spoil_log(file, lambda log: log[:81920] + bytes(4096) + log[86016:]),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_ticks_are_refused_until_the_program_asks_to_salvage(loss, crashed):
    LOSSES[loss](crashed)
    before = crashed.read_bytes()
    list(read_log(crashed))  # a reader must not cover the loss up
    for attempt in (tick_of, tick_of, lambda file: back_up(file, file.with_name("copy.db"))):
        with pytest.raises(JournalError, match=r'-wal file.*survives is \d+.*resume="salvage"') as refusal:
            attempt(crashed)
    assert crashed.read_bytes() == before
    survivor = tick_of(crashed, "salvage")
    assert f"survives is {survivor}." in str(refusal.value)
    assert (survivor > 0) == loss.startswith("one")
    assert (tick_of(crashed), crashed.with_name("ai.old-1.db").read_bytes()) == (survivor, before)


@pytest.mark.parametrize("tear", [lambda log: log[:-1], lambda log: log[: len(log) // 2], flipped(-50)])
def test_a_torn_tail_opens_and_is_mentioned(tear, crashed, caplog):
    spoil_log(crashed, tear)
    assert 30 < tick_of(crashed) < 100
    assert "had reached tick 100" in caplog.text


def test_a_log_that_another_sqlite_program_took_in_is_not_missed(crashed, caplog):
    with closing(sqlite3.connect(crashed)) as connection:
        connection.execute("PRAGMA integrity_check").fetchall()
    assert (Path(f"{crashed}-wal").exists(), tick_of(crashed), caplog.text) == (False, 100, "")


def test_a_game_that_copies_its_own_folder_still_keeps_others_out(tmp_path):
    (folder := tmp_path / "saves").mkdir()
    with opened(file := folder / "ai.db") as ai:
        ai.spawn("smith", smith)
        hammer(ai, 10)
        shutil.copytree(folder, tmp_path / "copy")
        assert "in use by another runtime" in retinue("run", "guard", "--journal", file).stderr
        if sys.platform == "linux":  # a program that believed itself alone would delete the log as it closed
            python(
                "-c", f"import sqlite3; c = sqlite3.connect({str(file)!r}); c.execute('PRAGMA quick_check'); c.close()"
            )
        hammer(ai, 10)
        assert tick_of(shutil.copytree(folder, tmp_path / "crash") / "ai.db") == 20


def test_a_running_journal_is_backed_up_into_one_file(tmp_path):
    (backups := tmp_path / "backups").mkdir()
    (diary := tmp_path / "diary.txt").write_text("dear diary")
    with opened(file := tmp_path / "ai.db") as ai:
        ai.spawn("smith", smith)
        hammer(ai, 10)
        back_up(file, copy := backups / "ai.db")
        assert (list(backups.iterdir()), tick_of(copy)) == ([copy], 10)
        hammer(ai, 10)
        back_up(file, copy)
        assert retinue("backup", file, backups / "second.db").returncode == 0
        for target, says in {file: "in use", diary: "not a Retinue journal"}.items():
            with pytest.raises(JournalError, match=says):
                back_up(file, target)
        hammer(ai, 1)
    assert (tick_of(copy), tick_of(file), diary.read_text()) == (20, 21, "dear diary")


@pytest.mark.skipif(os.name != "posix", reason="there, such a path is a real share")
def test_a_path_like_a_windows_share_reopens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, "resolve", lambda path, strict=False: path)
    for file in (r"\\nas\saves\ai.db", f"/{tmp_path}/ai.db"):
        with opened(file) as ai:
            ai.tick()
        assert tick_of(file) == 1


@pytest.mark.parametrize("fsync", [False, True])
def test_flushes_ask_macos_to_go_past_the_drives_cache(fsync, tmp_path, monkeypatch):
    connections, connect = [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connections.append(connect(*a, **k)) or connections[-1])
    with opened(Journal(tmp_path / "ai.db", fsync=fsync)):
        writing, flushing = connections
        assert writing.execute("PRAGMA fullfsync").fetchone() == (fsync,)
        assert flushing.execute("PRAGMA checkpoint_fullfsync").fetchone() == (1,)

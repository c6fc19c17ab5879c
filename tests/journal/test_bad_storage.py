"""Storage that cannot be used: a clear error, no command, and the file left as it was."""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from retinue import JournalError, open_runtime, read_log
from tests.in_process import retinue_in_process
from tests.kit import ROOT, guard, playing, python, retinue

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX limits and permissions")


@pytest.fixture
async def file(tmp_path):
    async with playing(tmp_path / "a.db", seed=7) as (ai, game):
        ai.spawn("g", guard(), enemy_seen=True)
        await game.run(300)
    return tmp_path / "a.db"


def sql(statement):
    def spoil(file):
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.executescript(statement)

    return spoil


def flip_a_fact(file):
    file.write_bytes(file.read_bytes().replace(b"combat/engage", b"combat/enrage"))  # some may be in freed space


SPOILERS = {
    "text": (lambda file: file.write_text("dear diary\n" * 50), "not a Retinue journal"),
    "one byte": (lambda file: file.write_text("x"), "not a Retinue journal"),
    "another database": (sql("PRAGMA application_id = 0"), "another program's database"),
    "newer": (sql("PRAGMA user_version = 4"), "format 4.*upgrade"),
    "truncated": (lambda file: file.write_bytes(file.read_bytes()[:9000]), "damaged"),
    "flipped": (flip_a_fact, "damaged: a checksum"),
    "gap": (sql("DELETE FROM batches WHERE serial = 9"), "batch 9 is missing"),
    "no table": (sql("DROP TABLE checkpoints"), "damaged"),
}


def folder_of(file):
    return {path.name: path.read_bytes() for path in file.parent.iterdir()}


@pytest.mark.parametrize("spoiler", SPOILERS)
async def test_a_file_that_cannot_be_resumed_is_refused_and_left_alone(spoiler, file):
    spoil, says = SPOILERS[spoiler]
    spoil(file)
    before = folder_of(file)
    with pytest.raises(JournalError, match=f"a.db.*{says}"):
        async with playing(file):
            pass
    assert folder_of(file) == before


@pytest.mark.parametrize(
    ("arguments", "says"), [("--seed 1", "seed 0, not 1"), ("--npcs 2", "--npcs 1, not 2"), ("", "another game")]
)
def test_a_journal_of_another_game_is_refused_and_left_alone(arguments, says, tmp_path):
    file = tmp_path / "a.db"
    if arguments:
        retinue_in_process("run", "guard", "--ticks", 5, "--workers", "inline", "--journal", file)
    else:
        python("-c", f"import retinue\nwith retinue.open_runtime({str(file)!r}, workers='inline') as ai: ai.tick()")
    before = folder_of(file)
    done = retinue("run", "guard", "--journal", file, *arguments.split())
    assert (done.returncode, done.stdout, folder_of(file)) == (2, "", before)
    assert says in done.stderr


async def test_a_second_runtime_is_refused_but_a_reader_is_not(file):
    (link := file.with_name("link.db")).symlink_to(file)
    async with playing(file) as (ai, game):
        ai.spawn("g", guard()).observe(enemy_seen=False)
        with pytest.raises(JournalError, match="in use by another runtime"):
            async with playing(link):
                pass
        assert "in use by another runtime" in retinue("run", "guard", "--journal", file).stderr
        await game.run()
        assert json.loads(retinue("log", file, "--json").stdout.splitlines()[-1])["tick"] == 301
        await game.run()


async def test_odd_characters_in_a_journals_name(tmp_path):
    file = tmp_path / "曹操 #1?mode=rw%20.db"
    for _ in range(2):
        async with playing(file) as (ai, game):
            ai.spawn("g", guard())
            await game.run()
    assert ([decision.kind for decision in read_log(file)], list(tmp_path.iterdir())) == (["entered"], [file])


@posix_only
def test_a_full_disk_stops_the_runtime_and_loses_nothing(tmp_path):
    script = f"""
import pathlib, resource, signal
from retinue import *
machine = Machine(Mode("pace", do=[Action("step")], loop=True))
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
with open_runtime({str(tmp_path / "a.db")!r}, workers="inline") as ai:
    ai.spawn("g", machine)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
    given = []
    for _ in range(2):
        try:
            while True:
                given += ai.tick()
                ai.report(given[-1], Outcome.SUCCEEDED)
        except JournalError as error:
            print(error)
    rescued = ai.save()
committed = [e.command for d in read_log({str(tmp_path / "a.db")!r}) for e in d.entries if e.kind == "issued"]
assert committed == [command.id for command in given] and len(given) > 3
with open_runtime(save=rescued, workers="inline") as ai:
    ai.spawn("g", machine)
    assert [command.id for command in ai.tick()] == [f"1.{{len(given) + 1}}.0"]
"""
    done = python("-c", script)
    assert done.stderr == ""
    first, second = done.stdout.splitlines()
    assert "the disk is full" in first
    assert second.startswith("the runtime has stopped")


@posix_only
@pytest.mark.parametrize("locked", ["folder", "file"])
async def test_a_read_only_journal_can_be_read_but_not_resumed(locked, file):
    script = """
import os, sys
from retinue import JournalError, open_runtime, read_log
if os.geteuid() == 0:
    os.setuid(65534)  # root may write anywhere
print(len(list(read_log(sys.argv[1]))))
try:
    with open_runtime(sys.argv[1], resume=True, workers="inline"):
        pass
except JournalError as error:
    print(error)
"""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(file, folder))
        copy.chmod(0o444 if locked == "file" else 0o666)
        copy.parent.chmod(0o555 if locked == "folder" else 0o777)
        done = python("-c", script, copy, cwd=ROOT)
        assert folder_of(copy) == folder_of(file)
    assert done.stdout.startswith("2\n"), done.stderr
    assert "read-only" in done.stdout


def test_an_error_that_is_not_the_disks_is_not_blamed_on_it(tmp_path):
    with open_runtime(tmp_path / "a.db", workers="inline") as ai:
        ai._ticker.writer._connection.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)
        with pytest.raises(JournalError, match=r"a.db cannot be used \(not authorized\)"):
            ai.tick()


@posix_only
async def test_running_out_of_files_is_named(file):
    script = """
import resource, sys
from retinue import JournalError, read_log
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try:
    list(read_log(sys.argv[1]))
except JournalError as error:
    print(error)
"""
    assert "cannot be opened: Too many open files" in python("-c", script, file).stdout

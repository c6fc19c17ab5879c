import json
import shutil

import pytest

from retinue import open_runtime, read_log
from tests.in_process import retinue_in_process
from tests.kit import ROOT, retinue

OWN_SCENARIO = """
from retinue import Action, Fact, Machine, Mode, Outcome
from retinue.planners import Goap
from retinue.scenarios import Scenario

fed = Fact("fed", False)
print("loaded")

class Lunch(Scenario):
    eaten, order = False, None
    def machine_for(self, npc):
        eat = Action("eat", effects=[fed.set(True)], cost=lambda facts: 2)
        return Machine(Mode("[bold]eat", goal=[fed], planner=Goap([eat])))
    def cast(self, ai): ai.spawn("曹操\\x1b[2J", self.machine_for(""))
    def sense(self, ai): ai.npcs["曹操\\x1b[2J"].observe(fed=self.eaten)
    def obey(self, command): self.order = command.id
    def step(self):
        if self.order:
            yield self.order, Outcome.SUCCEEDED, ""
            self.eaten, self.order = True, None
    def dump(self): return bytes([self.eaten])
    def load(self, world): self.eaten = bool(world[0])

class Broken(Lunch):
    def step(self): return 1 / 0
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_SCENARIO, encoding="utf-8")
    return tmp_path


def test_run_narrates_and_log_lists_the_decisions(tmp_path):
    story = retinue("run", "guard", "--workers", "process", "--journal", "guard.db", cwd=tmp_path)
    assert (story.returncode, story.stderr) == (0, "")
    assert "adopts [reload, take_cover]" in story.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["guard.db"]
    lines = [json.loads(line) for line in retinue("log", "guard.db", "--json", cwd=tmp_path).stdout.splitlines()]
    assert [line["position"] for line in lines] == list(range(1, len(lines) + 1))
    assert lines[1].items() >= {"tick": 2, "npc": "guard-1", "round": 2, "kind": "adopted"}.items()
    assert "commands reload" in retinue("log", "guard.db", "--npc", "guard-1", cwd=tmp_path).stdout


def test_a_users_scenario_runs_and_its_text_stays_text(folder):
    story = retinue("run", "mine.py:Lunch", "--ticks", 5, "--realtime", "--journal", "a.db", cwd=folder).stdout
    assert "曹操\\x1b[2J enters [bold]eat" in story
    assert "\x1b" not in story + retinue("log", "a.db", cwd=folder).stdout
    summary = json.loads(retinue("run", "mine.py:Lunch", "--ticks", 5, "--json", cwd=folder).stdout)
    assert summary.items() >= {"scenario": "user:Lunch", "ticks": 5, "plans": 1, "commands": 1}.items()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("run gaurd", "Did you mean 'guard'"),
        ("run guard --workers gpu", "'gpu' is not one of"),
        ("run guard --npcs 0", "--npcs"),
        ("run guard --journal nowhere/g.db", "folder does not exist"),
        ("run missing.py:Game", "no file missing.py"),
        ("run mine.py:lunch", "Did you mean 'Lunch'"),
        ("run mine.py:fed", "not a subclass"),
        ("run mine.py:Broken --workers inline", "mine.py, line 25: ZeroDivisionError"),
        ("log missing.db", "does not exist"),
        ("log mine.py", "not a Retinue journal"),
        ("inspect mine.py --serve", "not a Retinue journal"),
        ("inspect a.db --serve --from 3", "omit -o, --npc, --from and --to"),
        ("inspect a.db --port 80", "--port goes with --serve"),
    ],
)
def test_a_mistake_gets_one_line(arguments, says, folder):
    done = retinue(*arguments.split(), cwd=folder)
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    assert says in line


@pytest.fixture
def saves(tmp_path, monkeypatch):
    """A folder with a.db, and the bytes of things that must not be lost."""
    monkeypatch.chdir(tmp_path)
    retinue_in_process("run", "guard", "--ticks", 9, "--workers", "inline", "--journal", "a.db")
    with open_runtime("other.db", workers="inline") as ai:
        ai.tick()
        save = ai.save()
    journal = (tmp_path / "other.db").read_bytes()
    return {"journal": journal, "save": save, "wrapped save": json.dumps({"ai": save.hex()}).encode()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


WRITERS = ["inspect a.db -o {}", "backup a.db {}", "run guard --workers inline --journal {} --salvage"]


@pytest.mark.parametrize("kind", ["journal", "save", "wrapped save"])
def test_no_command_overwrites_a_journal_or_a_save(kind, saves, tmp_path):
    (tmp_path / "report.html").write_bytes(saves[kind])
    (tmp_path / "link").symlink_to("report.html")
    before = contents(tmp_path)
    for command in ["inspect a.db", *(writer.format(name) for writer in WRITERS for name in ("report.html", "link"))]:
        done = retinue_in_process(*command.split())
        assert (done.returncode, len(done.stderr.splitlines()), contents(tmp_path)) == (2, 1, before), command


@pytest.mark.parametrize("suffix", ["-wal", "-shm", "-journal", "-lock"])
@pytest.mark.parametrize("kind", ["journal", "save"])
def test_no_command_takes_a_journal_or_a_save_for_a_side_file(kind, suffix, saves, tmp_path):
    (tmp_path / f"new{suffix}").write_bytes(saves[kind])
    before = contents(tmp_path)
    commands = [writer.format(f"a.db{suffix}") for writer in WRITERS] + [writer.format("new") for writer in WRITERS[1:]]
    for command in commands:
        done = retinue_in_process(*command.split())
        assert (done.returncode, suffix in done.stderr, contents(tmp_path)) == (2, True, before), command
    shutil.copy("a.db", "new")
    for command in ("log new", "backup new copy", WRITERS[2].format("new")):
        retinue_in_process(*command.split())
        assert (tmp_path / f"new{suffix}").read_bytes() == saves[kind], command


def test_a_page_replaces_a_page_and_a_backup_an_empty_file(saves, tmp_path):
    (tmp_path / "b.db").touch()
    (tmp_path / "b.db-copy").write_bytes(saves["journal"])
    for command in ("inspect a.db", "inspect a.db", "backup a.db b.db"):
        assert retinue_in_process(*command.split()).returncode == 0
    assert list(read_log("b.db")) == list(read_log("a.db")) != []
    assert (tmp_path / "b.db-copy").read_bytes() == saves["journal"]


SAVED_AT_ONCE = """
import os
from retinue.scenarios.{0} import {1}

class Mine({1}):
    def __init__(self, seed, npcs, *source):
        super().__init__(seed, npcs, *source)
        print("built with", npcs, len(source))

    def cast(self, ai):
        super().cast(ai)
        os.utime(__file__, (1, 1 + os.path.getmtime(__file__)))
"""


@pytest.mark.parametrize(
    ("game", "options", "built_with"),
    [
        ("btl", ["--file", ROOT / "retinue/scenarios/btl/border_war.toml"], "0 1"),
        ("btl", [], "0 0"),
        ("strategy", ["--file", ROOT / "retinue/scenarios/strategy/four_realms.toml"], "0 1"),
        ("strategy", ["--npcs", 3], "3 0"),
    ],
)
def test_a_reload_builds_the_scenario_as_it_was_begun_even_in_a_resumed_game(tmp_path, game, options, built_with):
    (tmp_path / "mine.py").write_text(SAVED_AT_ONCE.format(game, game.title()))
    command = ["run", "mine.py:Mine", "--reload", "--journal", "a.db", "--workers", "inline", "--json"]
    for more in (["--ticks", 2, *options], ["--ticks", 4]):
        *built, outcome = retinue(*command, *more, cwd=tmp_path).stderr.splitlines()
        assert (set(built), outcome.partition(": ")[2]) == ({f"built with {built_with}"}, "reloaded")

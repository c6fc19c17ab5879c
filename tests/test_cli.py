import json

import pytest

from tests.kit import retinue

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

"""Opening a journal that holds a game: going on, starting afresh, and what a clean exit keeps."""

import pytest

from retinue import Action, DefinitionError, Fact, JournalError, Machine, Mode, On, Outcome, Step, open_runtime, replay
from tests.kit import ROOT, python

hp = Fact("hp", 100)
shopper = Machine(
    Mode("shop", do=[Action("pay")], on=[On("bell", do=lambda _: Step("turn"))], on_exit=lambda _: Step("wave")),
    facts=[hp],
)


def opened(file, **options):
    return open_runtime(file, workers="inline", **options)


@pytest.fixture
def file(tmp_path):
    with opened(tmp_path / "ai.db") as ai:
        ai.spawn("ada", shopper, hp=10)
        ai.tick()
    return tmp_path / "ai.db"


def test_a_game_without_its_world_is_refused_until_the_program_chooses(file):
    before = file.read_bytes()
    with pytest.raises(JournalError, match=r"tick 1, but not its world.*resume=True.*resume=False"), opened(file):
        pass
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)
    with opened(file, resume=True) as ai:
        assert ai.spawn("ada", shopper, hp=100).facts["hp"] == 10


def test_starting_afresh_keeps_every_old_game_aside(file):
    for health in (20, 30):
        with opened(file, resume=False, seed=health) as ai:
            assert (ai.now, ai.spawn("ada", shopper, hp=health).facts["hp"]) == (0, health)
            ai.tick()
    for name, health in {"ai.old-1.db": 10, "ai.old-2.db": 20, "ai.db": 30}.items():
        with opened(file.with_name(name), resume=True) as ai:
            assert ai.spawn("ada", shopper).facts["hp"] == health


def test_starting_afresh_moves_a_damaged_journal_but_no_other_file(file):
    file.write_bytes(file.read_bytes()[:5000])
    (diary := file.with_name("diary.txt")).write_text("dear diary")
    with opened(file, resume=False), pytest.raises(JournalError, match="not a Retinue"), opened(diary, resume=False):
        pass
    assert sorted(path.name for path in file.parent.iterdir()) == ["ai.db", "ai.old-1.db", "diary.txt"]


def test_a_journal_in_which_nothing_happened_needs_no_choice_and_a_wrong_one_is_named(tmp_path):
    for _ in range(2):
        with opened(tmp_path / "ai.db") as ai:
            assert ai.now == 0
    with pytest.raises(DefinitionError, match="resume is True, False"), opened(None, resume="no"):
        pass


def test_the_readmes_guard_plays_to_its_end_on_a_second_run(tmp_path):
    for _ in range(2):
        assert "guard-1: take_cover" in python(ROOT / "examples/guard.py", cwd=tmp_path).stdout


@pytest.mark.parametrize("idle_openings", [0, 2])
def test_a_clean_exit_keeps_the_calls_since_the_last_tick(idle_openings, tmp_path):
    file = tmp_path / "ai.db"
    with opened(file) as ai:
        buyer, dead = ai.spawn("buyer", shopper), ai.spawn("dead", shopper)
        for command in ai.tick():
            ai.report(command, Outcome.SUCCEEDED)
        buyer.send("bell")
        buyer.observe(hp=7)
        dead.remove()
    for _ in range(idle_openings):
        with opened(file, resume=True) as ai:
            assert ai.dormant == ("buyer",)
    with opened(file, resume=True) as ai:
        assert (ai.dormant, ai.spawn("buyer", shopper).facts["hp"]) == (("buyer",), 7)
        assert (list(map(str, ai.tick())), ai.now) == (["buyer: turn", "dead: wave"], 2)
    with opened(file, resume=True) as ai:
        ai.spawn("buyer", shopper)
        assert all(command.redelivered for _ in range(3) for command in ai.tick())
    assert replay(file, shopper).difference is None


def test_a_stored_world_plays_its_last_frame_again_so_those_calls_are_not_kept(tmp_path):
    for _ in range(2):
        with opened(tmp_path / "ai.db") as ai:
            npc = ai.spawn("ada", shopper)
            assert ([command.name for command in ai.tick(b"world")], ai.now) == (["pay"], 1)
            npc.send("bell")
            npc.remove()

"""Types follow a user's data."""

from tests.kit import ROOT, python


def test_mypy_finds_a_users_mistakes_and_nothing_else():
    # Strict mypy reports an ignore that is not needed.
    done = python("-m", "mypy", "--strict", "tests/typed/users_game.py", cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout

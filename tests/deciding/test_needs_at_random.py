"""Random games with curves, offers, lots and pacing play alike asleep, saved at each tick, and replayed."""

import random

import pytest

from retinue import Cooldown, Journal, replay
from tests.deciding.test_waking import never_sleep
from tests.random_games import AuthorOfNeeds, journal_of, random_machine


@pytest.mark.parametrize("seeds", [range(first, first + 20) for first in (0, 20)], ids=str)
def test_sleeping_changes_nothing(seeds, monkeypatch):
    sleeping = [journal_of(seed, kind=AuthorOfNeeds) for seed in seeds]
    assert all(words in repr(sleeping) for words in ("by lot among", "settles on", "_turn", "_cooldown", "latched"))
    never_sleep(monkeypatch)
    for seed, journal in zip(seeds, sleeping, strict=True):
        assert journal_of(seed, kind=AuthorOfNeeds) == journal, f"seed {seed}"


class AuthorOfTurns(AuthorOfNeeds):
    def more_rules(self):
        return {"cooldown": self.pick([0, Cooldown(3, shared="squad"), Cooldown(5, shared="world")])}

    def more_options(self):
        return {}


def test_nor_where_most_cooldowns_are_shared_and_a_regions_plan_calls_for_another_draw(monkeypatch):
    sleeping = [journal_of(seed, kind=AuthorOfTurns) for seed in range(170, 180)]
    never_sleep(monkeypatch)
    assert [journal_of(seed, kind=AuthorOfTurns) for seed in range(170, 180)] == sleeping


@pytest.mark.parametrize("seed", range(10))
def test_saving_unloading_and_replaying_change_nothing(seed, tmp_path):
    journal = Journal(tmp_path / "a.db", checkpoint_ticks=7, keep_ticks=seed * 6)
    options = {"kind": AuthorOfNeeds, "streaming": seed % 2 == 1}
    story = journal_of(seed, journal=journal, **options)
    assert journal_of(seed, reloading=True, **options) == story != []
    assert replay(journal.path, random_machine(random.Random(seed), AuthorOfNeeds)[0]).difference is None

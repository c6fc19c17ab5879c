"""Sleeping is only a saving: an NPC that is woken in every tick, and remembers no selection, decides the same."""

import pytest

from retinue.deciding import round, waking
from retinue.state.entries.modes import Wrote
from tests.random_games import journal_of


def never_sleep(monkeypatch):
    take_due = waking.Waker.take_due

    def take_everyone(waker, tick):
        for sleeper in waker._sleepers.values():
            sleeper.selection = None
        return take_due(waker, tick) | waker._sleepers.keys()

    monkeypatch.setattr(waking.Waker, "take_due", take_everyone)


@pytest.mark.parametrize("seeds", [range(first, first + 20) for first in (0, 20, 40, 60, 80, 300)], ids=str)
def test_random_games_give_the_same_journal_when_nobody_sleeps(seeds, monkeypatch):
    sleeping = [journal_of(seed) for seed in seeds]
    never_sleep(monkeypatch)
    assert sum(map(len, sleeping)) > 1000
    for seed, journal in zip(seeds, sleeping, strict=True):
        assert journal_of(seed) == journal, f"seed {seed}"


def test_those_games_notice_an_entry_that_is_wrongly_listed_as_routine(monkeypatch):
    monkeypatch.setattr(round, "ROUTINE", waking.ROUTINE | {Wrote})
    sleeping = {seed: journal_of(seed) for seed in range(118, 128)}
    never_sleep(monkeypatch)
    assert any(journal_of(seed) != journal for seed, journal in sleeping.items())

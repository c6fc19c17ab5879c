"""The write-ahead log is moved into the journal while the game goes on."""

from retinue import open_runtime


def test_the_log_stays_bounded_and_nothing_is_lost_while_commits_never_pause(tmp_path):
    file, longest = tmp_path / "ai.db", 0
    with open_runtime(file, workers="inline") as ai:
        for tick in range(400):
            ai.tick(world := tick.to_bytes(2) * 250_000)
            longest = max(longest, (tmp_path / "ai.db-wal").stat().st_size)
    assert longest < 400 * len(world) / 2
    assert [left.name for left in tmp_path.iterdir()] == ["ai.db"]
    with open_runtime(file, workers="inline") as ai:
        assert (ai.now, ai.game_state) == (400, world)

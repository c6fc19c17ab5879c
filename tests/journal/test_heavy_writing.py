"""A journal that is written to heavily."""

from retinue import Fact, Journal, Machine, Mode, open_runtime, replay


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


def test_a_busy_game_is_checkpointed_early(tmp_path):
    file, machine = tmp_path / "ai.db", Machine(Mode("idle"), facts=[Fact("rumour", "")])
    with open_runtime(Journal(file, keep_ticks=0), workers="inline") as ai:
        npc = ai.spawn("gossip", machine)
        for tick in range(50):
            npc.observe(rumour=f"{tick:02}" * 250_000)
            ai.tick()
    assert replay(file, machine).first_tick > 25
    with open_runtime(file, workers="inline") as ai:
        assert ai.spawn("gossip", machine).facts["rumour"] == "49" * 250_000

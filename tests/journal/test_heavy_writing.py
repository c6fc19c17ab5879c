"""A journal that is written to heavily."""

import pytest

from retinue import Every, Fact, Journal, Machine, Mode, open_runtime, replay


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
    with open_runtime(file, resume=True, workers="inline") as ai:
        assert ai.spawn("gossip", machine).facts["rumour"] == "49" * 250_000


@pytest.mark.parametrize(("in_memory", "ticks_kept"), [(True, 64), (False, 16)])
def test_history_is_bounded_in_bytes(in_memory, ticks_kept, tmp_path):
    rumour, file = Fact("rumour", ""), tmp_path / "ai.db"
    machine = Machine(Mode("gossip", on=[Every(1, lambda _: None)]), facts=[rumour])
    with open_runtime(None if in_memory else Journal(file, keep_bytes=8_000_000), workers="inline") as ai:
        npc = ai.spawn("gossip", machine)
        for tick in range(200):
            npc.observe(rumour=f"{tick:04}" * 125_000)
            ai.tick()
        assert ticks_kept / 4 < len(list(ai.decisions())) <= ticks_kept
    if not in_memory:
        assert (file.stat().st_size < 12_000_000, replay(file, machine).difference) == (True, None)

"""The failure budget, the gate that it shuts, and the containment of errors."""

import pytest

from retinue import GAVE_UP, Action, Check, Fact, Machine, Mode, NpcError, On, Outcome, Step
from retinue.planners import Goap, Htn
from retinue.testing import HeldPlanner
from tests.kit import (
    ACTIONS,
    ammo,
    enemy_down,
    entries,
    guard,
    hp,
    in_range,
    playing,
    pursuing,
    script_soldier,
    ticks_of,
)


async def test_a_locked_door_is_searched_a_few_times_and_its_opening_sets_the_npc_off():
    counted = HeldPlanner(Goap(ACTIONS), holding=False)
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(counted), enemy_seen=True, ammo=6, door_open=False)
        await game.run(499)
        assert (npc.mode, len(counted.queries)) == ("idle", 6)
        npc.observe(door_open=True)
        await game.run(2)
        assert [(tick, command.name) for tick, command in game.orders] == [(501, "approach")]


async def test_the_cooldown_doubles_up_to_its_cap():
    async with playing(None) as (ai, _):
        ai.spawn("g", guard(), enemy_seen=True, door_open=False)
        cooldowns = []
        for _ in range(1900):
            await ai.tick()
            cooldowns += [e.cooldown for d in ai.decided for e in d.entries if e.kind == "failed" and e.shut_until]
        assert cooldowns == [60, 120, 240, 480, 960, 960]


async def test_a_spent_mode_gives_way_to_its_sibling_before_the_safe_mode():
    async with playing() as (ai, game):
        game.script("take_cover", outcome=Outcome.FAILED)
        npc = ai.spawn("g", guard(), enemy_seen=True, hp=10, ammo=6)
        await game.run(10)
        assert (npc.mode, game.started) == ("combat/engage", ["take_cover"] * 3 + ["approach"])


async def test_failures_are_kept_across_re_entry_and_reset_by_reaching_the_goal():
    async with playing() as (ai, game):
        script_soldier(game)
        game.script("attack", outcome=Outcome.FAILED)
        npc = ai.spawn("g", guard(), ammo=6, in_range=True)
        for _ in range(2):
            npc.observe(enemy_seen=True)
            await game.run(2)
            npc.observe(enemy_seen=False)
            await game.run(2)
        npc.observe(enemy_seen=True, enemy_down=True)
        await game.run(2)
        npc.observe(enemy_down=False)
        await game.run(3)
        assert [entry.failures for entry in entries(ai, "failed")] == [1, 2, 1]


async def test_the_steps_own_effects_do_not_reset_the_budget_but_an_outside_change_does():
    async with playing() as (ai, game):
        game.script("attack", lambda _, facts: {"ammo": facts["ammo"] - 1}, outcome=Outcome.FAILED)
        npc = ai.spawn("g", guard(), enemy_seen=True, ammo=50, in_range=True)
        await game.run(8)
        npc.observe(ammo=40, hp=99)
        await game.run(2)
        assert (game.started, npc.mode) == (["attack"] * 3, "idle")
        npc.observe(in_range=False)
        await game.run()
        assert npc.mode == "combat/engage"


async def test_a_failed_step_is_avoided_by_that_npc_only():
    machine = guard(Goap([*ACTIONS, Action("climb", effects=[in_range.set(True)], cost=9)]))
    async with playing() as (ai, game):
        ai.spawn("unlucky", machine, enemy_seen=True, ammo=6)
        await game.run(2)
        game.finish("approach", Outcome.FAILED)
        ai.spawn("other", machine, enemy_seen=True, ammo=6)
        await game.run(2)
        assert [(c.npc, c.name) for _, c in game.orders[1:]] == [("unlucky", "climb"), ("other", "approach")]


async def test_a_cooldown_touches_neither_another_npc_nor_another_runtime():
    machine = guard()
    async with playing() as (ai, game), playing() as (second_ai, second_game):
        game.script("approach", outcome=Outcome.FAILED)
        spent = ai.spawn("g", machine, enemy_seen=True, ammo=6)
        await game.run(10)
        fresh = [ai.spawn("h", machine, enemy_seen=True), second_ai.spawn("g", machine, enemy_seen=True)]
        await game.run()
        await second_game.run()
        assert [npc.mode for npc in (spent, *fresh)] == ["idle", "combat/engage", "combat/engage"]
        assert (second_ai.now, len(list(second_ai.decisions()))) == (1, 1)


async def test_giving_up_is_an_event():
    work = Mode("work", goal=[enemy_down], planner=Goap([]), on=[On(GAVE_UP, "sulk")])
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(work, Mode("idle", safe=True), Mode("sulk")))
        await game.run(5)
        assert npc.mode == "sulk"


cursed = Fact("cursed", False)


def curse(facts):
    if facts["cursed"]:
        raise ZeroDivisionError("the curse")
    return True


def cursed_operator(state):
    curse({"cursed": state.cursed})
    state.enemy_down = True
    return state


def attack(**options):
    return Goap([Action("attack", effects=[enemy_down.set(True)], **options)])


def cursed_hook(context):
    curse(context.facts)


class CursedPlanner:
    def plan(self, query):
        curse(query.facts)
        return attack().plan(query)


CURSED_MODES = {
    "planner": {"planner": CursedPlanner()},
    "condition": {"planner": attack(), "when": [Check("uncursed", curse)]},
    "precondition": {"planner": attack(requires=[Check("uncursed", curse)])},
    "proof": {"planner": attack(verify=[Check("uncursed", curse)])},
    "operator": {"planner": Htn.of([cursed_operator], {}), "tasks": [("cursed_operator",)]},
    "hook": {"planner": attack(), "on_enter": cursed_hook},
}


@pytest.mark.parametrize("where", CURSED_MODES)
@pytest.mark.parametrize("workers", ["inline", "thread"])
async def test_an_error_in_one_npc_of_ten_names_it_and_spares_the_others(where, workers, caplog):
    machine = Machine(Mode("work", goal=[enemy_down], **CURSED_MODES[where]), Mode("idle", safe=True), facts=[cursed])
    async with playing(strict=False, workers=workers) as (ai, game):
        for action in ("attack", "cursed_operator"):
            game.script(action, lambda _, facts: {"enemy_down": not facts["cursed"]})
        npcs = [ai.spawn(f"npc-{number}", machine, cursed=number == 7) for number in range(10)]
        await game.run(8)
        assert [npc.id for npc in npcs if not npc.facts["enemy_down"]] == ["npc-7"]
        assert npcs[7].mode == "idle"
    assert {record.npc for record in caplog.records} == {"npc-7"}
    assert "Traceback" in caplog.text
    assert "ZeroDivisionError: the curse" in caplog.text


async def test_a_condition_that_raised_is_tried_again_when_what_it_read_changes():
    async with playing(strict=False) as (ai, game):
        npc = ai.spawn("g", pursuing([enemy_down], attack(), [cursed], when=[Check("ok", curse)]), cursed=True)
        await game.run(5)
        npc.observe(cursed=False)
        await game.run()
        assert (ticks_of(ai, "faulted"), npc.mode) == ([1], "work")


async def test_strict_raises_the_error_and_loses_no_command():
    async with playing() as (ai, game):
        ai.spawn("bad", Machine(Mode("a", on_enter=cursed_hook), facts=[cursed]), cursed=True)
        ai.spawn("good", Machine(Mode("a", do=[Step("wave")])))
        with pytest.raises(NpcError, match="bad: error in on_enter of a") as raised:
            await game.run()
        assert isinstance(raised.value.__cause__, ZeroDivisionError)
        await game.run()
        assert game.started == ["wave"]


@pytest.mark.parametrize(
    ("output", "says"), [(hp.set(1), "owned=True"), ("bark", "not a step"), (Step("go", (object(),)), "stored")]
)
async def test_a_hook_with_one_invalid_output_does_nothing(output, says):
    async with playing(strict=False) as (ai, game):
        ai.spawn("g", Machine(Mode("a", on_enter=lambda _: [Step("wave"), output]), facts=[hp, ammo]))
        await game.run()
        assert says in entries(ai, "faulted")[0].error
        assert game.orders == []

"""Saved games, and games that are patched after they were saved."""

import pickle

import pytest

from retinue import Action, After, Fact, JournalError, Machine, Mode, Outcome, Step, replay
from retinue.planners import Goap
from tests.kit import ACTIONS, ROOT, enemy_down, enemy_seen, entries, guard, playing, python, script_soldier

prey = Fact("prey", None, owned=True)


def hunter():
    def steps(context):
        return [Step(name, (context.facts[prey],)) for name in ("track", "stalk", "strike")]

    hunt = Mode("hunt", do=steps, on=[After(40, do=lambda context: Step("howl", (context.random.random(),)))])
    return Machine(
        Mode("awake", children=[hunt], on_enter=lambda context: prey.set(("deer", context.random.randrange(1000)))),
        facts=[prey],
    )


async def finish_the_hunt(ai, game):
    game.script("stalk", takes=5)
    game.script("strike")
    await game.run(50)
    return [(tick, command.id, command.name, command.args) for tick, command in game.orders if not command.redelivered]


async def test_a_save_in_step_two_goes_on_identically_in_another_process(tmp_path):
    async with playing(seed=5) as (ai, game):
        game.script("track")
        game.script("stalk", takes=6)
        npc = ai.spawn("wolf", hunter())
        await game.run(2)
        (tmp_path / "save").write_bytes(ai.save(b"the world"))
        chosen = npc.facts["prey"]
        expected = (await finish_the_hunt(ai, game))[2:]
    assert [order[2] for order in expected] == ["strike", "howl"]
    loader = f"""
import pathlib, trio
from tests.journal.test_saves import *
async def main():
    async with playing(save=pathlib.Path({str(tmp_path / "save")!r}).read_bytes()) as (ai, game):
        npc = ai.spawn("wolf", hunter())
        print((ai.game_state, npc.mode, npc.facts["prey"], await finish_the_hunt(ai, game), game.started[0]))
trio.run(main)
"""
    assert python("-c", loader, cwd=ROOT).stdout.strip() == repr(
        (b"the world", "awake/hunt", chosen, expected, "stalk")
    )


async def test_a_save_keeps_what_was_said_since_the_last_tick_and_can_start_a_journal(tmp_path):
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard(), enemy_seen=True, ammo=6)
        await game.run(2)
        npc.observe(in_range=True)
        game.finish("approach")
        save = ai.save(b"world")
    async with playing(tmp_path / "new.db", save=save) as (ai, game):
        ai.spawn("g", guard())
        assert [(command.name, command.redelivered) for command in await ai.tick()] == [("attack", False)]
    assert replay(tmp_path / "new.db", guard())[:4] == (3, 3, 1, None)
    async with playing(tmp_path / "new.db") as (ai, _):
        assert ai.game_state is None, "the saved world is a tick behind the minds"


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("the save ran code",)


async def test_bytes_that_are_no_save_of_this_game_are_refused():
    async with playing(game="chess", seed=3) as (ai, _):
        ai.spawn("g", guard())
        save = ai.save()
    refusals = [
        ({"save": pickle.dumps(Bomb())}, "not a Retinue save"),
        ({"save": save[:-5]}, "damaged"),
        ({"save": save[:12] + b"\0\x09" + save[14:]}, "format 9.*upgrade"),
        ({"save": "save.bin"}, "takes the bytes"),
        ({"save": save, "game": "go"}, "another game: 'chess'"),
        ({"save": save, "game": "chess", "seed": 4}, "seed 3, not 4"),
    ]
    for options, says in refusals:
        with pytest.raises(JournalError, match=says):
            async with playing(**options):
                pass


def without(name, *added):
    return Goap([action for action in ACTIONS if action.name != name] + list(added))


def renamed():
    return Machine(Mode("battle", when=[enemy_seen], goal=[enemy_down], planner=Goap(ACTIONS)))


PATCHES = {
    "mode": (renamed, "no longer has this mode"),
    "step": (lambda: guard(without("attack", Action("stab", effects=[enemy_down.set(True)]))), "step attack is gone"),
    "work": (lambda: Machine(Mode("combat", children=[Mode("engage")])), "no longer does this kind of work"),
}


@pytest.mark.parametrize("patch", PATCHES)
@pytest.mark.parametrize("stored_in", ["journal", "save"])
async def test_after_a_patch_only_the_npcs_that_it_touches_decide_again(patch, stored_in, tmp_path, caplog):
    async with playing(tmp_path / "a.db") as (ai, game):
        for name in ("patched", "untouched"):
            ai.spawn(name, guard(), enemy_seen=True, ammo=6)
        await game.run(2)
        source = {"save": ai.save()} if stored_in == "save" else {"journal": tmp_path / "a.db"}
    machine, says = PATCHES[patch]
    async with playing(**source) as (ai, game):
        patched, untouched = ai.spawn("patched", machine()), ai.spawn("untouched", guard())
        await game.run(5)
        assert [(record.npc, says in record.message) for record in caplog.records] == [("patched", True)]
        assert patched.mode is not None
        assert "approach" in [entry.name for entry in entries(ai, "cancelled", "patched")]
        assert [decision for decision in ai.decisions("untouched") if decision.tick > 2] == []
        assert [step.name for step in untouched.steps] == ["approach", "attack"]


async def test_a_patch_may_add_drop_and_retype_facts_while_a_query_is_open():
    async with playing() as (ai, game):
        ai.spawn("g", guard(), enemy_seen=True, hp=77)
        await game.run()
        save = ai.save()
    mana, ammo = Fact("mana", 3), Fact("ammo", "arrows")
    cast = Goap([Action("cast", requires=[mana > 4, ammo == "arrows"], effects=[enemy_down.set(True)])])
    machine = Machine(Mode("combat", children=[Mode("engage", goal=[enemy_down], planner=cast)]), facts=[Fact("hp", 1)])
    async with playing(save=save) as (ai, game):
        script_soldier(game)
        npc = ai.spawn("g", machine, mana=9, hp=2)
        assert npc.facts == {"hp": 77, "enemy_down": False, "mana": 9, "ammo": "arrows"}
        await game.run()
        assert game.finish("cast", Outcome.SUCCEEDED).id == "1.2.0"

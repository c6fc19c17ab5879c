"""A journal and a save of every released format must open, whole, in every later release.

The release that wrote format 1 made these files, with `python -m tests.journal.test_formats FOLDER/1`. They are never
made again.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest
import trio

from retinue import Action, After, Fact, Journal, Machine, Mode, On, Outcome, Resource, Settings, Step, read_log
from retinue.planners import Goap, Htn
from retinue.scenarios import Dot, Frame
from tests.kit import playing

FORMATS = sorted(path.with_suffix("") for path in Path(__file__).with_name("formats").glob("*.db"))

at, stock, alarm = Fact("at", (0, 0)), Fact("stock", {"wood": 0}), Fact("alarm", False)
laps, level, key = Fact("laps", 0, owned=True), Fact("level", None), Fact("key", False)
axe, curfew = Resource("axe", places=2), Fact("curfew", False, shared="squad")


def walk(state, to):
    state.at, state.laps = to, state.laps + 1
    return state


def machine():
    chop = Goap([Action("chop", claims=[axe], effects=[stock["wood"].add(1)])])
    rounds = Htn.of([walk], {"lap": [lambda state: [("walk", (3, 4)), ("walk", (0, 0))]]}, facts=[at, laps])
    shout = After(30, do=lambda context: Step("shout", (context.facts[level]["name"], context.random.randrange(99))))
    day = [
        Mode("unlock", when=[alarm | curfew], goal=[key], planner=chop),
        Mode("gather", when=[stock["wood"] < 2], goal=[stock["wood"] >= 2], planner=chop),
        Mode("patrol", tasks=[("lap",)], planner=rounds, loop=True),
    ]
    return Machine(Mode("day", children=day, on=[shout, On("bell", "nap")]), Mode("nap", manual=True), facts=[level])


def script(game):
    game.script("chop", lambda _, facts: {stock["wood"]: facts["stock"]["wood"] + 1}, takes=3)
    game.script("walk", lambda command, _: {"at": command.args[0]}, takes=4, cleanup=9)
    game.script("shout", outcome=Outcome.FAILED)


def opened(journal=None, **options):
    return playing(journal, game="fixture", settings=Settings(max_trees=2), **options)


async def go_on(**source):
    async with opened(**source) as (ai, game):
        script(game)
        npcs = [ai.spawn(npc, machine()) for npc in ai.dormant]
        await game.run(70)
        orders = [f"{tick} {command.id} {command}" for tick, command in game.orders]
        return {"state": ai.game_state.decode(), "orders": orders, "facts": [repr(dict(npc.facts)) for npc in npcs]}


def lasting(story):
    """From tick 64, cooldowns end, and how often a patrol is then interrupted differs from release to release."""
    orders = [order for order in story["orders"] if int(order.split()[0]) < 64]
    return story["state"], orders, [facts.partition("'at'")[0] for facts in story["facts"]]


def outline(file):
    return [[*decision[:4], [entry.kind for entry in decision.entries]] for decision in read_log(file)]


@pytest.mark.parametrize("stem", FORMATS, ids=lambda stem: stem.name)
async def test_a_released_format_reads_and_goes_on_as_it_did(stem, tmp_path):
    expected = json.loads(stem.with_suffix(".json").read_text(encoding="utf-8"))
    journal = shutil.copy(stem.with_suffix(".db"), tmp_path)
    assert outline(journal) == expected["log"]
    assert lasting(await go_on(journal=journal)) == lasting(expected["journal"])
    assert lasting(await go_on(save=stem.with_suffix(".save").read_bytes())) == lasting(expected["save"])


@pytest.mark.parametrize("source", ["dict_key.db", "dict_key.save", "crashed.db"])
async def test_a_dict_as_a_key_and_a_crash_in_format_1(source, tmp_path):
    file = shutil.copytree(FORMATS[0].with_name("1-more"), tmp_path / "copy") / source
    smith = Machine(Mode("forge", do=[Action("hammer")], loop=True), facts=[Fact("picked", {})])
    async with playing(**{"journal": file} if file.suffix == ".db" else {"save": file.read_bytes()}) as (ai, _):
        picked = ai.spawn("smith", smith).facts["picked"]
        assert (ai.now, list(picked.items())) == ((3, []) if source == "crashed.db" else (1, [({"x": 1}, True)]))
        assert [command.name for command in await ai.tick()] == ["hammer"]


def test_format_1_is_kept():
    assert FORMATS[0].name == "1"


async def make(stem):
    journal = stem.with_suffix(".db")
    async with opened(Journal(journal, checkpoint_ticks=8), seed=11) as (ai, game):
        script(game)
        handle = ai.register({"name": "曹操's keep"})
        npcs = [ai.spawn(name, machine(), level=handle, alarm=name == "b") for name in "abcde"]
        await game.run(11)
        npcs[0].remove()
        npcs[3].send("bell", {"by": (1, 2)})
        npcs[4].join("night")
        npcs[4].order("gather")
        npcs[3].suspend()
        ai.share(curfew=True, squad="night")
        ai.record_frame(Frame(width=9, height=9, shapes=[Dot(2, 3, 0.5, "gold", npc="b")]))
        await game.run(6)
        await ai.tick(b"the world")
        npcs[2].send("unheard")
        stem.with_suffix(".save").write_bytes(ai.save(b"the saved world"))
    scratch = shutil.copy(journal, stem.with_suffix(".copy"))
    expected = {"log": outline(journal), "journal": await go_on(journal=scratch)}
    expected["save"] = await go_on(save=stem.with_suffix(".save").read_bytes())
    Path(scratch).unlink()
    stem.with_suffix(".json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    trio.run(make, Path(sys.argv[1]))

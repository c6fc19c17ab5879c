"""Lockstep peers play the same game, whatever their hash seeds and however their Python adds floats."""

import os

import pytest

from retinue import Action, Claim, DefinitionError, Fact, Machine, Mode, Param, Things, open_runtime
from retinue.planners import Goap, Htn
from tests.kit import ROOT, python

GAMES = """
import builtins, hashlib, logging, sys, trio
from retinue import *
from retinue.planners import Goap
from retinue.scenarios import play
from retinue.scenarios.colony import Colony
from retinue.scenarios.squad import Squad
from tests.random_games import journal_of

def whole_sum(items, start=0, plain=sum):
    found = plain(items, start)
    if type(found) is float and sys._getframe(1).f_globals["__name__"].startswith("retinue."):
        sys.exit(f"sum() of floats at {sys._getframe(1)}")
    return found

builtins.sum = whole_sum
logging.disable()

flags, stock = {Fact(name, False) for name in "abcdef"}, Fact("stock", {"ore": 0.0})
way = Param("way", among=frozenset(["north", "south", "east", "west"]))
raising = {Action(f"raise {flag.name}", params=[way], effects={flag.set(True)}, cost=0.1) for flag in flags}
digging = {Action(name, effects=[stock["ore"].add(0.3)], cost=0.7) for name in ("dig", "delve", "mine")}
with open_runtime(lockstep=True, workers="inline", strict=True) as ai:
    ada = ai.spawn("ada", Machine(Mode("m", goal={*flags, stock["ore"] > 1}, planner=Goap(raising | digging))))
    ai.tick(), ai.tick()
    print(*ada.steps, ada.why_plan())

print(hashlib.sha256(repr([journal_of(seed, streaming=True) for seed in range(12)]).encode()).hexdigest())
for game in (Colony, Squad):
    print(trio.run(lambda: play(game, name="game", npcs=8, ticks=200, workers="inline", strict=True)).digest)
"""


def test_every_hash_seed_gives_one_game_and_no_floats_are_added_with_sum():
    runs = [python("-c", GAMES, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "123"]
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 3
    assert len({run.stdout for run in runs}) == 1
    assert "raise a('east')" in runs[0].stdout


def test_amounts_that_make_up_the_whole_can_all_be_claimed():
    barrels, served = Things("barrels", ale=1.0), Fact("served", False)
    barrel = Param("barrel", among=barrels)
    with open_runtime(lockstep=True, workers="inline") as ai:
        ai.put(barrels, "keg")
        for number, amount in enumerate([0.1, 0.2, 0.3, 0.4, 0.1]):
            drink = Action(
                "drink", params=[barrel], claims=[Claim(barrel.ale, amount=amount)], effects=[served.set(True)]
            )
            ai.spawn(number, Machine(Mode("thirsty", goal=[served], planner=Goap([drink]))))
        assert [command.npc for _ in range(5) for command in ai.tick()] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "define",
    [
        lambda: Mode("m", do={Action("a"), Action("b")}),
        lambda: Mode("m", children={Mode("a"), Mode("b")}),
        lambda: Mode("m", tasks={("a",), ("b",)}, planner=Htn.of([], {})),
        lambda: Htn.of([], {"task": {min, max}}),
        lambda: Action("a", params={Param("x", [1]), Param("y", [1])}),
    ],
)
def test_a_set_is_refused_where_order_has_a_meaning(define):
    with pytest.raises(DefinitionError, match="a set has none; use a list"):
        define()

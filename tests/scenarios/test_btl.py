import random

import pytest

from retinue import DefinitionError, Journal, read_log
from retinue.agents.btl import BtlPlanner, build_unit
from retinue.agents.btl.brain import steps_of
from retinue.datafiles import Source
from retinue.planners import Plan
from retinue.scenarios import play
from retinue.scenarios.btl import Btl
from retinue.scenarios.btl.battle_file import load_battle

BORDER_WAR = Source.shipped("retinue.scenarios.btl", "border_war.toml").text


async def fight(kind, **options):
    """Plays to the end, checking each order against the board by itself."""
    story, last = [], {}

    async def referee(game, ai):
        story.extend(game.story)
        map, units = game.battle.setup.map, game.battle.state.units
        assert len({unit.tile for unit in units.values()}) == len(units)
        for name, unit in units.items():
            before = last.get(name, unit)
            assert map.terrain[unit.tile].cost
            assert map.grid.distance(before.tile, unit.tile) <= unit.movement
            assert map.terrain[before.tile].sea == map.terrain[unit.tile].sea or before.restriction == 0
        last.update(units, winner=game.battle.state.winner)
        assert not [
            entry for decision in ai.decided for entry in decision.entries if entry.kind in ("failed", "discarded")
        ]
        return True

    summary = await play(kind, workers="inline", strict=True, onlooker=referee, **options)
    return story, last["winner"], summary


async def test_the_border_war_is_fought_to_a_victory_that_either_side_may_win():
    winners = set()
    for seed in range(6):
        story, _, summary = await fight(Btl, seed=seed)
        assert summary.ended == "victory"
        assert story[-1].endswith(f"victory for {summary.winner}")
        assert all(any(news in line for line in story) for news in ("is destroyed", "takes the city"))
        assert {"turn 4: Fort Garrison goes from behaviour 3 to 2", "turn 6: all of Karst gets behaviour 1"} <= {*story}
        winners.add(summary.winner)
    assert winners == {"Westmark and Lowland", "Ostria and Karst"}


def lane(west, east, more="", row="............"):
    return Source(
        "lane.toml",
        f"""
        map = "{row}"
        terrain = [{{ symbol = ".", cost = 1 }}, {{ symbol = "^", cost = 0 }}]
        country = [
          {{ name = "A", alliance = 1, cities = [[0, 0]] }},
          {{ name = "B", alliance = 2, cities = [[11, 0]] }},
        ]
        unit = [
          {{ name = "a", country = "A", at = [1, 0], {west} }},
          {{ name = "b", country = "B", at = [10, 0], hp = 20, {east} }},
        ]
        {more}
        """,
    )


WAITS = "behaviour = 3"
LATE_SCHEDULE = 'schedule = [{ name = "late", rows = [{ action = 0, turn = 20, value = 1 }] }]'
LATE_EVENT = 'event = [{ country = "A", turn = 20, action = 0x06, value = 1 }]'


@pytest.mark.parametrize(
    ("source", "ended", "says"),
    [
        (lane(WAITS, WAITS), "stalemate", "turn 6: stalemate, with A ahead on points"),
        (lane("behaviour = 1", WAITS, row=".....^......"), "stalemate", "turn 7: stalemate, with A ahead on points"),
        (lane("attack = 0", f"attack = 0, {WAITS}"), "stalemate", "turn 8: stalemate, with A ahead on points"),
        (lane(f'{WAITS}, schedule = "late"', WAITS, LATE_SCHEDULE), "victory", "turn 22: victory for A"),
        (lane(WAITS, WAITS, LATE_EVENT), "victory", "turn 22: victory for A"),
        (lane(WAITS, WAITS, f"{LATE_EVENT}\nturns = 19"), "stalemate", "turn 6: stalemate, with A ahead on points"),
        (lane("behaviour = 1", WAITS, "turns = 2"), "limit", "turn 2: the turns have run out, with A ahead on points"),
    ],
    ids=["still", "pacing", "harmless", "a late schedule", "a late event", "an event too late", "cut short"],
)
async def test_how_a_battle_ends(source, ended, says):
    story, _, summary = await fight(Btl, source=source)
    assert (summary.ended, summary.winner, story[-1]) == (ended, "A" if ended == "victory" else None, says)


async def test_two_units_that_only_trade_cities_are_in_a_stalemate():
    story, _, summary = await fight(Btl, source=lane("range = 0", "range = 0", row="............ " * 3))
    assert summary.ended == "stalemate"
    assert sum("takes the city" in line for line in story) > 4


async def test_a_stalemate_comes_in_the_same_turn_across_restarts(tmp_path):
    options = {"source": lane("behaviour = 1", WAITS, row=".....^......"), "workers": "inline"}
    whole = await play(Btl, **options)
    for ticks in (*range(1, whole.ticks, 4), None):
        resumed = await play(Btl, ticks=ticks, journal=Journal(tmp_path / "b.db"), **options)
    assert resumed == whole


async def test_schedules_and_events_survive_restarts_and_decisions_keep_their_reasons(tmp_path):
    story, _, whole = await fight(Btl)
    assert "turn 9: Fort Garrison goes from behaviour 2 to 0" in story
    journal = Journal(tmp_path / "b.db")
    for ticks in (*range(1, 500, 23), None):
        resumed = await play(Btl, ticks=ticks, journal=journal, workers="inline", strict=True)
    assert resumed == whole == await play(Btl, workers="process")
    plans = [
        entry.plan for d in read_log(journal.path, "Fort Garrison") for entry in d.entries if entry.kind == "adopted"
    ]
    assert [plan.reasons[0]["behaviour"] for plan in plans[:9]] == [3] * 3 + [2] * 5 + [0]
    [chosen] = [row for row in plans[3].reasons if row.get("chosen")]
    assert chosen["score"] == max(row.get("score", 0) for row in plans[3].reasons)


class RandomLegalPlay(BtlPlanner):
    def plan(self, query):
        situation = self.situation(query)
        here = situation.unit.tile
        options = [(tile, None) for tile in (here, *situation.landings)]
        options += [(tile, target.tile) for tile, _ in options for target in situation.targets_from(tile)]
        return Plan(list(steps_of(here, *random.Random(query.seed).choice(options))))


def against_random(side):
    class Uneven(Btl):
        fool = build_unit(RandomLegalPlay())

        def machine_for(self, npc):
            return super().machine_for(npc) if npc.startswith(side) else self.fool

    return Uneven


@pytest.mark.parametrize(("side", "alliance"), [("West", 0), ("East", 1)])
async def test_the_default_policy_beats_random_legal_play(side, alliance):
    winners = [(await fight(against_random(side), seed=seed, npcs=16))[1] for seed in range(10)]
    assert winners.count(alliance) >= 9


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("..ff......x", "..ff...Q..x", r"mine.toml, field map: the tile 'Q' at \[7, 5\] has no"),
        ("..ff......x", "..ff.....x", "field map: row y = 5 has 21 tiles"),
        ("behaviour = 1", "behaviour = 7", r"unit 3 \(Hussars\), field behaviour: a behaviour is 0 to 4, not 7"),
        ("at = [5, 7]", "at = [6, 5]", r"unit 2 \(2nd Rifles\), field at: 1st Rifles is already on \[6, 5\]"),
        ("at = [5, 7]", "at = [5, 77]", "field at: .* is off the map"),
        ("at = [5, 7]", "at = [6, 8]", "field at: nothing can stand"),
        ('country = "Lowland"', 'country = "Lowlands"', "Did you mean 'Lowland'"),
        ("action = 6, turn = 3", "action = 4, turn = 3", r"schedule 1 \(garrison\), row 2, field action"),
        ("turn = 4, value = 2", "turn = 4, value = 9", "row 3, field value: a behaviour is"),
        ("turn = 4, value = 2", "turn = 0, value = 2", r"schedule 1 \(garrison\), rows 3, field turn"),
        ("action = 0x06", "action = 0x07", "event 1, field action"),
        ("[[9, 12]]", "[[2, 4]]", r"country 2 \(Lowland\), field cities: .* already a city of Westmark"),
    ],
)
def test_a_mistake_in_a_battle_is_named_with_its_place(old, new, says):
    with pytest.raises(DefinitionError, match=says):
        load_battle(Source("mine.toml", BORDER_WAR.replace(old, new, 1)))

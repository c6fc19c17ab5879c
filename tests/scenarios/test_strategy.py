import random
from collections import Counter

import pytest
import structlog

from retinue import DefinitionError
from retinue.agents.strategy import Job, Move, StrategyPlanner, TurnPlan, WarPlan, build_faction
from retinue.datafiles import Source
from retinue.scenarios import play
from retinue.scenarios.strategy import Strategy
from retinue.scenarios.strategy.campaign_file import even_campaign, load_campaign

FOUR_REALMS = Source.shipped("retinue.scenarios.strategy", "four_realms.toml").text


async def campaign(kind=Strategy, **options):
    """Plays it, auditing the books in every tick."""
    story, failures, last = [], [], {}

    async def audit(game, ai):
        setup, state = game.campaign.setup, game.campaign.state
        assert state.heroes.keys() == setup.heroes.keys()
        for stock in ("soldiers", "food"):
            start, now = (
                sum(getattr(city, stock) for city in cities.values()) for cities in (setup.cities, state.cities)
            )
            assert now == start + state.accounts.get(f"{stock} gained", 0) - state.accounts.get(f"{stock} lost", 0)
        assert min(min(city[3:]) for city in state.cities.values()) >= 0
        story.extend(game.story)
        failures.extend(str(entry) for decision in ai.decided for entry in decision.entries if entry.kind == "failed")
        last["winner"] = state.winner
        return True

    await play(kind, workers="inline", strict=True, onlooker=audit, **options)
    return story, failures, last["winner"]


async def test_campaigns_conserve_heroes_soldiers_and_food_while_cities_change_hands():
    failures = []
    for seed in range(5):
        story, failed, _ = await campaign(seed=seed, ticks=500)
        conquerors = Counter(line.split()[2] for line in story if " takes " in line and "its people" not in line)
        assert len(conquerors) >= 2
        failures += failed
    assert any(" needs " in failure for failure in failures), "some plan must have been overtaken, and caught"
    assert all("march(" in failure for failure in failures)


async def ending(**options):
    story = []

    async def listen(game, ai):
        story.extend(game.story)
        return True

    summary = await play(Strategy, workers="inline", strict=True, onlooker=listen, **options)
    return summary.ended, summary.winner, story


async def test_the_four_realms_end_in_a_conquest():
    ended, winner, story = await ending(seed=105)
    assert ended == "victory"
    assert story[-1].endswith(f"victory for {winner}, with 20 cities")
    assert sum("has fallen" in line for line in story) == 3


async def test_either_side_may_win_an_even_campaign():
    winners = [(await ending(seed=seed, npcs=2))[1] for seed in (100, 105)]
    assert sorted(winners) == ["realm 1", "realm 2"]


def last_stand(roads='["Refuge"]', more=""):
    """Eight heroes in the rear, and a rival with a full garrison."""
    talent = "strength = 90, leadership = 90, intelligence = 50, politics = 30, charm = 40"
    heroes = ", ".join(f'{{ name = "General {n}", city = "Capital", {talent} }}' for n in range(8))
    return Source(
        "last.toml",
        f"""
        faction = [{{ name = "Empire" }}, {{ name = "Rump" }}]
        city = [
          {{ name = "Capital", at = [0, 0], owner = "Empire", roads = ["Border"], gold = 5000 }},
          {{ name = "Border", at = [2, 0], owner = "Empire", roads = {roads}, food = 9000, soldiers = 3000 }},
          {{ name = "Refuge", at = [4, 0], owner = "Rump", food = 9000, soldiers = 3000 }},
        ]
        hero = [{heroes}]
        {more}
        """,
    )


@pytest.mark.parametrize(
    ("source", "ended", "says"),
    [
        (last_stand(), "victory", "turn 2: victory for Empire, with 3 cities"),
        (last_stand(more='task = [{ name = "Battle" }]'), "victory", "turn 2: victory for Empire, with 3 cities"),
        (
            last_stand(more='turns = 5\ntask = [{ name = "Battle", atk = 0 }]'),
            "limit",
            "turn 5: the turns have run out; Empire leads, with 2 cities",
        ),
        (last_stand("[]"), "stalemate", "turn 1: stalemate, with no road to an enemy; Empire leads, with 2 cities"),
    ],
    ids=["a full garrison", "a bare battle task", "war forbidden", "no road"],
)
async def test_how_a_campaign_ends(source, ended, says):
    how, winner, story = await ending(source=source)
    assert (how, winner, story[-1]) == (ended, "Empire" if ended == "victory" else None, says)


class RandomLegalOrders(StrategyPlanner):
    def draft(self, query, context, tasks):
        chance, turn, purse = random.Random(query.seed), TurnPlan([], [], [], []), context.total("gold")
        for city in context.own if query.facts["phase"] != "battle" else ():
            heroes, enemies = context.available(city), context.enemies_of(city)
            chance.shuffle(heroes)
            soldiers = min(chance.randint(0, city.soldiers), 2 * city.food, 1000 * (len(heroes) - 1))
            if enemies and soldiers >= 500 and len(turn.wars) < 2 and chance.random() < 0.5:
                armies = tuple((heroes.pop().name, min(left, 1000)) for left in range(soldiers, 0, -1000))
                turn.wars.append(WarPlan(city.name, chance.choice(enemies).name, armies, soldiers // 2))
            for hero in heroes:
                task = chance.choice([None, *(task for task in tasks if task.output and task.gold <= purse)])
                if task is None:
                    turn.moves.append(Move(hero.name, city.name, chance.choice(context.own).name))
                else:
                    turn.jobs.append(Job(hero.name, city.name, task.name, task.gold, 0, 0))
                    purse -= task.gold
        return turn


async def duel(seed):
    side = f"realm {seed % 2 + 1}"

    class Uneven(Strategy):
        def machine_for(self, npc):
            return super().machine_for(npc) if npc == side else build_faction(RandomLegalOrders())

    source = Source("even", "turns = 40\n" + even_campaign(2, seed).text)
    return (await campaign(Uneven, seed=seed, source=source))[2] == side


async def test_the_strategist_beats_random_legal_orders():
    assert sum([await duel(seed) for seed in range(10)]) >= 9


async def test_the_machine_follows_the_phases_and_the_numbers_are_logged():
    phases = []

    async def note(game, ai):
        phases.append(next(mode for mode in ai.npcs["Wei"].modes if mode == "none" or "phase/" in mode))
        return True

    with structlog.testing.capture_logs() as events:
        await play(Strategy, ticks=30, workers="inline", onlooker=note)
    structlog.reset_defaults()
    assert list(dict.fromkeys(phases)) == ["none", *(f"turn/phase/{p}" for p in ("planning", "execution", "battle"))]
    attack = next(event for event in events if event.get("stage") == "attack")
    assert attack.keys() >= {"npc", "tick", "source", "target", "ours", "theirs", "advantage", "route"}
    assert attack["tag"] == "AI"


async def test_a_faction_whose_planner_breaks_sits_out_and_holds_nobody_up(caplog):
    class Broken(StrategyPlanner):
        def draft(self, query, context, tasks):
            raise KeyError

    class Handicapped(Strategy):
        def machine_for(self, npc):
            return build_faction(Broken()) if npc == "Wu" else super().machine_for(npc)

    turns = []

    async def note(game, ai):
        turns.append(game.campaign.state.turn)
        return True

    await play(Handicapped, ticks=200, workers="inline", onlooker=note)
    assert turns[-1] >= 5


async def test_names_in_any_script_and_constants_from_the_file():
    text = FOUR_REALMS.replace("Cao Cao", "曹操").replace('"Wei"', '"魏"') + "[constants]\nmax_attacks = 0\n"
    assert load_campaign(Source("mine.toml", text)).cities["Ji"].owner == "魏"
    assert (await campaign(source=Source("mine.toml", text), ticks=200))[0] == []


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('owner = "Wei"', 'owner = "Wai"', r"mine.toml, city 1 \(Ji\), field owner: .*Did you mean 'Wei'"),
        ('["Ye", ', '["Yeh", ', r"city 1 \(Ji\), field roads: there is no 'Yeh'"),
        ('["Ye", ', '["ji", ', "a road leads to another city"),
        ('"Zhang Liao", city = "Ye"', '"曹操", city = "許"', r"hero 2 \(曹操\), field city"),
        ('"Zhang Liao"', '"xiahou dun"', r"hero 2 \(xiahou dun\), field name"),
        ("strength = ", "strength = -", r"hero 1 \(Xiahou Dun\), field strength"),
        ("turns = 120", "constants = { max_atacks = 3 }", "constants: it contains unknown field `max_atacks`"),
        ("turns = 120", 'task = [{ name = "Pray", output = "luck" }]', r"task 1 \(Pray\), field output"),
        ("faction = [", 'faction = [{ name = "Han" },', r"faction 1 \(Han\), field name: no city"),
    ],
)
def test_a_mistake_in_a_campaign_is_named_with_its_place(old, new, says):
    with pytest.raises(DefinitionError, match=says):
        load_campaign(Source("mine.toml", FOUR_REALMS.replace(old, new, 1)))

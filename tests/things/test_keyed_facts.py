"""A changed key of a keyed fact costs the journal that key, and nothing else is different."""

import random

import pytest

from retinue import Fact, Machine, Mode, Outcome, Step, open_runtime
from retinue.planners import Plan
from retinue.runtime.replay import replay
from retinue.testing import HeldPlanner
from tests.kit import enemy_down, entries, playing, pursuing

seen, prices = Fact("seen", {}), Fact("prices", {}, shared="world")
idle = Machine(Mode("idle"), facts=[seen, prices])
MANY = {f"key {n}": n for n in range(5000)}


class Quotes:
    facts = (seen, prices)

    def plan(self, query):
        return Plan([Step("quote", (query.facts[seen["key 1"]], query.facts[prices["key 1"]]))])


def shaken(old, rng):
    """With a few keys changed, dropped, added and moved, and some that only Python would call equal."""
    items = list(old.items())
    for _ in range(rng.choice([1, 1, 3, 10, 500])):
        key, value = items.pop(at := rng.randrange(len(items)))
        place = rng.choice([0, at, len(items), rng.randrange(len(items))])
        twin = float(key) if type(key) is int else key
        fresh = (rng.randrange(10**6), "new"), [1]
        for item in rng.choice([[], [(key, value)], [(key, rng.choice([1, 1.0, True]))], [(twin, value), fresh]]):
            items.insert(place, (item[0], tuple(item[1]) if type(item[1]) is list else item[1]))
    return dict(items) | {"turn": rng.random()}


@pytest.mark.parametrize("seed", range(4))
def test_a_dict_comes_out_as_it_went_in_live_and_from_the_journal(seed, tmp_path):
    rng, value, file = random.Random(seed), dict.fromkeys(range(900), 1), tmp_path / "game.db"
    for _ in range(3):
        with open_runtime(file, workers="inline", resume=True) as ai:
            was_stored, npc = bool(ai.dormant), ai.spawn("g", idle)
            for turn in range(12):
                if turn or was_stored:
                    assert repr(npc.facts[seen]) == repr(npc.facts[prices]) == repr(value)
                    ai.tick()
                if turn % 4 == 3:
                    value = value | {"late": turn, (key := f"{rng.random()}"): None}
                    npc.observe({seen["late"]: turn, seen[key]: None})
                    ai.share({prices["late"]: turn, prices[key]: None})
                else:
                    npc.observe(seen=(value := shaken(value, rng)))
                    ai.share({prices: value})
    assert replay(file, idle).difference is None


@pytest.mark.parametrize(
    "change",
    [
        lambda ai, npc, n: npc.observe({seen["key 1"]: -n}),
        lambda ai, npc, n: npc.observe(seen={f"first {n}": 0} | MANY | {"key 1": -n}),
        lambda ai, npc, n: ai.share({prices["key 1"]: -n}),
        lambda ai, npc, n: ai.share({prices: MANY | {"key 1": -n}}),
    ],
)
def test_twenty_changes_and_their_queries_cost_the_journal_less_than_one_copy(change, tmp_path):
    machine = Machine(Mode("work", tasks=["quote"], planner=Quotes(), loop=True))
    sizes = []
    for changes in (1, 21):
        with open_runtime(file := tmp_path / f"{changes}.db", workers="inline", lockstep=True, strict=True) as ai:
            ai.share({prices: MANY})
            npc, quoted = ai.spawn("g", machine, seen=MANY), []
            for n in range(1, changes + 1):
                change(ai, npc, n)
                while not (commands := ai.tick()):
                    pass
                quoted.append(min(commands[0].args))
                ai.report(commands[0], Outcome.SUCCEEDED)
            assert quoted == [-n for n in range(1, changes + 1)]
        sizes.append(file.stat().st_size)
        assert replay(file, machine).difference is None
    assert sizes[1] - sizes[0] < len(repr(MANY)) / 2


@pytest.mark.parametrize("fact", [seen, prices])
async def test_a_changed_key_wakes_those_who_read_the_fact_and_no_others(fact):
    async with playing() as (ai, game):
        reader = ai.spawn("reader", Machine(Mode("alert", when=[fact["wolf"] > 0]), Mode("idle")))
        other = ai.spawn("other", idle)
        ai.share({prices: MANY})
        await game.run(3)
        for npc in (reader, other):
            ai.share({fact["wolf"]: 1}) if fact is prices else npc.observe({fact["wolf"]: 1})
        await game.run()
        assert (reader.mode, ai.counters.awake) == ("alert", 1)


async def test_open_queries_share_one_stored_copy_and_each_plans_on_its_own_version():
    class Oblivious(Quotes):
        def plan(self, query):
            return Plan(super().plan(query).steps, reads=())

    async with playing(lockstep=False) as (ai, game):
        ai.share({prices: MANY})
        alone, machine = len(ai.save()), pursuing([enemy_down], HeldPlanner(Oblivious()))
        for n in range(20):
            ai.share({prices["key 1"]: -n})
            ai.spawn(f"{n}", machine)
            await game.run()
        save = ai.save()
        assert len(entries(ai, "queried")) == 20
        assert len(save) < 2.5 * alone
    async with playing(save=save) as (ai, game):
        npcs = [ai.spawn(f"{n}", pursuing([enemy_down], Oblivious())) for n in range(20)]
        await game.run(2)
        assert [npc.steps[0].args[1] for npc in npcs] == [-n for n in range(20)]
        assert len(ai.save()) < 1.5 * alone

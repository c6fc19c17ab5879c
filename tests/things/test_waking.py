"""Only what matters wakes an NPC, and a thing that appears wakes no more than it can serve."""

import random

import pytest

from retinue import Action, Claim, Fact, Machine, Mode, Outcome, Param, Step, Things, open_runtime
from retinue.planners import Goap
from tests.deciding.test_waking import never_sleep
from tests.kit import entries, playing
from tests.things.kit import fetch, here, items, log, logs, wood, working


async def awake_after(ai, change):
    change()
    await ai.tick()
    return ai.counters.awake


async def test_a_change_wakes_only_those_whose_answer_it_changes():
    machine = Machine(Mode("gather", when=[logs.within(5, of=here).any()]), Mode("idle"))
    async with playing() as (ai, game):
        npcs = [ai.spawn(str(n), machine, here=(n * 100, 0)) for n in range(20)]
        await game.run(2)
        assert await awake_after(ai, lambda: ai.put(items, 1, at=(50, 0))) == 0
        assert await awake_after(ai, lambda: ai.put(items, 2, at=(301, 0), kind="ore")) == 0
        assert await awake_after(ai, lambda: ai.change(items, 2, kind="log")) == 1
        assert await awake_after(ai, lambda: ai.put(items, 3, at=(302, 0))) == 0
        assert await awake_after(ai, lambda: ai.change(items, 2, size=9)) == 0
        assert [npc.id for npc in npcs if npc.mode == "gather"] == ["3"]
        assert await awake_after(ai, lambda: ai.drop(items, 2, 3)) == 1


async def test_a_change_to_a_thing_wakes_only_those_who_read_that_field():
    machine = Machine(Mode("big", when=[items[1].size > 5]), Mode("idle"))
    async with playing() as (ai, game):
        ai.put(items, 1)
        npc = ai.spawn("ada", machine)
        await game.run(2)
        assert await awake_after(ai, lambda: ai.change(items, 1, at=(3, 3))) == 0
        assert await awake_after(ai, lambda: ai.change(items, 1, size=9)) == 1
        assert npc.mode == "big"


def test_one_who_holds_the_nearest_free_thing_sleeps_until_a_nearer_one_appears():
    with open_runtime(workers="inline") as ai:
        ai.put_many(items, {1: {"at": (5, 0)}, 2: {"at": (9, 0)}})
        ai.spawn("ada", Machine(Mode("work", do=[fetch(logs.free().nearest(here))])))
        assert [command.args for command in ai.tick()] == [(1,)]
        for thing, at in ((3, (8, 0)), (4, (7, 0))):
            ai.put(items, thing, at=at)
            assert not ai.tick()
            assert ai.counters.awake == 0
        ai.put(items, 5, at=(1, 0))
        assert [command.cancel for command in ai.tick()] == [True]


near = Param("near", among=logs.within(9, of=here))
gather = Action("gather", params=[near], claims=[near], effects=[wood.add(1)], expects=[here.set(near.at)])


@pytest.mark.parametrize("steps", [1, 2])
def test_the_walk_to_a_thing_within_a_radius_wakes_nobody(steps):
    with open_runtime(workers="inline", lockstep=True) as ai:
        ai.put_many(items, {1: {"at": (1, 0)}, 2: {"at": (2, 0)}})
        ada = ai.spawn("ada", working(gather, [wood >= steps], planner=lambda action: Goap([action])))
        [command] = [*ai.tick(), *ai.tick()]
        if steps == 2:
            ada.observe(wood=1)
            ai.report(command, Outcome.SUCCEEDED)
            assert len(ai.tick()) == 1
        ada.observe(here=(0.5, 0))
        ai.tick()
        assert ai.counters.awake == 0


def journal_of_gatherers(seed):
    """They walk about, and compete for a few things that come, go, move and shrink."""
    chance, free = random.Random(seed), logs.free()
    draw = Action("draw", params=[near], claims=[Claim(near.size, amount=2)], effects=[wood.add(1)])
    modes = [
        Mode("nearest", do=[fetch(free.nearest(here))], loop=True),
        Mode("biggest", do=[fetch(free.within(6, of=here).best(items.size))], loop=True),
        Mode("greedy", do=[fetch(free.best(items.size))], loop=True),
        Mode("fussy", when=[free.within(5, of=here).count() > 1], do=[fetch(logs.nearest(here))], loop=True),
        Mode("envious", when=[items[1].free], do=[fetch(free.nearest(here)), fetch(1)], loop=True),
        Mode("planning", goal=[wood >= 2], planner=Goap([gather, draw])),
    ]
    machines = [Machine(mode, Mode("idle", safe=True), facts=[wood, here]) for mode in modes]

    def somewhere():
        return chance.randrange(14), chance.randrange(14)

    with open_runtime(workers="inline", lockstep=True, strict=True) as ai:
        npcs, running = [ai.spawn(n, chance.choice(machines), here=somewhere()) for n in range(6)], {}
        for _ in range(80):
            if chance.random() < 0.6:
                ai.put(items, chance.randrange(9), at=somewhere(), size=chance.randrange(6))
            if (thing := chance.randrange(40)) in ai.rows(items):
                ai.drop(items, thing)
            chance.choice(npcs).observe(here=somewhere())
            for command in ai.tick():
                running[command.id] = command
            for command in [c for c in running.values() if chance.random() < (0.5 if c.cancel else 0.15)]:
                npc = npcs[running.pop(command.id).npc]
                npc.observe(wood=(npc.facts[wood] + 1) % 3)
                ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
        return [(decision.tick, decision.npc, *map(str, decision.entries)) for decision in ai.decisions()]


def test_gatherers_decide_the_same_when_nobody_sleeps(monkeypatch):
    sleeping = list(map(journal_of_gatherers, range(25)))
    assert sum(map(len, sleeping)) > 1000
    never_sleep(monkeypatch)
    for seed, journal in enumerate(sleeping):
        assert journal_of_gatherers(seed) == journal, f"seed {seed}"


async def test_new_things_serve_the_longest_waiters_and_wake_nobody_else():
    async with playing() as (ai, game):
        npcs, machine = [], working(fetch, [wood >= 1])
        for n in range(8):
            npcs.append(ai.spawn(str(n), machine))
            await game.run()
        await game.run(2)
        assert "it is in line for items where kind == 'log' since tick 2" in npcs[0].why()
        assert await awake_after(ai, lambda: ai.put(items, "rock", kind="ore")) == 0
        for expected in (["0"], ["0", "1"]):
            assert await awake_after(ai, lambda: ai.put(items, len(ai.rows(items)))) == 1
            await game.run(4)
            assert [npc.id for npc in npcs if npc.claims] == expected
        assert ai.counters.queries == 8 + 2
        npcs[0].remove()  # its log is free again
        await game.run(6)
        assert [npc.id for npc in npcs if npc.claims] == ["1", "2"]


@pytest.mark.parametrize("delay", [0, 1, 3])
async def test_two_who_want_one_thing_again_and_again_take_turns(delay):
    use = Action("use", params=[log], claims=[log])
    async with playing(plan_delay=delay) as (ai, game):
        game.script("use", takes=9)
        ai.put(items, 1)
        for name in "ab":
            ai.spawn(name, working(use, [use], planner=lambda action: Goap([action]), loop=True))
        await game.run(120)
        assert "".join(command.npc for _, command in game.orders).startswith("ababab")


async def test_a_thing_that_its_first_waiter_cannot_use_goes_to_the_next():
    fussy = Fact("fussy", False)
    async with playing() as (ai, game):
        machine = working(fetch, [wood >= 1], when=[~fussy])
        first, second = ai.spawn("first", machine), ai.spawn("second", machine)
        await game.run(3)
        first.observe(fussy=True)
        ai.put(items, 1)
        await game.run(4)
        assert (first.claims, second.claims) == ((), ("items[1]",))


async def test_a_stack_serves_as_many_as_it_has_enough_for_and_the_line_survives_a_save():
    stack = Param("stack", among=logs)
    machine = working(
        Action("take", params=[stack], claims=[Claim(stack.size, amount=3)], effects=[wood.add(3)]), [wood > 0]
    )
    async with playing() as (ai, game):
        for n in range(5):
            ai.spawn(str(n), machine)
        await game.run(3)
        ai.put(items, 1, size=7)
        save = ai.save()
    async with playing(save=save) as (ai, game):
        npcs = [ai.spawn(str(n), machine) for n in range(5)]
        await game.run(5)
        assert [npc.claims for npc in npcs] == [("3 of items[1].size",)] * 2 + [()] * 3
        assert len(entries(ai, "served")) == 2


def test_a_squad_searches_where_he_was_last_seen_and_then_forgets_him():
    contacts = Things("contacts", at=(0.0, 0.0), known_by="squad", forget_after=30)
    machine = Machine(
        Mode("attack", when=[contacts.where(contacts.age < 3).any()]),
        Mode("search", when=[contacts.any()], do=lambda ctx: Step("go", (ctx.facts[contacts.nearest(here).at],))),
        Mode("patrol"),
        facts=[here],
    )
    with open_runtime(workers="inline", strict=True) as ai:
        scout, mate = ai.spawn("scout", machine, squad="red"), ai.spawn("mate", machine, squad="red")
        changes, orders, rounds = {}, [], 0
        for tick in range(1, 60):
            if 5 <= tick <= 9:
                scout.put(contacts, "thief", at=(tick, 0))
            for command in ai.tick():
                orders.append(command.args)
                ai.report(command, Outcome.SUCCEEDED)
            changes.setdefault(mate.mode, []).append(tick)
            rounds += ai.counters.awake * (tick > 14)
    assert (changes["attack"], changes["search"]) == (list(range(5, 12)), list(range(12, 39)))
    assert (orders, rounds) == ([((9, 0),)] * 2, 2)

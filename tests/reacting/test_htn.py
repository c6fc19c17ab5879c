"""NPCs whose HTN plans keep up with the world."""

import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, Phase, Resource, open_runtime, replay
from retinue.planners import Achieve, Goap, Htn, Later
from tests.kit import entries, playing
from tests.things.kit import fetch as fetching
from tests.things.kit import here, items, logs, wood

# The troll of "Exploring HTN Planners through Example" (Game AI Pro), who guards bridges with a tree trunk.
sees, seen_lately, path_open = Fact("sees", False), Fact("seen_lately", False), Fact("path_open", True)
trunk, rage = Fact("trunk", 2, owned=True), Fact("rage", 0, owned=True)


def go(state, where):
    return state


def slam(state):
    state.trunk -= 1
    state.rage += 1
    return state


def whirl(state):
    state.rage = 0
    return state


def uproot(state):
    state.trunk = 2
    return state


def track(state):
    state.sees = True
    return state


def recover(state):
    return state


def roar(state):
    return state.sees and state


def throw(state):
    return state


def inspect(state):
    return state


def troll():
    methods = {
        "live": [
            lambda s: s.sees and [("attack",)],
            lambda s: s.seen_lately and [("track",), ("roar",)],
            lambda s: [("go", "bridge"), ("inspect",)],
        ],
        "attack": [
            lambda s: s.rage >= 3 and [("whirl",), ("recover",)],
            lambda s: s.trunk > 0 and s.path_open and [("go", "enemy"), ("slam",), ("recover",)],
            lambda s: s.trunk == 0 and [("go", "tree"), ("uproot",), ("attack",)],
            lambda s: [("go", "boulder"), ("throw",)],
        ],
    }
    operators = [go, slam, whirl, uproot, track, recover, roar, throw, inspect]
    planner = Htn.of(operators, methods, facts=[sees, seen_lately, path_open, trunk, rage])
    return Machine(Mode("live", tasks=[("live",)], loop=True, planner=planner))


def orders(game):
    return [" ".join(map(str, ["cancel"] * c.cancel + [c.name, *c.args])) for _, c in game.orders]


async def finish(game, *actions):
    for action in actions:
        game.finish(action)
        await game.run(4)


async def test_the_troll_leaves_his_patrol_for_an_enemy_but_not_the_enemy_for_a_patrol():
    async with playing() as (ai, game):
        npc = ai.spawn("troll", troll())
        await game.run(3)
        npc.observe(sees=True)
        await game.run(4)
        npc.observe(sees=False, seen_lately=True)
        await game.run(4)
        await finish(game, "go", "slam")
        assert orders(game) == ["go bridge", "cancel go bridge", "go enemy", "slam", "recover"]


async def test_the_troll_roars_when_he_finds_his_enemy_again():
    async with playing() as (ai, game):
        game.script("track", {"sees": True})
        npc = ai.spawn("troll", troll())
        npc.observe(seen_lately=True)
        await game.run(6)
        npc.observe(seen_lately=False)
        await game.run(4)
        await finish(game, "roar")
        assert orders(game) == ["track", "roar", "go enemy"]


async def test_the_troll_fetches_a_new_trunk_and_recovers_from_the_slam_that_enrages_him():
    async with playing() as (ai, game):
        for action in ("go", "slam", "uproot", "recover"):
            game.script(action, takes=2)
        npc = ai.spawn("troll", troll())
        npc.observe(sees=True)
        await game.run(60)
        blow = ["go enemy", "slam", "recover"]
        assert orders(game) == [*blow, *blow, "go tree", "uproot", *blow, "whirl"]


async def test_the_troll_drops_his_boulder_when_a_way_to_the_enemy_opens():
    async with playing() as (ai, game):
        npc = ai.spawn("troll", troll())
        npc.observe(sees=True, path_open=False)
        await game.run(3)
        queries = ai.counters.queries
        npc.observe(seen_lately=True)
        await game.run(3)
        assert ai.counters.queries == queries, "a method of lower priority is no news"
        npc.observe(path_open=True)
        await game.run(4)
        assert orders(game) == ["go boulder", "cancel go boulder", "go enemy"]


at, target, foe, bridge = Fact("at", "home"), Fact("target", "well"), Fact("foe", None), Fact("bridge", True)
loaded, won = Fact("loaded", False, owned=True), Fact("won", False)


def walk(state, to):
    state.at = to
    return state


def pack(state):
    return state


def cross(state):
    return state.bridge and state


def swim(state):
    return state


def greet(state, who):
    return state


def expedition(*tasks):
    fighting = Goap(
        [Action("load", effects=[loaded.set(True)]), Action("shoot", requires=[loaded], effects=[won.set(True)])]
    )
    methods = {
        "raid": [lambda s: [("pack",), ("travel", s.target), Later(("meet",))]],
        "travel": [lambda s, to: [("walk", "bank"), ("ford",), ("walk", to)]],
        "ford": [lambda s: [("cross",)], lambda s: [("swim",)]],
        "meet": [Achieve(lambda s: s.foe == "ogre" and [won], fighting), lambda s: [("greet", s.foe)]],
    }
    planner = Htn.of([walk, pack, cross, swim, greet], methods, facts=[at, target, foe, bridge])
    return Machine(Mode("raid", tasks=tasks or [("raid",)], planner=planner))


def script_expedition(game):
    game.script("walk", lambda command, _: {"at": command.args[0]}, takes=6)
    game.script("shoot", {"won": True})
    for action in ("pack", "cross", "swim", "greet", "load"):
        game.script(action)


async def test_he_turns_to_a_new_target_in_mid_walk():
    async with playing() as (ai, game):
        npc = ai.spawn("n", expedition(("walk", target)))
        await game.run(3)
        npc.observe(target="barn")
        await game.run(4)
        assert orders(game) == ["walk well", "cancel walk well", "walk barn"]


@pytest.mark.parametrize("workers", ["inline", "process"])
@pytest.mark.parametrize(("met", "ending"), [("ogre", ["load", "shoot"]), ("monk", ["greet monk"])])
async def test_he_travels_and_then_deals_with_whatever_is_there(met, ending, workers):
    async with playing(workers=workers) as (ai, game):
        script_expedition(game)
        npc = ai.spawn("n", expedition())
        await game.run(12)
        npc.observe(foe=met)
        await game.run(20)
        assert orders(game) == ["pack", "walk bank", "cross", "walk well", *ending]
        assert (npc.phase, ai.counters.queries) == (Phase.SATISFIED, 2)


async def test_a_deferred_task_of_the_mode_has_its_argument_from_the_time_of_arrival():
    async with playing() as (ai, game):
        script_expedition(game)
        npc = ai.spawn("n", expedition(("walk", target), Later(("greet", foe))))
        await game.run(4)
        npc.observe(foe="monk")
        await game.run(12)
        assert orders(game) == ["walk well", "greet monk"]


@pytest.mark.parametrize("is_seen_ahead", [True, False])
async def test_a_repair_keeps_the_open_command_and_repeats_nothing(is_seen_ahead):
    async with playing() as (ai, game):
        script_expedition(game)
        game.script("cross", outcome=Outcome.FAILED)
        npc = ai.spawn("n", expedition())
        await game.run(5)
        npc.observe(bridge=not is_seen_ahead)
        await game.run(60)
        tried = [] if is_seen_ahead else ["cross"]
        assert orders(game) == ["pack", "walk bank", *tried, "swim", "walk well", "greet None"]


NEWS = {4: {"bridge": False}, 13: {"target": "barn"}, 16: {"foe": "ogre"}}


def test_a_game_that_is_saved_and_loaded_at_every_tick_goes_the_same_way_and_replays(tmp_path):
    machine, options = expedition(), {"workers": "inline", "lockstep": True, "strict": True}

    def play(ai, ticks, given, running):
        npc = ai.spawn("n", machine)
        for tick in ticks:
            npc.observe(NEWS.get(tick, {}))
            if (command := running.pop(tick, None)) is not None:
                if command.name == "walk" and not command.cancel:
                    npc.observe(at=command.args[0])
                npc.observe(won=command.name == "shoot")
                ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
            for command in ai.tick():
                if (order := (command.id, command.cancel)) not in given:
                    given[order] = tick, command.cancel, command.name, *command.args
                    running.clear()
                    running[tick + (6 if command.name == "walk" and not command.cancel else 1)] = command

    straight, reloaded, running, save = {}, {}, {}, None
    with open_runtime(tmp_path / "game.db", **options) as ai:
        play(ai, range(35), straight, {})
    for tick in range(35):
        with open_runtime(save=save, **options) as ai:
            play(ai, [tick], reloaded, running)
            save = ai.save()
    assert [order[2:] for order in straight.values() if not order[1]] == [
        ("pack",),
        ("walk", "bank"),
        ("swim",),
        ("walk", "well"),
        ("walk", "barn"),
        ("load",),
        ("shoot",),
    ]
    assert list(reloaded.values()) == list(straight.values())
    assert replay(tmp_path / "game.db", machine).difference is None


def fetch(state, log):
    return state


def gather(state, count):
    return (found := state[logs.free().nearest(here)]) and [("fetch", found), ("gather", count - 1)] if count else []


async def test_a_gatherer_is_not_put_off_by_what_he_uses_up_nor_by_a_nearer_log():
    methods = {
        "work": [lambda s: s.sees and s.bridge and [], lambda s: [("gather", 3), ("greet", s.target)]],
        "gather": [gather],
    }
    planner = Htn.of([fetch, greet], methods, facts=[sees, bridge, target], actions=[fetching])
    async with playing() as (ai, game):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(1, 7)})
        npc = ai.spawn("n", Machine(Mode("work", tasks=[("work",)], planner=planner)))
        await game.run(3)
        ai.put(items, 9, at=(-0.5, 0))
        await game.run(3)
        assert ai.counters.queries == 1
        for log in (1, 2, 3):
            ai.drop(items, log)
            npc.observe(wood=log, here=(log, 0), target=f"post {log}")
            await game.run(3)
            await finish(game, "fetch")
        assert orders(game) == ["fetch 1", "fetch 2", "fetch 3", "greet post 3"]


async def test_goaps_tasks_claim_things_and_places_and_a_loser_is_retargeted_without_starting_again():
    bench = Resource("bench")
    build = Action("build", requires=[wood >= 1], effects=[wood.add(-1)], claims=[bench])
    methods = {"make": [Achieve([build], Goap([fetching, build])), Achieve([wood >= 1], Goap([fetching]))]}
    machine = Machine(Mode("work", tasks=[("pack",), Later(("make",))], planner=Htn.of([pack], methods)))
    async with playing() as (ai, game):
        game.script("pack")
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(1, 4)})
        npcs = [ai.spawn(name, machine) for name in "ab"]
        await game.run(8)
        assert orders(game) == ["pack", "pack", "fetch 1", "fetch 2"]
        assert [len(npc.claims) for npc in npcs] == [2, 1]
        assert (len(entries(ai, "retargeted")), ai.counters.queries) == (1, 4)

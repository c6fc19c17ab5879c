"""Searches and targets in HTN domains."""

import random

import pytest

from retinue import (
    Action,
    Claim,
    DefinitionError,
    Fact,
    Machine,
    Mode,
    Param,
    Resource,
    Things,
    UsageError,
    distance,
    replay,
)
from retinue.planners import Htn
from retinue.testing import PlannerContract
from tests.kit import calls, entries, playing
from tests.things.kit import fetch as fetching
from tests.things.kit import here, items, log, logs, wood

nearest_log = logs.free().nearest(here)
IN_A_ROW = {1: {"at": (1, 0)}, 2: {"at": (-2, 0)}, 3: {"at": (3, 0)}, 4: {"at": (50, 0)}}


def fetch(state, log):
    return state


def gather(state, count):
    if not count:
        return []
    return (found := state[nearest_log]) and [("fetch", found), ("gather", count - 1)]


def gatherer(operator=fetch, methods=(gather,), action=fetching, **options):
    return Htn.of([operator], {"gather": methods}, actions=[action], **options)


def working(planner, *tasks):
    return Machine(Mode("work", tasks=tasks, planner=planner), Mode("idle", safe=True))


def solve(planner, rows, *tasks, **options):
    return planner.solve({items: items.rows(rows)}, tasks, **options)


def test_each_search_starts_where_the_plan_has_got_to_and_skips_what_it_has_used():
    assert calls(solve(gatherer(), IN_A_ROW, ("gather", 3))) == [("fetch", 1), ("fetch", 3), ("fetch", 2)]
    plan = gatherer().solve({items: IN_A_ROW, here: (60, 0)}, [("fetch", nearest_log)])
    assert calls(plan) == [("fetch", 4)]


def test_the_state_answers_terms_conditions_and_rows_beside_a_variable_of_any_name():
    def look(state):
        state.here = state.items[3].at
        state.facts = state[logs.nearest(here)]
        two = state[logs.nearest(here, 2)]
        return [("note", state.facts, two, state[distance(here, items[4].at)], state[logs.count() > 3], state[wood])]

    def note(state, *args):
        return state

    planner = Htn.of([note], {"look": [look]}, facts=[items, here, wood, Fact("facts", None)])
    assert calls(solve(planner, IN_A_ROW, ("look",))) == [("note", 3, (3, 1), 47, True, 0)]


def test_backtracking_gives_back_what_was_used_up():
    def greedily(state, count):
        return [("fetch", 1), ("fetch", 1)]

    assert calls(solve(gatherer(methods=[greedily, gather]), IN_A_ROW, ("gather", 1))) == [("fetch", 1)]


@pytest.mark.parametrize("options", [{"effects": [log.size.add(-3)]}, {}])
def test_amounts_are_used_up_with_or_without_an_effect_on_the_field(options):
    planner = gatherer(action=Action("fetch", params=[log], claims=[Claim(log.size, amount=3)], **options))
    assert solve(planner, {1: {"size": 7}}, *[("fetch", 1)] * 2)
    assert "needs items[1].unclaimed size >= 3" in solve(planner, {1: {"size": 7}}, *[("fetch", 1)] * 3).why


def test_an_effect_on_a_field_changes_what_later_searches_find():
    planner = gatherer(action=Action("fetch", params=[log], effects=[log.kind.set("plank")]))
    assert calls(solve(planner, IN_A_ROW, ("gather", 2))) == [("fetch", 1), ("fetch", 2)]
    assert "but items[1].kind is 'plank'" in solve(planner, IN_A_ROW, ("fetch", 1), ("fetch", 1)).why


def test_bad_input_is_named():
    with pytest.raises(DefinitionError, match="takes tasks, not a goal of actions"):
        Mode("work", goal=[fetching], planner=gatherer())
    for method, words in [
        (lambda state, _: state["items"], "takes a search"),
        (lambda state, _: state[Things("beds").any()], "there is no fact 'beds'"),
        (lambda state, _: setattr(state, "items", {}), "cannot assign to the table"),
    ]:
        with pytest.raises(UsageError, match=words):
            solve(gatherer(methods=[method]), {}, ("gather", 1))


def test_a_search_is_blamed_only_when_it_came_last():
    def with_wood(state, count):
        return state[nearest_log] and state.wood > 2 and []

    planner = gatherer(methods=[with_wood])
    assert solve(planner, IN_A_ROW, ("gather", 1)).why.endswith("needs wood > 2, but it is 0")
    assert solve(planner, {}, ("gather", 1)).why.endswith("with_wood finds no items where kind == 'log'")
    assert solve(planner, {}, ("fetch", nearest_log)).why.endswith("finds no items where kind == 'log'")


async def test_an_effect_of_both_the_operator_and_its_action_counts_once(tmp_path):
    trips, held = Fact("trips", 0, owned=True), Fact("held", None, owned=True)

    def fetch(state, log):
        state.trips += 1
        state.held = state.items[log]
        state.here = state.held and state.items[log].at
        return len(state.items) > 1 and state

    action = Action("fetch", params=[log], claims=[log], effects=[trips.add(1)], expects=[here.set(log.at)])
    machine = working(gatherer(fetch, action=action, facts=[held]), ("gather", 2))
    async with playing(tmp_path / "journal") as (ai, game):
        ai.put_many(items, {n: {"at": (n + 1, 0)} for n in range(500)})
        game.script("fetch", {})  # it never arrives, so the second step has to be revised
        npc = ai.spawn("a", machine)
        await game.run(6)
        assert (npc.facts[trips], npc.facts[held], entries(ai, "failed")) == (2, 1, [])
        step = entries(ai, "adopted")[0].plan.steps[1]
        assert [str(effect) for effect in step.effects] == ["held = 1"]
        assert len(repr(step.requires)) < 1000
    replay(tmp_path / "journal", {"a": machine})


async def test_the_operator_judges_a_thing_that_has_changed_when_its_step_is_due():
    def fetch(state, log):
        return state.items[log].size < 5 and state

    for size, started in [(2, 2), (9, 1)]:
        async with playing() as (ai, game):
            ai.put_many(items, IN_A_ROW)
            npc = ai.spawn("a", working(gatherer(fetch), ("fetch", 1), ("fetch", 3)))
            await game.run(2)
            ai.change(items, 3, size=size)
            npc.observe(wood=1)
            game.finish("fetch")
            await game.run(2)
            assert len(game.started) == started


@pytest.mark.parametrize(
    ("change", "second"),
    [
        (lambda ai: ai.drop(items, 2, 4), None),
        (lambda ai: ai.put(items, 5, at=(3.5, 0)), None),
        (lambda ai: ai.change(items, 1, size=5), None),
        (lambda ai: ai.put(items, 5, at=(2, 0)), 5),  # nearer only once the first is used up
        (lambda ai: ai.drop(items, 3), 2),
    ],
)
async def test_only_a_change_that_matters_makes_a_plan_stale(change, second):
    async with playing() as (ai, game):
        ai.put_many(items, IN_A_ROW)
        ai.spawn("a", working(gatherer(cacheable=False), ("gather", 2)))
        await game.run()
        change(ai)
        await game.run(3)
        assert calls(entries(ai, "adopted")[0].plan) == [("fetch", 1), ("fetch", second or 3)]
        assert ai.counters.queries == (2 if second else 1)


@pytest.mark.parametrize(
    ("change", "queries"), [({"at": (1.5, 0)}, 1), ({"at": (3, 0)}, 2), ({"size": 4}, 1), ({"size": 2}, 2)]
)
async def test_a_target_may_move_within_its_grain_and_shrink_while_there_is_enough(change, queries):
    herds = Things("herds", at=(0.0, 0.0), size=9, grain=1)
    herd = Param("herd", among=herds.where(herds.size > 0))
    action = Action("fetch", params=[herd], claims=[Claim(herd.size, amount=3)], expects=[here.set(herd.at)])
    async with playing() as (ai, game):
        ai.put(herds, 1, at=(1, 0))
        ai.spawn("a", working(gatherer(action=action, cacheable=False), ("fetch", 1)))
        await game.run()
        ai.change(herds, 1, **change)
        await game.run(2)
        assert min(ai.counters.queries, 2) == queries


async def test_whatever_changes_the_adopted_plan_is_the_one_for_the_present_things():
    def gather(state, count):
        best = state[logs.where(items.size > 0).best(items.size - distance(here, items.at))]
        return [("fetch", best), ("gather", count - 1)] if count and best else []

    chip = Action("fetch", params=[log], effects=[log.size.add(-2)], expects=[here.set(log.at)])
    planner, chance, fresh = gatherer(methods=[gather], action=chip, cacheable=False), random.Random(1), 0

    def row():
        return {"at": (chance.randrange(9), 0), "size": chance.randrange(6), "kind": chance.choice(["log", "ore"])}

    for _ in range(150):
        rows = {n: row() for n in range(6)}
        async with playing() as (ai, game):
            ai.put_many(items, rows)
            ai.spawn("a", working(planner, ("gather", 3)))
            await game.run()
            rows[changed := chance.randrange(7)] = row()
            ai.put(items, changed, **rows[changed])
            await game.run(2)
            adopted = [call for entry in entries(ai, "adopted") for call in calls(entry.plan)]
            assert adopted == calls(solve(planner, rows, ("gather", 3)))
            fresh += ai.counters.queries == 1
    assert 50 < fresh < 150


@pytest.mark.parametrize("task", [("gather", 1), ("fetch", nearest_log)])
async def test_with_all_claimed_it_says_so_and_waits_in_line(task):
    async with playing() as (ai, game):
        ai.put_many(items, IN_A_ROW)
        machine = working(gatherer(), task)
        npcs = [ai.spawn(str(n), machine) for n in range(6)]
        await game.run(6)
        assert "finds 4 items where kind == 'log', all claimed" in npcs[4].why()
        queries = ai.counters.queries
        ai.put(items, 5)
        await game.run(4)
        assert ([npc.claims for npc in npcs[4:]], ai.counters.queries) == ([("items[5]",), ()], queries + 1)


async def test_one_that_needs_two_and_finds_one_is_woken_by_a_second():
    async with playing() as (ai, game):
        ai.put(items, 1)
        npc = ai.spawn("a", working(gatherer(), ("gather", 2)))
        await game.run(10)
        assert ("after the steps before it" in npc.why(), ai.counters.queries) == (True, 1)
        ai.put(items, 2, at=(9, 9))
        await game.run(3)
        assert npc.claims == ("items[1]", "items[2]")


def lodgers_on_a_resource():
    bed = Resource("bed")
    which = Param("which", among=range(150))

    def gather(state, count):
        return [("fetch", next(n for n in range(150) if not state.bed_taken.get(n)))]

    return gatherer(methods=[gather], action=Action("fetch", params=[which], claims=[bed[which]]))


@pytest.mark.parametrize("planner", [gatherer, lodgers_on_a_resource])
async def test_a_crowd_in_one_place_settles_with_one_query_each(planner):
    async with playing() as (ai, game):
        ai.put_many(items, {n: {"at": (n, 0)} for n in range(150)})
        machine = working(planner(), ("gather", 1))
        for n in range(150):
            ai.spawn(str(n), machine)
        await game.run(4)
        assert (sorted(command.args[0] for _, command in game.orders), ai.counters.queries) == (list(range(150)), 150)


@pytest.mark.parametrize(("cacheable", "detour"), [(False, 0), (True, 300)])
async def test_an_impure_domain_or_a_large_search_is_never_retargeted(cacheable, detour):
    runs = []

    def slowly(state, count):
        runs.append(count)
        return [("gather", count - 1)] if count else [("fetch", state[nearest_log])]

    async with playing() as (ai, game):
        ai.put_many(items, IN_A_ROW)
        machine = working(gatherer(methods=[slowly], cacheable=cacheable), ("gather", detour))
        npcs = [ai.spawn(name, machine) for name in "ab"]
        await game.run(4)
        assert [npc.claims for npc in npcs] == [("items[1]",), ("items[2]",)]
        assert (ai.counters.queries, entries(ai, "retargeted")) == (3, [])


async def test_the_games_own_distance_reads_registered_data_from_the_state():
    walls = Fact("walls", None)
    spots = Things("spots", at=(0.0, 0.0), distance=lambda facts, a, b: None if b in facts[walls] else abs(a[0] - b[0]))
    methods = {"gather": [lambda state: [("fetch", state[spots.nearest(here)])]]}
    async with playing() as (ai, game):
        ai.put_many(spots, IN_A_ROW)
        planner = Htn.of([fetch], methods, facts=[spots, here, walls])
        ai.spawn("a", working(planner, ("gather",)), walls=ai.register([(1, 0)]))
        await game.run(2)
        assert game.orders[0][1].args == (2,)


class TestGatherer(PlannerContract):
    tasks = (("gather", 2),)
    solvable, unsolvable = {items: IN_A_ROW}, {items: {1: {}}}

    def make_planner(self):
        return gatherer()


@pytest.mark.parametrize(
    "is_right",
    [
        lambda state: all(state.items[n].size == 1 for n in range(40)),
        lambda state: all(state[items[n].size == 1] for n in range(40)),
        lambda state: 39 in [thing.id for thing in state[items.where(items.size == 1)]],
    ],
)
async def test_every_read_of_an_operator_is_a_precondition(is_right):
    def walk(state):
        return state

    def open_gate(state):
        return is_right(state) and state

    async with playing() as (ai, game):
        ai.put_many(items, {n: {"size": 1} for n in range(40)})
        ai.spawn("a", working(Htn.of([walk, open_gate], {}, facts=[items]), ("walk",), ("open_gate",)))
        await game.run(3)
        ai.change(items, 39, size=2)
        ai.put(items, 40, size=1)
        game.finish("walk")
        await game.run(5)
        assert game.started == ["walk"]


towns, pass_open = Things("towns", price=10.0, stock=5), Fact("pass_open", False)


def travel(state, town):
    return state


def sell(state, town):
    return state


async def plan_after(method, *changes):
    """Each change comes in a tick of its own, while the first step is under way."""
    async with playing(plan_delay=0) as (ai, game):
        ai.put_many(towns, {"A": {}, "B": {"price": 9.0}})
        planner = Htn.of([travel, sell], {"trade": [method]}, facts=[towns, pass_open])
        npc = ai.spawn("ada", working(planner, ("trade",)))
        await game.run()
        for change in changes:
            change(ai, npc)
            await game.run()
        return [step.call for step in npc.steps]


@pytest.mark.parametrize("change", [lambda ai, _: ai.change(towns, "A", price=10.1), lambda ai, _: ai.drop(towns, "A")])
async def test_a_short_cut_is_taken_whatever_has_happened_to_the_town_on_the_way(change):
    def by_road(state):
        return [("travel", "B")] if state.pass_open else [("travel", "A"), ("travel", "B")]

    assert await plan_after(by_road, change, lambda _, npc: npc.observe(pass_open=True)) == [("travel", ("B",))]


@pytest.mark.parametrize(("change", "town"), [({"price": 9.9}, "B"), ({"stock": 4}, "A")])
async def test_a_drifting_score_does_not_tie_it_to_a_thing_as_taking_from_that_thing_does(change, town):
    def dearest(state):
        return [(name, state[towns.where(towns.stock > 0).best(towns.price)]) for name in ("travel", "sell")]

    changes = lambda ai, _: ai.change(towns, "A", change), lambda ai, _: ai.change(towns, "B", price=100.0)
    assert await plan_after(dearest, *changes) == [("travel", (town,)), ("sell", (town,))]

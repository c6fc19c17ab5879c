"""A running plan is questioned when something that it rests on changes, and only then."""

import pytest

from retinue import Action, DefinitionError, Fact, Machine, Mode, Param, Step, Things, distance
from retinue.planners import Goap, Htn, Later, Plan
from retinue.testing import HeldPlanner
from tests.kit import entries, orders, playing, pursuing

bench, spare, there, made = Fact("bench", True), Fact("spare", False), Fact("there", False), Fact("made", False)
hp, target, at = Fact("hp", 100), Fact("target", "well"), Fact("at", "home")
walk = Action("walk", effects=[there.set(True)])
craft = Action("craft", requires=[there, bench, hp > 30], effects=[made.set(True)])
improvise = Action("improvise", requires=[there, spare], effects=[made.set(True)], cost=5)
place = Param("place", ["well", "barn"])
go = Action("go", params=[place], effects=[at.set(place)])

here, benches = Fact("here", (0, 0)), Things("benches", at=(0, 0), working=True)
one = Param("one", among=benches.where(benches.working), nearest=here)
build = Action("build", params=[one], cost=distance(here, one.at) + 1, expects=[here.set(one.at)])


class Doors:
    """A planner that says nothing of what its steps rest on."""

    facts = (door := Fact("door", 3), x := Fact("x", 0.0))

    def plan(self, query):
        door = query.facts[self.door]
        query.facts[self.x]
        return Plan([Step("knock"), Step("go", (door,)), Step("open", (door,))])


def doors(kind):
    if kind == "planner":
        return Machine(Mode("leave", tasks=[("leave",)], planner=Doors()))
    return Machine(Mode("leave", do=lambda context: Doors().plan(context).steps), facts=Doors.facts)


@pytest.mark.parametrize("delay", [0, 1, 3])
async def test_he_stops_one_planning_delay_after_the_bench_is_destroyed(delay):
    async with playing(plan_delay=delay) as (ai, game):
        npc = ai.spawn("a", pursuing([made], Goap([walk, craft])))
        await game.run(5)
        npc.observe(bench=False)
        await game.run(9)
        assert (orders(game), game.orders[-1][0]) == (["walk", "cancel walk"], 6 + delay)
        assert "reconsidered a plan in tick 6, for work: step 2, craft, needs bench, but bench is False" in npc.why()


async def test_with_reconsidering_off_he_walks_on():
    async with playing() as (ai, game):
        npc = ai.spawn("a", pursuing([made], Goap([walk, craft]), reconsider=False))
        await game.run(5)
        npc.observe(bench=False)
        await game.run(9)
        assert orders(game) == ["walk"]


async def test_the_open_command_is_kept_if_the_new_plan_begins_with_it():
    async with playing() as (ai, game):
        game.script("walk", {"there": True}, takes=10)
        npc = ai.spawn("a", pursuing([made], Goap([walk, craft, improvise])), spare=True)
        await game.run(4)
        npc.observe(bench=False)
        await game.run(12)
        assert (orders(game), entries(ai, "failed")) == (["walk", "improvise"], [])


async def test_no_command_is_given_until_the_answer_comes_and_a_done_step_is_not_repeated():
    planner = HeldPlanner(Goap([walk, craft, improvise]))
    async with playing(lockstep=False) as (ai, game):
        game.script("walk", {"there": True}, takes=6)
        npc = ai.spawn("a", pursuing([made], planner), spare=True)
        await game.run(2)
        await planner.release(keep_holding=True)
        await game.run(3)
        npc.observe(bench=False)
        await game.run(2)
        assert "It asked for another plan in tick 6, as step 2, craft, needs bench" in npc.why()
        await game.run(10)
        assert orders(game) == ["walk"]
        await planner.release()
        await game.run(5)
        assert orders(game) == ["walk", "improvise"]


async def test_a_change_that_bears_on_nothing_asks_no_planner_and_wakes_nobody():
    async with playing() as (ai, game):
        npc = ai.spawn("a", pursuing([made], Goap([walk, craft, improvise])))
        await game.run(3)
        npc.observe(spare=True)
        await game.run()
        assert ai.counters.awake == 0
        npc.observe(hp=79)
        await game.run()
        assert (list(ai.decided), ai.counters.queries) == ([], 1)


async def test_its_own_steps_are_no_reason_even_when_their_effects_show_early():
    ammo, kills = Fact("ammo", 2), Fact("kills", 0)
    shoot = Action("shoot", requires=[ammo >= 1], effects=[ammo.add(-1), kills.add(1)])
    async with playing() as (ai, game):
        game.script("shoot", lambda _, facts: {"kills": facts["kills"] + 1}, takes=5)
        npc = ai.spawn("a", pursuing([kills >= 2], Goap([shoot])))
        await game.run(3)
        npc.observe(ammo=1)
        await game.run(6)
        assert (orders(game), entries(ai, "reconsidered")) == (["shoot", "shoot"], [])


async def test_a_step_that_changes_one_key_does_not_hide_a_change_to_another():
    stock = Fact("stock", {"wood": 0, "ore": 1})

    def chores(context):
        return [Step("chop", effects=[stock["wood"].add(1)]), Step("sell", (context.facts[stock]["ore"],))]

    async with playing() as (ai, game):
        game.script("chop", {"stock": {"wood": 1, "ore": 5}})
        ai.spawn("a", Machine(Mode("work", do=chores), facts=[stock]))
        await game.run(4)
        assert orders(game) == ["chop", "sell(5)"]


async def test_a_fact_in_a_deferred_task_needs_no_other_declaration():
    def step(state, *args):
        return state

    planner = Htn.of([step], {})
    async with playing() as (ai, game):
        game.script("step", {"target": "barn"})
        ai.spawn("a", Machine(Mode("work", tasks=[("step",), Later(("step", target))], planner=planner)))
        await game.run(6)
        assert orders(game) == ["step", "step('barn')"]


async def test_he_turns_to_the_goals_new_target():
    async with playing() as (ai, game):
        npc = ai.spawn("a", pursuing([at == target], Goap([go])))
        await game.run(3)
        npc.observe(target="barn")
        await game.run(4)
        assert (orders(game), entries(ai, "failed")) == (["go('well')", "cancel go('well')", "go('barn')"], [])


async def test_an_option_that_leaves_its_list_is_given_up():
    known = Fact("known", ("oak", "elm"))
    chop = Action("chop", params=[Param("tree", known)], effects=[made.set(True)])
    async with playing() as (ai, game):
        npc = ai.spawn("a", pursuing([made], Goap([chop])))
        await game.run(3)
        npc.observe(known=("oak", "elm", "ash"))
        await game.run(3)
        npc.observe(known=("elm",))
        await game.run(4)
        assert (orders(game), ai.counters.queries) == (["chop('oak')", "cancel chop('oak')", "chop('elm')"], 2)


@pytest.mark.parametrize("loss", [lambda ai: ai.drop(benches, 1), lambda ai: ai.change(benches, 1, working=False)])
async def test_a_step_whose_target_is_lost_is_cancelled_in_the_same_tick(loss):
    async with playing() as (ai, game):
        ai.put_many(benches, {1: {"at": (1, 0)}, 2: {"at": (9, 0)}})
        ai.spawn("a", pursuing([build], Goap([build])))
        await game.run(4)
        loss(ai)
        await game.run(4)
        assert (orders(game), game.orders[1][0]) == (["build(1)", "cancel build(1)", "build(2)"], 5)


async def test_what_the_open_step_requires_of_its_target_is_watched_unless_it_changes_that_itself():
    any_one = Param("one", among=benches, nearest=here)
    use = Action("use", params=[any_one], requires=[any_one.working, hp > 30])
    smash = Action("smash", params=[any_one], requires=[any_one.working], effects=[any_one.working.set(False)])
    async with playing() as (ai, game):
        ai.put(benches, 1)
        npcs = [ai.spawn(job.name, pursuing([job], Goap([job]))) for job in (use, smash)]
        await game.run(4)
        npcs[0].observe(hp=5)
        await game.run(4)
        ai.change(benches, 1, working=False)
        await game.run(4)
        assert (orders(game), game.orders[-1][0]) == (["use(1)", "smash(1)", "cancel use(1)"], 9)


async def test_a_target_that_walks_about_is_followed_by_one_command():
    chase = Action("chase", params=[one], effects=[here.set(one.at)])
    grab = Action("grab", params=[one], requires=[distance(here, one.at) < 1])
    async with playing() as (ai, game):
        game.script("chase", lambda *_: {"here": ai.rows(benches)[1].at}, takes=20)
        ai.put(benches, 1, at=(5, 5))
        ai.spawn("a", pursuing([grab], Goap([chase, grab])))
        for tick in range(30):
            if 3 < tick < 15:
                ai.change(benches, 1, at=(5, tick))
            await game.run()
        assert (orders(game), ai.counters.queries) == (["chase(1)", "grab(1)"], 1)


@pytest.mark.parametrize("kind", ["planner", "hook"])
@pytest.mark.parametrize(
    ("when", "expected"),
    [
        (3, ["knock", "go(4)", "open(4)"]),
        (9, ["knock", "go(3)", "cancel go(3)", "go(4)", "open(4)"]),
        (15, ["knock", "go(3)", "open(3)", "cancel open(3)", "go(4)", "open(4)"]),
    ],
)
async def test_arguments_follow_their_fact_and_what_is_done_stays_done(kind, when, expected):
    async with playing() as (ai, game):
        for name in ("knock", "go", "open"):
            game.script(name, takes=6)
        npc = ai.spawn("a", doors(kind))
        await game.run(when)
        npc.observe(door=4)
        await game.run(40)
        assert orders(game) == expected


@pytest.mark.parametrize("kind", ["planner", "hook"])
async def test_a_number_that_drifts_while_a_step_runs_does_not_disturb_it(kind):
    async with playing() as (ai, game):
        npc = ai.spawn("a", doors(kind))
        await game.run(3)
        for tick in range(10):
            npc.observe(x=tick + 0.5)
            await game.run()
            assert ai.counters.awake == 0
        assert orders(game) == ["knock"]


@pytest.mark.parametrize("kind", ["planner", "hook"])
async def test_with_a_target_that_never_rests_it_acts_on_the_present_one(kind):
    async with playing() as (ai, game):
        game.script("knock")
        npc = ai.spawn("a", doors(kind))
        for tick in range(1, 61):
            npc.observe(door=tick)
            await game.run()
    given = [(tick, command.args[0]) for tick, command in game.orders if command.args and not command.cancel]
    assert len(given) >= 10
    assert all(tick == door for tick, door in given)


async def test_a_list_of_steps_that_is_doomed_is_given_up_until_the_cause_has_gone():
    async with playing() as (ai, game):
        npc = ai.spawn("a", Machine(Mode("craft", do=[walk, craft]), Mode("idle", safe=True)))
        await game.run(3)
        npc.observe(bench=False)
        await game.run(20)
        assert (orders(game), npc.mode) == (["walk", "cancel walk"], "idle")
        npc.observe(bench=True)
        await game.run()
        assert orders(game)[2:] == ["walk"]


async def test_a_listed_step_that_never_worked_is_taken_on_trust():
    async with playing() as (ai, game):
        game.script("walk", {"there": True, "bench": True}, takes=5)
        npc = ai.spawn("a", Machine(Mode("craft", do=[walk, craft])), bench=False)
        await game.run(2)
        npc.observe(hp=90)
        await game.run(6)
        assert orders(game) == ["walk", "craft"]


@pytest.mark.parametrize(("fare", "expected"), [(9, ["hike"]), (7, ["hike", "cancel hike", "ride"])])
async def test_a_cheaper_plan_takes_over_only_by_the_margin(fare, expected):
    price = Fact("price", 20)
    ways = [Action("hike", effects=[there.set(True)], cost=10), Action("ride", effects=[there.set(True)], cost=price)]
    async with playing() as (ai, game):
        thrifty = ai.spawn("a", pursuing([there], Goap(ways), cheaper_by=0.2))
        await game.run(3)
        thrifty.observe(price=fare)
        await game.run(20)
        assert (orders(game), ai.counters.queries) == (expected, 2)


@pytest.mark.parametrize(("margin", "last"), [(None, "build(1)"), (0.2, "build(3)")])
async def test_a_nearer_thing_matters_only_to_a_mode_that_looks_for_cheaper_plans(margin, last):
    async with playing() as (ai, game):
        ai.put(benches, 1, at=(50, 0))
        ai.spawn("a", pursuing([build], Goap([build]), cheaper_by=margin))
        for thing, x in ((2, 48), (3, 10)):
            await game.run(5)
            ai.put(benches, thing, at=(x, 0))
        await game.run(5)
        assert (orders(game)[-1], "build(2)" in orders(game)) == (last, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": [made], "planner": Goap([craft]), "cheaper_by": 20}, "share of the cost"),
        ({"tasks": [("leave",)], "planner": Doors(), "cheaper_by": 0.2}, "cheaper_by needs"),
        ({"children": [Mode("inner")], "reconsider": False}, "put it on the children"),
        ({"history": "deep"}, "it has none"),
        ({"children": [Mode("inner")], "history": True}, '"shallow" or "deep"'),
    ],
)
def test_options_that_could_do_nothing_are_refused(options, message):
    with pytest.raises(DefinitionError, match=message):
        Mode("work", **options)


@pytest.mark.parametrize(("has_spare", "last"), [(False, "cancel walk"), (True, "improvise")])
async def test_a_hook_whose_later_step_is_doomed_does_not_start_over(has_spare, last):
    pay = Action("pay", effects=[Fact("paid", 0, owned=True).add(1)])

    def chores(context):
        return [pay, walk, improvise if has_spare and not context.facts[bench] else craft]

    machine = Machine(Mode("work", do=chores, actions=[pay, walk, craft, improvise]), Mode("idle", safe=True))
    async with playing() as (ai, game):
        game.script("pay")
        game.script("walk", {"there": True}, takes=10)
        npc = ai.spawn("a", machine, spare=has_spare)
        await game.run(5)
        npc.observe(bench=False)
        await game.run(20)
        assert orders(game) == ["pay", "walk", last]


async def test_a_hook_that_runs_again_draws_the_same_numbers():
    def wander(context):
        spot = context.random.random()
        return [Step("go", (spot,)), Step("dig", (spot, context.facts[target]))]

    async with playing() as (ai, game):
        game.script("go", takes=10)
        npc = ai.spawn("a", Machine(Mode("work", do=wander), facts=[target]))
        for name in ("barn", "mill", "ford"):
            await game.run(2)
            npc.observe(target=name)
        await game.run(10)
        spot = game.orders[0][1].args[0]
        assert [command.args for _, command in game.orders] == [(spot,), (spot, "ford")]


async def test_a_repeated_command_gets_its_argument_from_the_present_facts():
    shoot = Action("shoot", params=[Param("aim", range(200))], effects=[made.set(True)], repeat=True, time_limit=99)
    machine = Machine(
        Mode("work", do=lambda context: [Step("shoot", (context.facts[hp] + 1,))], actions=[shoot]), facts=[hp]
    )
    async with playing() as (ai, game):
        game.script("shoot", takes=5)
        npc = ai.spawn("a", machine)
        await game.run(2)
        npc.observe(hp=50)
        await game.run(15)
        assert orders(game) == ["shoot(101)", "shoot(51)", "shoot(51)"]


async def test_a_target_ahead_of_him_stays_put_if_the_step_declares_that_it_moves_him():
    def ahead(context):
        spot = (context.facts[here][0] + 5, 0)
        return [Step("go", (spot,), effects=[here.set(spot)]), Step("dig", (spot,))]

    async with playing() as (ai, game):
        game.script("go", {"here": (5, 0)}, takes=3)
        ai.spawn("a", Machine(Mode("work", do=ahead), facts=[here]))
        await game.run(10)
        assert orders(game) == ["go((5, 0))", "dig((5, 0))"]


@pytest.mark.parametrize("task", ["step", "visit"])
async def test_a_fact_in_a_methods_deferred_task_is_followed_after_it_is_reached(task):
    def step(state, where):
        return state

    methods = {
        "trip": [lambda _: [("step", "gate"), Later((task, target)), ("step", "home")]],
        "visit": [lambda _, where: [("step", where)]],
    }
    async with playing() as (ai, game):
        game.script("step", takes=6)
        npc = ai.spawn("a", Machine(Mode("work", tasks=[("trip",)], planner=Htn.of([step], methods, facts=[target]))))
        await game.run(10)
        npc.observe(target="barn")
        await game.run(20)
        assert orders(game) == ["step('gate')", "step('well')", "cancel step('well')", "step('barn')", "step('home')"]


async def test_walking_to_a_target_within_a_radius_wakes_nobody_but_its_loss_does():
    near = Param("near", among=benches.where(benches.working).within(40, of=here))
    visit = Action("visit", params=[near], cost=distance(here, near.at), expects=[here.set(near.at)])
    async with playing() as (ai, game):
        ai.put(benches, 1, at=(30, 0))
        npc = ai.spawn("a", Machine(Mode("work", goal=[visit], planner=Goap([visit]))))
        await game.run(3)
        for pace in range(1, 10):
            npc.observe(here=(pace, 0))
            await game.run()
            assert ai.counters.awake == 0
        ai.change(benches, 1, working=False)
        await game.run()
        assert [command.cancel for _, command in game.orders] == [False, True]

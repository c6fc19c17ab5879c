"""The clock, durations, deadlines and waiting, in little games."""

import random
from contextlib import contextmanager

import pytest

from retinue import (
    Action,
    Check,
    DefinitionError,
    Fact,
    Facts,
    Machine,
    Mode,
    NpcError,
    Outcome,
    Param,
    Settings,
    Things,
    UsageError,
    Wait,
    distance,
    maximum,
    now,
    open_runtime,
    replay,
)
from retinue.planners import Goap, Htn, why_plan
from retinue.planners.htn import Achieve
from retinue.testing import ScriptedGame
from tests.deciding.test_waking import never_sleep
from tests.kit import entries, ticks_of
from tests.random_games import TimedAuthor, journal_of, random_machine

DAY = 1000
PATIENT = Settings(cooldown=5000, max_cooldown=5000)
there, bread, ore, home = (Fact(name, False) for name in ("there", "bread", "ore", "home"))
hunger = Fact("hunger", 0.0, range=(0, 100), rate=0.5)

walk = Action("walk", duration=30, effects=[there.set(True)])
ride = Action("ride", duration=10, effects=[there.set(True)], cost=5)


def buy(opens, closes):
    hours = [now % DAY >= opens, now % DAY < closes]
    return Action("buy", duration=5, requires=[there, *hours], effects=[bread.set(True)])


def operator(name):
    def run(state, *args):
        return state

    run.__name__ = name
    return run


def htn(actions, *ways, **options):
    """Each way is a method's list of steps."""
    methods = [lambda state, way=way: [(name,) for name in way] for way in ways]
    operators = [operator(action.name) for action in actions if not isinstance(action, Wait)]
    return Htn.of(operators, {"errand": methods}, actions=actions, **options)


def errand(how, actions, *ways, goal=bread):
    """The same errand by any of the three means. Fixed steps take the first way."""
    named = {action.name: action for action in actions}
    work = {
        "goap": lambda: {"goal": [goal], "planner": Goap(actions)},
        "htn": lambda: {"tasks": [("errand",)], "planner": htn(actions, *ways)},
        "do": lambda: {"do": [named[name] for name in ways[0]]},
    }[how]()
    return Machine(Mode("errand", **work), Mode("idle", safe=True))


@contextmanager
def town(machine, journal=None, facts=None, **options):
    defaults = {"workers": "inline", "lockstep": True, "plan_delay": 0, "strict": True, "settings": PATIENT}
    with open_runtime(journal, **defaults | options) as ai:
        game = ScriptedGame(ai)
        game.script("walk", {"there": True}, takes=30)
        game.script("ride", {"there": True}, takes=10)
        game.script("buy", {"bread": True}, takes=5)
        yield ai, game, ai.spawn("ada", machine, facts=facts or {})


def story(game):
    return [(tick, command.name) for tick, command in game.orders if not command.cancel]


def rounds_in(ai, game, ticks):
    """How many of those ticks woke somebody."""
    awake = 0
    for _ in range(ticks):
        game.run()
        awake += ai.counters.awake > 0
    return awake


every_way = pytest.mark.parametrize("how", ["goap", "htn", "do"])
by_planners = pytest.mark.parametrize("how", ["goap", "htn"])


def test_an_npc_sleeps_until_the_hour_of_its_mode(tmp_path):
    shops = Things("shops", closes=0)
    machine = Machine(
        Mode("holiday", when=[now // DAY == 2]),
        Mode("work", when=[now % DAY >= 480, now % DAY < shops["mill"].closes]),
        Mode("rest", safe=True),
    )
    with town(machine, tmp_path / "town.db") as (ai, game, _):
        ai.put(shops, "mill", closes=700)
        assert rounds_in(ai, game, 3100) <= 8
        assert ticks_of(ai, "entered") == [1, 480, 700, 1480, 1700, 2000, 3000]


def test_a_score_follows_the_time_of_day():
    machine = Machine(
        Mode("sleep", score=maximum(now % DAY - 600, 0), commitment=0), Mode("work", score=100, commitment=0)
    )
    with town(machine) as (ai, game, _):
        assert rounds_in(ai, game, 1100) <= 4
        assert ticks_of(ai, "entered") == [1, 700, 1000]


@every_way
def test_he_does_not_set_out_for_a_shop_that_will_be_shut(how):
    with town(errand(how, [walk, buy(0, 20)], ["walk", "buy"])) as (ai, game, ada):
        game.run(1)
        assert "12 ticks late" in ada.why()
        game.run(2)
        assert rounds_in(ai, game, 960) == 0
        game.run(50)
        assert story(game) == [(970, "walk"), (1000, "buy")]


@every_way
def test_he_waits_for_a_shop_that_is_about_to_open(how):
    with town(errand(how, [walk, Wait(at_most=60), buy(80, 200)], ["walk", "wait", "buy"])) as (ai, game, ada):
        game.run(2)
        queries = len(entries(ai, "queried"))
        assert "It expects the step to end in tick 31, and the plan in tick 85." in ada.why()
        assert rounds_in(ai, game, 60) <= 2
        assert "Waiting for tick 80." in ada.why()
        game.run(30)
        assert story(game) == [(1, "walk"), (80, "buy")]
        assert len(entries(ai, "queried")) == queries


@every_way
def test_he_sets_out_only_when_the_wait_is_short_enough(how):
    with town(errand(how, [walk, Wait(at_most=60), buy(300, 400)], ["walk", "wait", "buy"])) as (_, game, ada):
        game.script("walk", {"there": True}, takes=25)
        game.run(1)
        assert "269 ticks early" in ada.why()
        game.run(310)
        assert story(game) == [(210, "walk"), (300, "buy")]


@by_planners
@pytest.mark.parametrize(("closes", "means"), [(32, "walk"), (31, "ride")])
def test_he_takes_the_cart_only_if_walking_would_be_too_late(how, closes, means):
    with town(errand(how, [walk, ride, buy(0, closes)], ["walk", "buy"], ["ride", "buy"])) as (_, game, _):
        game.run(50)
        assert game.started == [means, "buy"]


@by_planners
def test_lateness_is_that_of_the_quickest_way(how):
    with town(errand(how, [walk, ride, buy(0, 8)], ["ride", "buy"], ["walk", "buy"])) as (_, game, ada):
        game.run(1)
        assert "4 ticks late" in ada.why()


@by_planners
@pytest.mark.parametrize(("start", "steps"), [(80, ["walk"]), (90, ["eat", "walk"])])
def test_he_eats_first_if_he_would_starve_on_the_way(how, start, steps):
    trek = Action("walk", duration=30, during=[hunger < 100], effects=[there.set(True)])
    eat = Action("eat", duration=4, effects=[hunger.add(-50)])
    machine = errand(how, [trek, eat], ["walk"], ["eat", "walk"], goal=there)
    with town(machine, facts={hunger: start}) as (ai, game, ada):
        game.script("eat", lambda _, facts: {"hunger": facts["hunger"] - 50}, takes=4)
        assert rounds_in(ai, game, 50) <= 5
        assert (game.started, ada.facts[there], len(entries(ai, "queried"))) == (steps, True, 1)


def test_a_report_of_a_need_matters_only_if_it_spoils_the_plan():
    dig = Action("dig", duration=40, effects=[ore.set(True)])
    trek = Action("walk", duration=30, requires=[ore], during=[hunger < 100], effects=[there.set(True)])
    eat = Action("eat", duration=4, effects=[hunger.add(-50)])
    with town(errand("goap", [dig, trek, eat], goal=there)) as (ai, game, ada):
        game.script("dig", {"ore": True}, takes=40)
        game.script("eat", lambda _, facts: {"hunger": facts["hunger"] - 50}, takes=4)
        game.run(3)
        for _ in range(20):
            ada.observe(hunger=ada.facts[hunger] + 0.25)
            assert rounds_in(ai, game, 1) == 0
        ada.observe(hunger=85)
        game.run(70)
        assert (game.started, game.cancelled, ada.facts[there]) == (["dig", "eat", "walk"], [], True)


@by_planners
@pytest.mark.parametrize(("takes", "means"), [(41, "walk"), (45, "ride")])
def test_only_what_is_left_of_a_step_that_overruns_is_counted(how, takes, means):
    dig = Action("dig", duration=40, effects=[ore.set(True)])
    ways = [
        Action(a.name, duration=t, requires=[ore], effects=[there.set(True)], cost=a.cost)
        for a, t in [(walk, 30), (ride, 10)]
    ]
    actions = [dig, *ways, buy(0, 73)]
    with town(errand(how, actions, ["dig", "walk", "buy"], ["dig", "ride", "buy"])) as (_, game, ada):
        game.script("dig", {"ore": True}, takes=takes)
        game.run(90)
        assert (game.started, game.cancelled, ada.facts[bread]) == (["dig", means, "buy"], [], True)


@every_way
def test_he_turns_back_in_the_very_tick_in_which_it_becomes_too_late(how):
    with town(errand(how, [walk, buy(0, 200)], ["walk", "buy"])) as (ai, game, ada):
        game.script("walk", takes=None)
        assert rounds_in(ai, game, 150) <= 2
        assert "The step was to end in tick 31, which puts the plan's end at 155." in ada.why()
        game.run(60)
        assert [tick for tick, command in game.orders if command.cancel] == [199]


def test_a_goal_may_be_a_deadline_or_a_time_to_wait_for():
    planner = Goap([walk, ride, Wait(at_most=100)])
    assert str(planner.solve({now: 5}, [there, now <= 20])) == "[ride]"
    assert str(planner.solve({now: 5}, [there, now >= 90])) == "[walk, wait]"
    assert str(planner.solve({now: 15}, [there, now <= 20])).endswith("now <= 20, but now is 25 by then: 5 ticks late")
    with town(Machine(Mode("meet", goal=[there, now >= 90], planner=planner))) as (ai, game, _):
        game.run(100)
        assert ticks_of(ai, "satisfied") == [90]


def test_he_waits_for_a_fact_with_a_rate():
    mana = Fact("mana", 0.0, range=(0, 100), rate=0.3)
    cast = Action("cast", requires=[mana >= 10], effects=[bread.set(True)])
    with town(errand("goap", [cast, Wait(at_most=100)])) as (_, game, ada):
        game.run(10)
        ada.observe(mana=9)
        game.run(10)
        assert story(game) == [(15, "cast")]


def test_he_waits_for_a_cooldown_and_sleeps_meanwhile():
    hits = Fact("hits", 0, owned=True)
    zap = Action("zap", duration=10, cooldown=25, effects=[hits.add(1)])
    with town(Machine(Mode("fight", goal=[hits >= 3], planner=Goap([zap, Wait(at_most=30)])))) as (ai, game, _):
        game.script("zap", takes=10)
        assert rounds_in(ai, game, 100) <= 10
        assert (story(game), len(entries(ai, "queried"))) == ([(1, "zap"), (36, "zap"), (71, "zap")], 1)


def test_a_check_sees_the_time_that_the_plan_has_reached():
    late = Action("buy", requires=[there, Check("open", lambda facts: facts[now] > 40)], effects=[bread.set(True)])
    with town(errand("goap", [walk, late, Wait(at_most=20)])) as (_, game, _):
        game.run(50)
        assert story(game) == [(1, "walk"), (41, "buy")]


def test_a_check_may_rely_on_the_condition_before_it():
    purse = Fact("purse", None)
    pay = Action(
        "buy", requires=[purse, Check("rich", lambda facts: facts[purse] > 5), now < 90], effects=[bread.set(True)]
    )
    with town(errand("do", [walk, pay], ["walk", "buy"])) as (_, game, ada):
        game.run(10)
        ada.observe(purse=9)
        game.run(30)
        assert game.started == ["walk", "buy"]


def test_he_does_not_work_just_to_pass_the_time():
    wood = Fact("wood", 0)
    chop = Action("chop", duration=20, effects=[wood.add(1)])
    sell = Action("sell", requires=[wood >= 2, now % DAY < 30], effects=[bread.set(True)])
    assert "11 ticks late" in Goap([chop, sell]).solve({}, [bread]).why


def test_a_long_plan_gets_its_meals():
    wood = Fact("wood", 0)
    chop = Action("chop", duration=20, during=[hunger < 100], effects=[wood.add(1)])
    plan = Goap([chop, Action("eat", duration=2, effects=[hunger.set(0)])]).solve({}, [wood >= 40])
    assert [step.name for step in plan.steps].count("eat") == 3


def test_methods_and_operators_read_the_time_that_the_plan_has_reached():
    def greet(state, words):
        return state if state.now % DAY < 900 and state.hunger < 90 else None

    def by_the_hour(state):
        return [("greet", "evening" if state.now > 20 else "morning")]

    methods = {"visit": [lambda state: [("walk",), ("talk",)]], "talk": [by_the_hour]}
    planner = Htn.of([operator("walk"), greet], methods, actions=[walk], facts=[hunger])
    assert str(planner.solve({now: 0}, [("visit",)])) == "[walk, greet('evening')]"
    with town(Machine(Mode("visit", tasks=[("visit",)], planner=planner)), plan_delay=3) as (ai, game, _):
        game.script("walk", {"there": True}, takes=33)
        assert rounds_in(ai, game, 60) <= 8
        assert (game.started, len(entries(ai, "queried"))) == (["walk", "greet"], 1)


def test_goap_inside_an_htn_keeps_the_same_clock():
    shopping = Achieve([bread], Goap([walk, ride, Wait(at_most=30), buy(50, 60)]))
    methods = {"day": [lambda state: [("dress",), ("shop",)]], "shop": [shopping]}
    planner = Htn.of([operator("dress")], methods, actions=[Action("dress", duration=15)], facts=[hunger])
    assert str(planner.solve({now: 0}, [("day",)])) == "[dress, walk, wait, buy]"
    assert str(planner.solve({now: 40}, [("day",)])).endswith("6 ticks late")


def test_a_plan_that_has_come_too_late_never_acts():
    with town(errand("goap", [walk, ride, buy(0, 33)]), plan_delay=4) as (_, game, _):
        game.run(40)
        assert game.started == ["ride", "buy"]


def test_why_plan_says_what_a_wait_is_for():
    text = str(why_plan(Goap([walk, ride, Wait(at_most=60), buy(50, 200)]), {}, [bread], ride))
    assert "wait" in text
    assert "now % 1000 >= 50" in text


here = Fact("here", (0.0, 0.0))
shops = Things("shops", at=(0.0, 0.0), opens=0, closes=DAY, takes=5)
shop = Param("shop", among=shops, nearest=here)
is_open = [now % DAY >= shop.opens, now % DAY < shop.closes]
go = Action(
    "go", params=[shop], duration=distance(here, shop.at) * 2, cost=distance(here, shop.at), effects=[here.set(shop.at)]
)
use = Action("use", params=[shop], claims=[shop], duration=shop.takes, requires=[here == shop.at, *is_open])


@pytest.mark.parametrize("shut", [1, 10, 40])
def test_he_goes_to_the_nearest_shop_that_will_be_open(shut):
    rows = {n: {"at": (n, 0), "closes": 100 if n <= shut else DAY} for n in range(1, 60)}
    plan = Goap([go, use]).solve({shops: rows, now: 99 if shut < 16 else 100}, [use])
    assert [step.args for step in plan.steps] == [(shut + 1,)] * 2


def test_a_crowd_shares_out_the_shops_and_waits_for_them():
    machine = Machine(Mode("shop", goal=[use], planner=Goap([go, use, Wait(at_most=60)])), Mode("idle", safe=True))
    with town(machine) as (ai, game, _):
        for n in range(1, 4):
            ai.put(shops, n, at=(5.0 * n, 0.0), opens=40 + n)
        ai.spawn("bo", machine)
        game.script("go", lambda command, _: {"here": (5.0 * command.args[0], 0.0)}, takes=10)
        game.script("use", takes=5)
        assert rounds_in(ai, game, 60) <= 12
        assert [(tick, c.args) for tick, c in game.orders if c.name == "use"] == [(41, (1,)), (42, (2,))]


@pytest.mark.parametrize("how", ["goap", "do"])
def test_he_draws_another_shop_if_the_first_would_be_shut(how):
    drawn = Param("shop", among=shops, best=shops.takes, pick=3)
    visit = Action("visit", params=[drawn], requires=[there, now < drawn.closes])
    work = {"do": [walk, visit(drawn)]} if how == "do" else {"goal": [visit], "planner": Goap([walk, visit])}
    with town(Machine(Mode("shop", **work))) as (ai, game, _):
        for n, closes in enumerate([20, 25, 90]):
            ai.put(shops, n, closes=closes, takes=1 if n == 2 else 1000)
        game.run(40)
        assert [(command.name, command.args) for _, command in game.orders] == [("walk", ()), ("visit", (2,))]


def test_new_opening_hours_are_news():
    machine = Machine(Mode("shop", goal=[use], planner=Goap([go, use])), Mode("idle", safe=True))
    with town(machine) as (ai, game, _):
        ai.put(shops, 1, at=(10.0, 0.0), closes=5)
        game.run(9)
        ai.put(shops, 1, at=(10.0, 0.0), closes=100)
        game.run(5)
        ai.put(shops, 1, at=(10.0, 0.0), closes=20)
        game.run(2)
        assert [(tick, command.cancel) for tick, command in game.orders] == [(10, False), (15, True)]


@every_way
def test_a_wait_survives_a_save_and_a_replay(how, tmp_path):
    machine = errand(how, [walk, Wait(at_most=60), buy(80, 200)], ["walk", "wait", "buy"])
    with town(machine, tmp_path / "town.db") as (ai, game, _):
        game.run(50)
        save = ai.save()
    assert replay(tmp_path / "town.db", machine).difference is None
    with town(machine, save=save) as (ai, game, _):
        game.run(40)
        assert story(game) == [(80, "buy")]


def test_the_clock_goes_on_while_an_npc_is_unloaded():
    machine = errand("goap", [walk, buy(0, 100)])
    with town(machine) as (ai, game, _):
        game.script("walk", takes=None)
        game.run(10)
        away = ai.unload("ada")
        game.run(80)
        ada = ai.load(away, machine)
        assert ada.facts[now] == 91
        game.run(3)
        assert (ada.mode, game.started) == ("idle", ["walk"])
        assert "ticks late" in ada.why()


def test_the_clock_is_the_same_for_those_who_sit_turns_out():
    machine = Machine(Mode("late", when=[now >= 4], do=[Action("leave")]), Mode("idle", safe=True))
    with open_runtime(turn_based=True, workers="inline") as ai:
        bat, troll = ai.spawn("bat", machine), ai.spawn("troll", machine)
        for npc in (troll, bat, bat):
            assert not ai.tick(only=npc)
        assert troll.facts[now] == bat.facts[now] == 4
        assert [command.name for command in ai.tick(only=troll)] == ["leave"]


def test_a_long_step_is_not_taken_for_a_stalled_one():
    machine = Machine(Mode("rest", do=[Action("sleep", duration=300)]))
    with town(machine, settings=Settings(stall_ticks=100), strict=False) as (_, game, ada):
        game.run(390)
        assert "stalled" not in ada.why()
        game.run(100)
        assert "stalled" in ada.why()


def test_a_wait_ends_in_the_first_tick_in_which_the_condition_holds():
    chance = random.Random(5)
    terms = [now % 70, now // 9 % 4 * 10, (now + 13) % 50 * 2 - hunger, abs(now - 60), maximum(now, 30) / 3, hunger]
    for _ in range(150):
        sides = [(chance.choice(terms), chance.randrange(60)) for _ in range(2)]
        a, b = (chance.choice([term < n, term <= n, term > n, term >= n, term == n]) for term, n in sides)
        need = chance.choice([a & b, a | b, ~a])
        ticks = (t for t in range(151) if need.holds(Facts({"now": t, "hunger": min(t / 2, 100)})))
        plan = Goap([Wait(at_most=150, cost=150)], facts=[hunger]).solve({}, [need])
        assert (round(plan.cost) if plan else None) == next(ticks, None), need


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Action("nap", duration=-1), "'nap': a duration is a number of ticks, 0 or more"),
        (lambda: Action("nap", duration="long"), "a duration is a number of ticks"),
        (lambda: Action("nap", duration=shop.takes), "list it in params"),
        (lambda: Wait(at_most=0), "at_most is a number of ticks, 1 or more"),
        (lambda: Machine(Mode("nap", do=[Wait(at_most=5)])), "to pause, use After"),
        (lambda: Machine(Mode("nap", when=[Fact("now", 0) > 1], do=[walk])), "no fact can be named 'now'"),
    ],
)
def test_a_mistake_is_refused_where_it_is_made(mistake, words):
    with pytest.raises(DefinitionError, match=words):
        mistake()


def test_a_duration_that_comes_out_negative_is_an_error_before_any_command():
    machine = Machine(Mode("nap", do=[Action("nap", duration=hunger - 5)]), Mode("idle", safe=True))
    with town(machine) as (_, game, _):
        with pytest.raises(NpcError, match="the duration of 'nap' must be a number of ticks, 0 or more, not -5"):
            game.run()
        assert not game.orders


def test_the_clock_cannot_be_set():
    with town(machine := errand("do", [walk], ["walk"])) as (ai, _, ada):
        for attempt in (lambda: ada.observe(now=5), lambda: ai.spawn("bo", machine, facts={now: 5})):
            with pytest.raises(UsageError, match="cannot be set"):
                attempt()


def test_a_failed_step_is_tried_again_only_while_there_is_time():
    with town(errand("goap", [walk, buy(0, 50)])) as (_, game, ada):
        game.script("walk", takes=15, outcome=Outcome.FAILED)
        game.run(60)
        assert story(game) == [(1, "walk"), (16, "walk")]
        assert "12 ticks late" in ada.why()


def test_random_games_in_time_are_the_same_when_nobody_sleeps(monkeypatch):
    sleeping = [journal_of(seed, kind=TimedAuthor) for seed in range(30)]
    never_sleep(monkeypatch)
    assert sum("expects the step to end" in entry for story in sleeping for row in story for entry in row[2:]) > 300
    for seed, story in enumerate(sleeping):
        assert journal_of(seed, kind=TimedAuthor) == story, f"seed {seed}"


@pytest.mark.parametrize("seed", range(4))
def test_random_games_in_time_save_stream_and_replay(seed, tmp_path):
    story = journal_of(seed, journal=tmp_path / "a.db", streaming=True, kind=TimedAuthor)
    assert journal_of(seed, reloading=True, streaming=True, kind=TimedAuthor) == story
    assert replay(tmp_path / "a.db", random_machine(random.Random(seed), TimedAuthor)[0]).difference is None


def test_a_hook_cannot_give_a_wait_to_the_game(caplog):
    with open_runtime(workers="inline") as ai:
        ai.spawn("ada", Machine(Mode("dawdle", on_enter=lambda ctx: Wait(at_most=5))))
        assert not ai.tick()
        assert "wait is no command" in caplog.text


@pytest.mark.parametrize("claims", [True, False])
@pytest.mark.parametrize("late_one_goes", [True, False])
def test_one_that_was_too_late_for_every_thing_sets_out_when_another_comes(claims, late_one_goes):
    boats, here = Things("boats", at=(0, 0), leaves=0), Fact("here", (0, 0))
    boat = Param("boat", among=boats, nearest=here)
    go = Action("go", params=[boat], effects=[here.set(boat.at)], duration=distance(here, boat.at))
    board = Action("board", params=[boat], claims=[boat] * claims, requires=[here == boat.at, now < boat.leaves])
    machine = Machine(Mode("sail", goal=[board], planner=Goap([go, board])), Mode("idle", safe=True))
    with open_runtime(workers="inline", strict=True, settings=PATIENT) as ai:
        ai.put(boats, "early", at=(50, 0), leaves=20)
        ai.spawn("ada", machine)
        assert [command for _ in range(30) for command in ai.tick()] == []
        ai.drop(boats, *["early"] * late_one_goes)
        assert [command for _ in range(30) for command in ai.tick()] == []
        ai.put(boats, "later", at=(80, 0), leaves=500)
        assert [str(command) for _ in range(2) for command in ai.tick()] == ["ada: go('later')"]


wheat, loaves, here = Fact("wheat", 0), Fact("loaves", 0), Fact("here", (0.0, 0.0))
fields = Things("fields", at=(0.0, 0.0))
FIELDS = {n: {"at": (3 * n, 0)} for n in range(7)}
field = Param("field", among=fields, nearest=here)
reaping = distance(here, field.at) + 15
reap = Action(
    "reap", params=[field], claims=[field], cost=reaping, duration=reaping, effects=[wheat.add(1), here.set(field.at)]
)
bake = Action("bake", requires=[wheat >= 1], duration=20, cost=20, effects=[wheat.add(-1), loaves.add(1)])
sell = Action("sell", requires=[loaves >= 1, now % DAY >= 200, now % DAY < 600], effects=[loaves.add(-1)])
farming = Goap([reap, bake, sell, Wait(at_most=60)])


@pytest.mark.parametrize(
    ("tick", "in_hand", "words"),
    [(100, 1, "100 ticks early"), (620, 1, "21 ticks late"), (0, 0, "165 ticks early"), (590, 0, "26 ticks late")],
)
def test_a_shut_shop_is_refused_on_a_small_budget_with_no_work_to_pass_the_time(tick, in_hand, words):
    refusal = farming.solve({now: tick, loaves: in_hand, fields: fields.rows(FIELDS)}, [sell], budget=1000)
    assert not refusal
    assert str(refusal).endswith(words)


def test_no_stroll_is_added_to_pass_the_time():
    stroll = Action("stroll", duration=50, effects=[here.set((1.0, 0.0))])
    planner = Goap([stroll, reap, bake, sell, Wait(at_most=60)])
    assert not planner.solve({now: 100, loaves: 1, fields: fields.rows(FIELDS)}, [sell])


def test_a_farmer_who_is_early_is_told_the_hours_and_sets_out_when_that_would_work():
    machine = Machine(Mode("sell", goal=[sell], planner=farming), Mode("idle", safe=True))
    with town(machine) as (ai, game, ada):
        ai.put_many(fields, FIELDS)
        game.run(50)
        assert "needs now % 1000 >= 200" in ada.why()
        assert "in line" not in ada.why()
        game.run(56)
        assert story(game) == [(200 - 60 - 35, "reap")]


def test_he_buys_at_home_all_that_he_must_eat_on_the_road():
    leg = Fact("leg", 0)
    pack = Action("pack", requires=[leg == 0], effects=[loaves.add(1)])
    eat = Action("eat", requires=[loaves >= 1], effects=[loaves.add(-1), hunger.set(0)])
    march = Action("march", duration=150, during=[hunger < 100], effects=[leg.add(1)])
    plan = Goap([pack, eat, march]).solve({}, [leg >= 3])
    assert str(plan) == "[pack, pack, march, eat, march, eat, march]"


@pytest.mark.parametrize("effects", [[], [there.set(True)]])
@pytest.mark.parametrize("cooldown", [60, 100])
def test_steps_that_gave_way_come_back_for_no_longer_a_wait_than_they_may_plan(effects, cooldown):
    steps = [Action("nest", duration=5, effects=effects), Wait(at_most=30), Action("lay", cooldown=cooldown)]
    with town(Machine(Mode("lay", do=steps, loop=True), Mode("idle", safe=True))) as (_, game, _):
        game.script("nest", {"there": True} if effects else {}, takes=5)
        game.script("lay", {}, takes=5)
        game.run(cooldown + 12)
        laid = 11 + cooldown
        assert story(game) == [(1, "nest"), (6, "lay"), (laid - 35, "nest"), (laid, "lay")]


def test_steps_that_find_out_at_the_wait_come_back_when_it_is_short_enough():
    steps = [Action("nest"), Wait(at_most=30), Action("lay", cooldown=100)]
    with town(Machine(Mode("lay", do=steps, loop=True), Mode("idle", safe=True))) as (_, game, _):
        game.script("nest", {}, takes=5)
        game.script("lay", {}, takes=5)
        game.run(112)
        assert story(game)[-2:] == [(111 - 30, "nest"), (111, "lay")]

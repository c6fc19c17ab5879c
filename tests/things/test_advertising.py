"""Things that advertise: the best score of a table, sleeping on it, and targets that are drawn by lot."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from retinue import (
    Action,
    Cooldown,
    DefinitionError,
    Fact,
    Lot,
    Machine,
    Mode,
    Outcome,
    Param,
    Things,
    curve,
    distance,
    latch,
    maximum,
    now,
    open_runtime,
    replay,
)
from retinue.deciding import scheduler
from retinue.planners import Goap, Htn
from tests.deciding.test_waking import never_sleep

hunger = Fact("hunger", 0.0, range=(0, 100), rate=0.1)
thirst, here, money = Fact("thirst", 0.0), Fact("here", (0.0, 0.0)), Fact("money", 5)
amenities = Things("amenities", at=(0.0, 0.0), gives={"hunger": 0}, price=0, open=True)
urge, away = curve(hunger, [(30, 0), (70, 20), (100, 100)]), distance(here, amenities.at)
food, drink = urge * amenities.gives["hunger"], thirst * amenities.gives["thirst"]
worth = (food + drink) / (1 + away)
KINDS = [{"hunger": 5}, {"hunger": 2, "thirst": 1}, {"thirst": 3}, {"hunger": 6, "thirst": -2}, {}]


def go(state, thing):
    return state


def resident(how="goap", pick=1, rival=1):
    spot = Param("spot", among=amenities, best=worth, pick=pick)
    walk = Action("walk", params=[spot], effects=[here.set(spot.at)], cost=distance(here, spot.at))
    use = Action("use", params=[spot], claims=[spot], requires=[here == spot.at, spot.open])
    work = {
        "goap": {"goal": [use], "planner": Goap([walk, use])},
        "do": {"do": [walk(spot), use(spot)]},
        "htn": {
            "tasks": [("go", spot)],
            "planner": Htn.of([go], {}, actions=[Action("go", params=[spot], claims=[spot])]),
        },
    }[how]
    return Machine(Mode("live", score=amenities.free().best_score(worth), loop=True, **work), Mode("chat", score=rival))


def carry_out(ai, commands):
    for command in commands:
        if command.name == "walk" and not command.cancel:
            ai.npcs[command.npc].observe(here=ai.rows(amenities)[command.args[0]].at)
        ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
    return commands


@pytest.fixture
def rounds(monkeypatch):
    """The tick of each round, even of one that writes nothing."""
    played, begin = [], scheduler.begin_rounds

    def counting(actors, tick, *rest):
        played.extend((tick, actor.mind.npc) for actor in actors)
        return begin(actors, tick, *rest)

    monkeypatch.setattr(scheduler, "begin_rounds", counting)
    return played


@pytest.mark.parametrize("how", ["goap", "do", "htn"])
def test_each_takes_the_best_pair_of_need_and_thing_that_is_left(how):
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put(amenities, "bin", at=(0, 0), gives={"hunger": 0.01})
        ai.put(amenities, "inn", at=(9, 0), gives={"hunger": 50})
        ai.put(amenities, "stall", at=(4, 0), gives={"hunger": 10})
        ai.put(amenities, "well", at=(1, 0), gives={"thirst": 5})
        machine = resident(how)
        for name, needs in {"ada": {"hunger": 80}, "bo": {"hunger": 80}, "cy": {"thirst": 9}, "di": {}}.items():
            ai.spawn(name, machine, **needs)
        given = {command.npc: command.args[0] for _ in range(4) for command in ai.tick()}
        assert given == {"ada": "inn", "bo": "stall", "cy": "well"}
        assert "It last drew for spot 'stall', by lot among 'stall'" in ai.npcs["bo"].why()


def test_a_new_kind_of_thing_is_only_a_row():
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put(amenities, "stall", gives={"hunger": 10})
        ai.spawn("ada", resident(), thirst=9)
        assert ai.tick() + ai.tick() == []
        ai.put(amenities, "fountain", at=(3, 4), gives={"thirst": 2})
        assert [str(command) for command in ai.tick()] == ["ada: walk('fountain')"]


def test_it_passes_over_what_it_can_make_no_plan_for():
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(amenities, {n: {"at": (n, 0), "gives": {"hunger": 5}, "open": n > 3} for n in range(1, 6)})
        ai.spawn("ada", resident(), hunger=90)
        assert [str(command) for _ in range(8) for command in ai.tick()] == ["ada: walk(4)"]


@pytest.mark.parametrize("is_planned", [True, False])
def test_with_nothing_to_draw_it_waits_in_line(is_planned):
    spot = Param("spot", among=amenities, best=worth, pick=2)
    use = Action("use", params=[spot], claims=[spot])
    work = {"goal": [use], "planner": Goap([use])} if is_planned else {"do": [use(spot)]}
    machine = Machine(Mode("live", **work), Mode("idle", safe=True))
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put(amenities, "well", gives={"thirst": 5})
        ai.spawn("ada", machine, thirst=5)
        ai.spawn("bo", machine, thirst=5)
        [first] = [command for _ in range(6) for command in ai.tick()]
        ai.report(first, Outcome.SUCCEEDED)
        assert [str(command) for _ in range(4) for command in ai.tick()] == ["bo: use('well')"]


@pytest.mark.parametrize("is_planned", [True, False])
def test_with_no_need_it_waits_until_it_has_one(is_planned):
    spot = Param("spot", among=amenities, best=worth, pick=2)
    use = Action("use", params=[spot], claims=[spot])
    work = {"goal": [use], "planner": Goap([use])} if is_planned else {"do": [use(spot)]}
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put(amenities, "inn", gives={"hunger": 5})
        ai.spawn("ada", Machine(Mode("live", **work), Mode("idle", safe=True)), hunger=10.05)
        assert next(ai.now for _ in range(400) if ai.tick()) == 201


def test_worker_processes_plan_with_what_was_drawn_and_with_cooldowns():
    spot = Param("spot", among=amenities, best=worth, pick=1)
    needs_it = latch(thirst > 5, until=thirst < 1)
    use = Action("use", params=[spot], claims=[spot], requires=[needs_it], cooldown=Cooldown(50, shared="world"))
    machine = Machine(Mode("live", goal=[use], planner=Goap([use]), loop=True), Mode("idle", safe=True))
    with open_runtime(workers="process", lockstep=True, strict=True) as ai:
        ai.put_many(amenities, {n: {"at": (n, 0), "gives": {"thirst": 5}} for n in (1, 2)})
        ai.spawn("ada", machine, thirst=9)
        assert [str(command) for _ in range(20) for command in carry_out(ai, ai.tick())] == ["ada: use(1)"]


def test_it_sleeps_while_its_needs_drift_and_others_come_and_go(rounds):
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(amenities, {n: {"at": (10 + n, 0), "gives": KINDS[n % 5]} for n in range(200)})
        ada = ai.spawn("ada", resident(rival=8))
        ai.spawn("busy", resident("do"), thirst=50)
        while not ada.steps:
            carry_out(ai, ai.tick())
            ai.change(amenities, ai.now % 200, price=ai.now)
        assert ai.now == 725  # 5 * urge / 11 passes 8 * 1.5 when hunger is 72.4
        assert len([tick for tick, npc in rounds if npc == "ada"]) <= 4


def test_it_sleeps_on_its_way_there_and_mostly_on_its_way_elsewhere(rounds):
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put(amenities, "well", at=(100, 0), gives={"thirst": 5})
        going, passing = ai.spawn("going", resident(), thirst=90), ai.spawn("passing", resident(), thirst=1)
        for pace in range(300):
            ai.tick()
            going.observe(here=(pace / 4, 0))
            passing.observe(here=(pace / 4, 50))
        woken = Counter(npc for tick, npc in rounds if tick > 1)
        assert (going.mode, passing.mode, woken["going"]) == ("live", "chat", 0)
        assert woken["passing"] <= 6


SCORES = [
    amenities.free().best_score(worth),
    amenities.where(amenities.open, amenities.price <= money).best_score(maximum(food, drink) / (1 + away)),
    amenities.free().within(6, of=here).best_score(food + drink - away * 9),
    amenities.best_score((food + drink) * curve(away, [(0, 1), (12, 0)], power=2) - amenities.price),
    amenities.free().where(now % 40 < amenities.price * 6).best_score(worth),
    amenities.where(amenities.price == money).best_score(food / 3),
    amenities.best_score(drink * curve(away, [(0, 0), (5, 1), (9, 0)])),
]


@pytest.mark.parametrize("seed", range(21))
def test_a_sleeper_chooses_as_if_it_tried_every_thing_in_every_tick(seed):
    chance, score = random.Random(seed), SCORES[seed % len(SCORES)]

    def row():
        at = (chance.uniform(0, 20), chance.uniform(0, 20))
        return {"at": at, "gives": chance.choice(KINDS), "price": chance.randrange(3, 7), "open": chance.random() < 0.7}

    machine = Machine(
        Mode("live", score=score, commitment=0), Mode("chat", score=12, commitment=0), facts=[money, here, hunger]
    )
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(amenities, {n: row() for n in range(12)})
        npc, seen, waiting = ai.spawn("ada", machine, here=(9, 9)), set(), []
        ai.spawn("busy", resident("do", pick=5), thirst=50, here=(9, 9))
        for _ in range(200):
            seen.add(expected := "live" if npc.facts[score] >= 12 else "chat")
            waiting += ai.tick()
            assert npc.mode == expected
            if chance.random() < 0.2:
                carry_out(ai, waiting).clear()
            changes = {
                "here": tuple(part + chance.uniform(-1, 1) for part in npc.facts[here]) if seed % 4 else (9, 9),
                "thirst": chance.uniform(-3, 15),
                "hunger": chance.uniform(20, 70),
                "money": chance.randrange(3, 7),
            }
            npc.observe({n: value for n, value in changes.items() if n in npc.facts and chance.random() < 0.15})
            if chance.random() < 0.15:
                ai.put(amenities, chance.randrange(14), **row())
        assert seen == {"live", "chat"}


def test_a_score_that_raises_shuts_only_its_own_mode():
    machine = Machine(Mode("live", score=amenities.best_score(amenities.price / thirst)), Mode("idle", safe=True))
    with open_runtime(workers="inline") as ai:
        ai.put(amenities, "well", price=3)
        npc = ai.spawn("ada", machine)
        ai.tick()
        assert "its score raised ZeroDivisionError" in npc.why()
        npc.observe(thirst=1)
        ai.tick()
        assert npc.mode == "live"


def test_like_npcs_spread_over_the_best_few_by_their_scores():
    spot = Param("spot", among=amenities, best=worth, pick=3)
    machine = Machine(Mode("live", do=[Action("visit", params=[spot])(spot)]))
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(amenities, {gives: {"gives": {"thirst": gives}} for gives in (60, 30, 10, 9)})
        for n in range(400):
            ai.spawn(n, machine, thirst=1)
        counts = Counter(command.args[0] for command in ai.tick())
        assert counts == pytest.approx({60: 240, 30: 120, 10: 40}, abs=25)


def test_it_need_not_repeat_and_a_replay_draws_alike(tmp_path):
    machine = resident(pick=Lot(3, repeat=False))
    with open_runtime(tmp_path / "game", workers="inline", strict=True) as ai:
        ai.put_many(amenities, {n: {"at": (n, 0), "gives": {"thirst": 9}} for n in range(5)})
        ai.spawn("ada", machine, thirst=5)
        used = [command.args[0] for _ in range(60) for command in carry_out(ai, ai.tick()) if command.name == "use"]
    assert len(used) > 20
    assert all(one != other for one, other in pairwise(used))
    assert replay(tmp_path / "game", machine).difference is None


def test_mistakes_are_refused():
    with pytest.raises(DefinitionError, match="pick= needs best="):
        Param("spot", among=amenities, nearest=here, pick=2)
    with pytest.raises(DefinitionError, match="how many of the best"):
        Param("spot", among=amenities, best=worth, pick=0)
    spot = Param("spot", among=amenities, best=worth, pick=2)
    visit = Action("visit", params=[spot])(spot)
    other = Param("spot", among=amenities, best=amenities.price, pick=2)
    with pytest.raises(DefinitionError, match="rename one"):
        Machine(Mode("a", do=[visit, Action("leave", params=[other])(other)]))
    with pytest.raises(DefinitionError, match="give each its own Param"):
        Machine(Mode("both", parallel=True, children=[Mode("a", do=[visit]), Mode("b", do=[visit])]))


def idle_in_a_town(score, rows=120):
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(amenities, {n: {"at": (3.0 + n, 0.0), "gives": KINDS[n % 4]} for n in range(rows)})
        machine = Machine(Mode("live", score=score), Mode("chat", score=10), facts=[hunger, thirst, here])
        folk = [ai.spawn(name, machine, hunger=30) for name in ("ada", "bo")]
        while folk[0].mode != "live":
            ai.tick()
        began = ai.now
        for _ in range(500):
            ai.tick()
        return began


@pytest.mark.parametrize("weighted", [lambda best: best * 0.5, lambda best: 0.5 * best, lambda best: best / 2])
def test_a_fixed_weight_may_stand_outside_the_best_score(weighted, rounds, caplog):
    assert idle_in_a_town(weighted(amenities.best_score(worth))) == idle_in_a_town(amenities.best_score(worth / 2))
    assert len(rounds) < 40
    assert not caplog.records


@pytest.mark.parametrize(
    ("score", "cause"),
    [
        (amenities.best_score(worth) + 5, "that is not the mode's whole score"),
        (amenities.best_score(lambda facts, thing: facts[hunger]), "that needs more than a thing's fields"),
        (amenities.best_score(food * away), "that might rise with distance"),
    ],
)
def test_a_score_that_tries_every_thing_of_a_large_table_is_logged_once(score, cause, caplog):
    idle_in_a_town(score, rows=10)
    assert not caplog.records
    idle_in_a_town(score)
    [record] = caplog.records
    assert record.text.startswith("live tries every match among 120 amenities")
    assert f", as {cause}" in record.text


def test_steps_do_not_wait_in_line_for_a_drawn_thing_while_another_is_free():
    spot = Param("spot", among=amenities.where(amenities.price <= money), best=10 - amenities.price, pick=1)
    machine = Machine(
        Mode("use", do=[Action("use", params=[spot], claims=[spot])(spot)], loop=True), Mode("idle", safe=True)
    )
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn("rich", machine, money=5)
        ai.spawn("poor", machine, money=0)
        ai.put(amenities, "bench", price=0)
        ai.put(amenities, "sofa", price=5)
        first = ai.tick()
        assert [(command.npc, *command.args) for command in first] == [("rich", "bench")]
        ai.tick()
        carry_out(ai, first)
        later = [(command.npc, *command.args) for _ in range(4) for command in ai.tick()]
        assert later == [("rich", "sofa"), ("poor", "bench")]


@pytest.mark.parametrize("is_surveyed", [True, False])
@pytest.mark.parametrize("stool", [0, 1])
def test_a_mode_is_scored_on_the_things_from_which_it_would_draw(is_surveyed, stool):
    spot = Param("spot", among=amenities, best=worth, pick=1)
    score = amenities.best_score(worth) if is_surveyed else maximum(amenities.best_score(worth), 0)
    live = Mode("live", score=score, do=[Action("use", params=[spot])(spot)], loop=True)
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put_many(amenities, {"stall": {"gives": {"thirst": 40}}, "stool": {"gives": {"thirst": stool}}})
        npc, tries = ai.spawn("ada", Machine(live, Mode("work", score=10)), thirst=1), []
        while ai.now < 62:
            for command in ai.tick():
                tries += [ai.now] * (command.args == ("stall",))
                if command.args != ("stall",) or len(tries) == 1:
                    ai.report(command, Outcome.FAILED if command.args == ("stall",) else Outcome.SUCCEEDED)
            if ai.now == 30:
                assert npc.mode == ("work" if stool else "live")
        assert tries == [1, 62 if stool else 2]


@pytest.mark.parametrize("seed", range(12))
def test_sleeping_changes_nothing_for_one_that_avoids_things(seed, monkeypatch):
    def story():
        chance, told, running = random.Random(seed), [], []
        with open_runtime(workers="inline", lockstep=True, strict=True) as ai:
            npc = ai.spawn("ada", resident(("do", "goap")[seed % 2], rival=8), thirst=6, hunger=20)
            for _ in range(300):
                if ai.now < 3 or chance.random() < 0.03:
                    ai.put(amenities, chance.randrange(4), at=(chance.randrange(4), 0), gives=chance.choice(KINDS))
                if chance.random() < 0.05:
                    npc.observe(thirst=chance.choice([0, 3, 9]), hunger=chance.uniform(10, 60))
                running += ai.tick()
                told.append((npc.mode, list(map(str, running))))
                if running and chance.random() < 0.3:
                    if not (command := running.pop(0)).cancel and chance.random() < 0.4:
                        ai.report(command, Outcome.FAILED)
                    else:
                        carry_out(ai, [command])
        return told

    asleep = story()
    never_sleep(monkeypatch)
    assert story() == asleep


def test_with_nothing_free_to_draw_why_says_so():
    spot = Param("spot", among=amenities, best=worth, pick=1)
    use = Action("use", params=[spot], claims=[spot])
    machine = Machine(Mode("live", goal=[use], planner=Goap([use])), Mode("idle", safe=True))
    with open_runtime(workers="inline", strict=True) as ai:
        ai.put(amenities, "well", gives={"thirst": 1})
        _, late = [ai.spawn(name, machine, thirst=1) for name in ("ada", "bo")]
        for _ in range(12):
            ai.tick()
        assert "after none of the amenities that it could have scores above 0" in late.why()
        assert "id ==" not in late.why()

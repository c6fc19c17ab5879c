"""A team does not start on a stale plan, and nobody waits in vain who could do something else."""

import pytest

from retinue import Action, Check, Fact, Joint, Machine, Mode, Outcome, Resource, Role, distance, now, replay
from retinue.planners import Goap
from tests.kit import ticks_of
from tests.teams.yard import (
    carry,
    carrying,
    crate,
    crates,
    danger,
    given,
    helper_for,
    here,
    porter,
    porter_for,
    rest,
    run_until,
    walk,
    yard,
)

gate, gloved = Fact("gate", True, shared="world"), Fact("gloved", True)
sweep = Mode("sweep", do=[Action("sweep")], loop=True)


def sweeper(joint, *others, **work):
    work = work or {"goal": [joint], "loop": True}
    return Machine(Mode("haul", planner=Goap([walk, joint, *others]), **work), sweep, facts=[danger])


def heavy(**options):
    roles = [Role("bearer", needs=3, requires=[here == crate.at])]
    effects, cost = [crate.stored.set(True)], distance(here, crate.at)
    return Joint("carry", params=[crate], claims=[crate], effects=effects, cost=cost, roles=roles, **options)


def walks_of(game, npc):
    return [c.args[0] for _, c in game.orders if (c.npc, c.name, c.cancel) == (npc, "walk", False)]


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("need", [gate, gloved, now < 11], ids=["shared", "own", "clock"])
def test_a_team_does_not_start_once_what_it_requires_has_stopped_holding(need, is_ordered):
    second = Role("second", requires=[here == crate.at], after=["first"] * is_ordered)
    joint = Joint(
        "carry", params=[crate], requires=[need], roles=[Role("first", effects=[crate.stored.set(True)]), second]
    )
    with yard(walking=20) as (ai, game):
        ai.put(crates, "salt", at=(5, 5))
        ada = ai.spawn("ada", Machine(Mode("haul", do=[joint("salt")], actions=[walk]), rest, facts=[gate, gloved]))
        ai.spawn("bo", helper_for(joint))
        game.run(10)
        ai.share(gate=False)
        ada.observe(gloved=False)
        game.run(30)
        assert game.started == ["walk"]
        assert given(game, "walk", cancel=True) == ([] if is_ordered else [(11, "bo")])
        assert "with carry('salt') not done: ada needs" in ai.npcs["bo"].why()


@pytest.mark.parametrize("need", [gloved, Check("gloved", lambda facts: facts[gloved])])
def test_a_helper_need_not_meet_what_is_required_of_the_npc_that_offers(need):
    joint = carrying(requires=[need, gloved | gate])
    with yard() as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("ada", porter_for(joint))
        ai.spawn("bo", helper_for(joint), gloved=False)
        game.run(3)
        assert given(game, "carry") == [(2, "ada"), (2, "bo")]


def test_the_games_offer_waits_for_what_it_requires_of_the_world():
    joint = carrying(requires=[gate, gloved])
    with yard(walking=5) as (ai, game):
        ai.put(crates, "salt", at=(5, 5))
        for name in ("ada", "bo"):
            ai.spawn(name, helper_for(joint), gloved=False)
        ai.offer(joint, "salt")
        game.run(3)
        ai.share(gate=False)
        game.run(17)
        ai.share(gate=True)
        game.run(3)
        assert given(game, "carry") == [(21, "ada"), (21, "bo")]
        assert len(ticks_of(ai, "cast")) == 4


@pytest.mark.parametrize("back", [100, 400, 800, 1400])
def test_a_new_offer_brings_back_one_who_had_found_too_few(tmp_path, back):
    with yard(tmp_path / "yard.db") as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("ada", porter)
        bo = ai.spawn("bo", porter, danger=True)
        game.run(back)
        assert ai.npcs["ada"].mode == "rest"
    with yard(tmp_path / "yard.db", resume=True) as (ai, game):
        ai.spawn("ada", porter)
        bo = ai.spawn("bo", porter)
        bo.observe(danger=False)
        game.run(6)
        assert [npc for _, npc in given(game, "carry")] == ["ada", "bo"]
    assert replay(tmp_path / "yard.db", porter).difference is None


def test_a_new_offer_brings_nobody_back_until_they_would_be_enough():
    machine = sweeper(heavy())
    with yard() as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("ada", machine)
        game.run(65)
        ai.spawn("bo", machine)
        game.run(20)
        assert (given(game, "sweep"), game.cancelled) == ([(62, "ada")], [])
        ai.spawn("cy", machine)
        game.run(6)
        assert [npc for _, npc in given(game, "carry")] == ["ada", "bo", "cy"]


def test_one_who_had_found_too_few_and_is_removed_is_not_called_back():
    with yard() as (ai, game):
        ai.put(crates, "salt")
        ada = ai.spawn("ada", porter)
        game.run(65)
        ada.remove()
        game.run(2)
        bo = ai.spawn("bo", porter)
        game.run(5)
        assert "It is offering carry('salt')" in bo.why()


def test_two_who_keep_missing_each_other_still_get_other_work_done():
    meet = Joint("meet", roles=[Role("friend", needs=2)], offer_ticks=5)
    machine = Machine(Mode("visit", do=[Action("dress"), meet], loop=True), sweep)
    with yard() as (ai, game):
        game.script("dress", takes=20)
        game.script("sweep", takes=5)
        ai.spawn("ada", machine)
        game.run(12)
        ai.spawn("bo", machine)
        game.run(1000)
        assert 5 * game.started.count("sweep") > 20 * game.started.count("dress")


@pytest.mark.parametrize(("has_one_way", "offers"), [(True, 1), (False, 2)])
def test_too_few_are_not_waited_for_at_every_target(has_one_way, offers):
    paid = Fact("paid", False)
    joint = heavy(expects=[paid.set(True)])
    with yard() as (ai, game):
        ai.put_many(crates, {at: {"at": (10 + at, 0)} for at in range(8)})
        ai.spawn("ada", sweeper(joint) if has_one_way else sweeper(joint, goal=[paid]))
        run_until(game, lambda: given(game, "sweep"))
        assert len(ticks_of(ai, "offered")) == offers


def test_too_few_within_reach_of_one_target_are_no_reason_to_give_up_the_next():
    joint = carrying(within=5, of=here, requires=[here == crate.at])
    with yard() as (ai, game):
        ai.put_many(crates, {at: {"at": (20 * at, 0)} for at in range(1, 5)})
        ai.spawn("ada", sweeper(joint))
        ai.spawn("bo", helper_for(joint), here=(80, 0))
        run_until(game, lambda: given(game, "carry"), 300)
        assert (walks_of(game, "ada"), given(game, "sweep")) == ([1, 2, 3, 4], [])


saw, lift = (Joint(name, roles=[Role("hand", needs=2)]) for name in ("saw", "lift"))


def wanting(joint, *between):
    return Machine(Mode("own", do=[joint], loop=True), *between, Mode("help", joins=[saw, lift]), rest)


@pytest.mark.parametrize(("turns", "start"), [(False, 9), (True, 2)])
def test_two_whose_offers_cross_help_each_other_in_turn(tmp_path, turns, start):
    machines = {"ada": wanting(saw), "bo": wanting(lift)}
    with yard(tmp_path / "yard.db", turn_based=turns) as (ai, game):
        game.script("saw", takes=3)
        game.script("lift", takes=3)
        ai.spawn("ada", machines["ada"])
        bo = ai.spawn("bo", machines["bo"])
        game.run(start)
        assert given(game, "saw") == [(start, "ada"), (start, "bo")]
        assert "Not own: it has joined the older offer of saw." in bo.why()
        game.run(40)
        assert game.started[:8:2] == ["saw", "lift", "saw", "lift"]
        assert ticks_of(ai, "failed") == []
    assert replay(tmp_path / "yard.db", machines).difference is None


def test_an_npc_puts_its_offer_off_only_for_a_mode_that_would_then_be_chosen():
    with yard() as (ai, game):
        ai.spawn("ada", wanting(saw))
        bo = ai.spawn("bo", wanting(lift, Mode("hide", when=[danger])), danger=True)
        game.run(20)
        bo.observe(danger=False)
        game.run(2)
        assert given(game, "saw") == [(21, "ada"), (21, "bo")]


def test_an_offer_that_is_filled_at_once_is_not_put_off_for_an_older_one():
    with yard() as (ai, game):
        ai.spawn("ada", Machine(Mode("own", do=[saw]), rest))
        ai.spawn("cy", Machine(Mode("help", joins=[lift]), rest))
        game.run(20)
        ai.spawn("bo", wanting(lift))
        game.run(5)
        assert game.started == ["lift", "lift"]


def run_with_a_wall(ai, game, who):
    """The walks of `who` to the walled crate fail, and the others' never end."""
    seen = set()
    for _ in range(15):
        game.run()
        for command in [c for c in game.running.values() if c.name == "walk" and c.id not in seen]:
            seen.add(command.id)
            if command.args != ("walled",):
                ai.npcs[command.npc].observe(here=ai.rows(crates)[command.args[0]].at)
                ai.report(command, Outcome.SUCCEEDED)
            elif command.npc in who:
                ai.report(command, Outcome.FAILED)
        if given(game, "carry"):
            return
    raise AssertionError(game.orders)


@pytest.mark.parametrize("who", [["ada", "bo"], ["ada"], ["bo"]])
def test_porters_turn_to_the_next_crate_after_one_failed_walk(who):
    joint = carrying(cost=distance(here, crate.at))
    with yard(walking=None) as (ai, game):
        ai.put(crates, "walled", at=(1, 0))
        ai.put(crates, "salt", at=(9, 0))
        for name in ("ada", "bo"):
            ai.spawn(name, porter_for(joint))
        run_with_a_wall(ai, game, who)
        assert [walks_of(game, npc) for npc in ("ada", "bo")] == [["walled", "salt"]] * 2


def test_a_member_whose_walk_fails_gets_ready_in_another_way_if_it_has_one():
    climb = Action("climb", params=[crate], effects=[here.set(crate.at)], cost=50)
    with yard(walking=None) as (ai, game):
        game.script("climb", {here: (1, 0)}, takes=1)
        ai.put(crates, "walled", at=(1, 0))
        for name in ("ada", "bo"):
            ai.spawn(name, sweeper(carry, climb))
        run_with_a_wall(ai, game, ["ada", "bo"])
        assert (game.started[::2], len(ticks_of(ai, "cast"))) == (["walk", "climb", "carry"], 2)


@pytest.mark.parametrize(("claim", "name"), [(Resource("crane"), "crane"), (Resource("dock")[2], "dock[2]")])
def test_why_says_that_a_place_is_taken(claim, name):
    hoist = Action("hoist", claims=[claim])
    machine = Machine(Mode("work", goal=[hoist], planner=Goap([hoist])), rest)
    with yard() as (ai, game):
        ai.spawn("ada", machine)
        game.run(3)
        bo = ai.spawn("bo", machine)
        game.run(3)
        assert f"hoist needs {name}, but {name} is taken" in bo.why()

"""Teams at work: their ends, spares, standing roles, order between members, and turns."""

import json

import pytest

from retinue import (
    DONE,
    Action,
    Check,
    Fact,
    Joint,
    Machine,
    Mode,
    On,
    Outcome,
    Param,
    Resource,
    Role,
    Settings,
    Step,
    replay,
)
from retinue.inspector import why, write_report
from retinue.planners import Goap, Htn
from tests.kit import entries, retinue, ticks_of
from tests.teams.yard import (
    buyer,
    carrying,
    coins,
    crate,
    crates,
    danger,
    flee,
    given,
    helper,
    helper_for,
    loaves,
    porter,
    rest,
    run_until,
    seller,
    trade,
    yard,
)

price = Fact("price", 0)
talk = Joint("talk", roles=[Role("talker", needs=2)])


def crew(ai, joint, names, *args, **mode):
    machine = Machine(flee, Mode("help", joins=[joint], **mode), rest, facts=[price])
    for at, name in enumerate(names, 1):
        ai.spawn(name, machine, price=at)
    return ai.offer(joint, *args)


def end(game, npc, outcome=Outcome.SUCCEEDED):
    game.ai.report(game.running.pop(next(c.id for c in game.running.values() if c.npc == npc)), outcome)
    game.run()


def test_a_spare_takes_over_a_command_and_the_claim_where_the_action_allows():
    with yard(carrying=None) as (ai, game):
        ai.put(crates, "salt")
        crew(ai, carrying(spares=True), "abc", "salt")
        game.run()
        ai.npcs["a"].observe(danger=True)
        game.run(3)
        assert (given(game, "carry", cancel=True), given(game, "carry")[2:]) == ([(2, "a")], [(2, "c")])
        assert [npc.claims for npc in ai.npcs.values()] == [(), ("crates['salt']",), ()]


@pytest.mark.parametrize("places", [1, 2])
@pytest.mark.parametrize("how", ["outbid", "called away", "called away in turn"])
def test_the_claims_are_handed_on_though_the_game_has_yet_to_close_their_holders_command(how, places):
    gate, stand = Resource("gate", places=places), Action("stand")
    guard = Joint("guard", claims=[gate], roles=[Role("sentry", needs=2, cost=price, do=[stand], loop=True)])
    sentry = Machine(flee, Mode("help", joins=[guard]), rest)
    with yard() as (ai, _):
        for npc in range(places - 1):
            ai.spawn(npc, Machine(Mode("lean", do=[Action("lean", claims=[gate])])))
        ai.spawn("a", sentry, price=9)
        ai.spawn("b", sentry, price=1)
        ai.offer(guard)
        ai.tick()
        ai.spawn("c", sentry, price=1)
        ai.spawn("d", sentry, price=20)
        leaving, commands = {"outbid": "", "called away": "a", "called away in turn": "ab"}[how], []
        for tick in range(9):
            if tick < len(leaving):
                ai.npcs[leaving[tick]].observe(danger=True)
            commands += ai.tick()
        assert [command.npc for command in commands if command.cancel] == list(leaving or "a")
        assert [npc for npc in "abcd" if ai.npcs[npc].mode == "help/guard.sentry" and ai.npcs[npc].claims]


def test_it_succeeds_when_enough_have_and_outlives_those_it_can_do_without():
    with yard() as (ai, game):
        crew(ai, Joint("search", roles=[Role("seeker", needs=3)], enough=1), "abc")
        game.run()
        end(game, "a", Outcome.FAILED)
        assert game.cancelled == []
        end(game, "b")
        assert (given(game, "search", cancel=True), ai.offers) == ([(3, "c")], {})


def test_optional_roles_are_taken_and_left_while_it_runs():
    merry = Fact("merry", 0, owned=True)
    with yard() as (ai, game):
        crew(ai, Joint("drink", roles=[Role("guest", needs=(2, 3), cost=price)], effects=[merry.add(1)]), "abcd")
        game.run()
        ai.npcs["a"].observe(danger=True)
        game.run(10)
        assert (given(game, "drink", cancel=True), given(game, "drink")[3:]) == ([(2, "a")], [(9, "d")])
        for name in "bcd":
            assert ticks_of(ai, "wrote") == []
            end(game, name)
        assert [npc.facts[merry] for npc in ai.npcs.values()] == [0, 1, 1, 1]


def test_a_command_that_is_taken_back_in_the_tick_of_the_start_is_no_failure():
    with yard() as (ai, game):
        ai.spawn("ada", Machine(Mode("listen", joins=[talk]), Mode("buy", do=[trade])), coins=1)
        bo = ai.spawn("bo", seller, loaves=1)
        ai.spawn("cy", Machine(Mode("chat", do=[talk])))
        game.run(3)
        assert game.started == ["talk", "talk"]
        assert "ada left buy, as listen has priority" in bo.why()
        assert entries(ai, "failed") == []


def test_an_uninterruptible_command_is_left_to_finish():
    with yard() as (ai, game):
        crew(ai, Joint("vow", roles=[Role("witness", needs=2)], uninterruptible=True, time_limit=9), "ab")
        game.run()
        ai.remove("a")
        game.run(12)
        assert given(game, "vow", cancel=True) == [(2, "a"), (10, "b")]


def test_a_shared_effect_is_checked_once_all_have_reported():
    for shows, is_done in [(True, True), (False, False)]:
        with yard(carrying=None) as (ai, game):
            ai.put(crates, "salt")
            crew(ai, carrying(), "ab", "salt")
            game.run()
            end(game, "a")
            game.run(9)
            assert "It has done its part, and is waiting for b to finish." in ai.npcs["a"].why()
            end(game, "b")
            ai.change(crates, "salt", stored=shows)
            game.run(3)
            assert (ai.offers == {}) == is_done
            assert ("without its effect crates['salt'].stored" in ai.npcs["a"].why()) != is_done


def test_a_trade_is_off_if_a_member_that_has_done_its_part_spends_what_it_owes():
    eat = Mode("eat", when=[danger], do=[Action("eat", requires=[loaves > 0], effects=[loaves.add(-1)])])
    with yard() as (ai, game):
        game.script("eat", takes=1)
        ada = ai.spawn("ada", buyer, coins=1)
        bo = ai.spawn("bo", Machine(eat, Mode("sell", joins=[trade["seller"]]), rest), loaves=1)
        game.run(3)
        end(game, "bo")
        bo.observe(danger=True)
        game.run(4)
        end(game, "ada")
        assert [(npc.facts[coins], npc.facts[loaves]) for npc in (ada, bo)] == [(1, 0), (0, 0)]
        assert "with trade not done: bo needs loaves > 0" in ada.why()


def test_a_member_that_is_suspended_once_it_has_done_its_part_does_not_undo_it():
    for last in ("ada", "bo"):
        with yard() as (ai, game):
            ada = ai.spawn("ada", Machine(Mode("buy", do=[trade])), coins=2)
            bo = ai.spawn("bo", seller, loaves=2)
            game.run(3)
            end(game, "bo" if last == "ada" else "ada")
            ai.report(game.running.popitem()[1], Outcome.SUCCEEDED)
            for order in ("suspend", "resume"):
                for npc in (ada, bo):
                    getattr(npc, order)()
                game.run(3)
                assert (ada.facts[loaves], bo.facts[coins], len(game.orders)) == (1, 1, 2)


def test_a_goal_that_shows_before_the_receipts_does_not_give_way_to_other_work():
    stow = Joint("stow", effects=[crates["salt"].stored.set(True), coins.add(1)], roles=[Role("hand", needs=2)])
    haul = Mode("haul", goal=[crates["salt"].stored], planner=Goap([stow]))
    with yard() as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("a", Machine(haul, Mode("sweep", do=[Action("sweep")])))
        ai.spawn("b", Machine(Mode("help", joins=[stow]), rest))
        game.run(3)
        ai.change(crates, "salt", stored=True)
        game.run(2)
        assert game.cancelled == []
        end(game, "b")
        end(game, "a")
        assert ([npc.facts[coins] for npc in ai.npcs.values()], game.started[-1]) == ([1, 1], "sweep")


def test_nobody_starts_alone_for_want_of_capacity():
    with yard(settings=Settings(max_trees=1)) as (ai, game):
        crew(ai, Joint("lift", roles=[Role("lifter", needs=2)]), "ab")
        game.run(200)
        assert game.orders == []


def test_a_members_exception_is_its_own_failure_and_the_others_are_released():
    shaky = Check("steady", lambda facts: 1 / (facts[price] - 9))
    with yard(strict=False) as (ai, game):
        crew(ai, Joint("lift", roles=[Role("lifter", needs=2)], during=[shaky]), "ab")
        game.run()
        ai.npcs["a"].observe(price=9)
        game.run(3)
        assert given(game, "lift", cancel=True) == [(2, "a"), (2, "b")]
        assert [len(entries(ai, "faulted", npc)) for npc in "ab"] == [1, 0]
        assert "a failed: its goal or steps raised ZeroDivisionError" in ai.npcs["b"].why()


def test_a_cost_that_raises_rules_out_only_that_candidate():
    with yard(strict=False) as (ai, game):
        crew(ai, Joint("lift", roles=[Role("lifter", cost=lambda facts: 1 / (facts[price] - 1))]), "ab")
        game.run(5)
        assert (given(game, "lift"), ticks_of(ai, "faulted")) == ([(1, "b")], [1])


def test_one_that_has_let_a_team_down_is_not_passed_over_for_its_own_offer():
    with yard() as (ai, game):
        ai.spawn("ada", Machine(Mode("chat", do=[talk]), rest))
        ai.spawn("bo", Machine(Mode("listen", joins=[talk]), rest))
        game.run()
        end(game, "ada", Outcome.FAILED)
        game.run(3)
        assert given(game, "talk")[2:] == [(3, "ada"), (3, "bo")]


def test_one_that_cannot_be_priced_for_its_own_offer_is_at_fault_once():
    chat = Joint("chat", roles=[Role("talker", cost=lambda facts: 1 / facts[price])])
    with yard(strict=False) as (ai, game):
        ai.spawn("ada", Machine(Mode("chat", do=[chat]), rest, facts=[price]))
        game.run(20)
        assert len(entries(ai, "faulted")) == 1


def test_offers_that_nobody_can_take_are_tried_in_rotation_and_hold_up_no_others():
    priced, level = [], Param("level", among=())
    counted = Check("counted", lambda facts: priced.append(facts[price]) or True)
    job = Joint("job", params=[level], roles=[Role("worker", when=[counted, price >= level])])
    with yard() as (ai, game):
        crew(ai, job, range(200), 300)
        for hard in range(339, 300, -1):
            ai.offer(job, hard)
        game.run()
        ai.offer(job, 200)
        game.run()
        assert given(game, "job") == [(2, 199)]
        priced.clear()
        game.run()
        assert len(priced) < 3_200  # of 8,000
        ai.npcs[1].observe(price=300)
        ai.npcs[2].observe(price=301)
        game.run(8)
        assert sorted(command.args[0] for _, command in game.orders) == [200, 300, 301]


def test_a_holder_keeps_its_role_unless_another_is_cheaper_by_the_margin():
    with yard() as (ai, game):
        crew(ai, Joint("guard", roles=[Role("sentry", cost=price + 9, do=[Action("watch")], loop=True)]), "ab")
        game.run()
        ai.npcs["b"].observe(price=-2)
        game.run(20)
        assert game.cancelled == []
        ai.npcs["b"].observe(price=-3)
        game.run(20)
        ai.npcs["a"].observe(price=-4)
        game.run(20)
        assert [str(command) for _, command in game.orders] == ["a: watch", "a: cancel watch", "b: watch"]


def test_two_holders_swap_roles_when_that_is_much_cheaper():
    roles = [Role("left", cost=price, do=[Action("left")]), Role("right", cost=10 - price, do=[Action("right")])]
    with yard() as (ai, game):
        crew(ai, Joint("pincer", roles=roles), "ab")
        game.run()
        ai.npcs["a"].observe(price=10)
        ai.npcs["b"].observe(price=0)
        game.run(20)
        assert [str(command) for command in game.running.values()] == ["a: right", "b: left"]


def test_a_standing_role_is_a_goal_for_its_holders_planner_with_the_actions_arguments():
    at, to = Fact("at", "home"), Param("to", ["home", "gate"])
    go = Action("go", params=[to], effects=[at.set(to)])
    muster = Joint(
        "muster", params=[to], roles=[Role("guard", goal=[at == to]), Role("crier", do=[Step("cry", (to,))])]
    )
    with yard() as (ai, game):
        game.script("go", {at: "gate"})
        game.script("cry")
        crew(ai, muster, "ab", "gate", planner=Goap([go]), on=[On(DONE, do=lambda ctx: Step("cheer"))])
        game.run(5)
        told = [(command.name, *command.args, command.role) for _, command in game.orders if not command.cancel]
        assert told == [("cry", "gate", "crier"), ("go", "gate", "guard"), ("cheer", None), ("cheer", None)]


def test_a_role_waits_for_the_roles_that_it_comes_after():
    opener = Role("opener", command="open", cost=price)
    thrower = Role("thrower", command="throw", after=[opener], when=[price == 2])
    with yard() as (ai, game):
        crew(
            ai,
            Joint("breach", roles=[opener, thrower, Role("point", needs=2, command="enter", after=[thrower])]),
            "abcd",
        )
        game.run(3)
        assert "It is waiting for a to finish." in ai.npcs["b"].why()
        end(game, "a")
        ai.npcs["a"].observe(danger=True)  # its part is done, so the team goes on
        game.run()
        end(game, "b")
        told = [(tick, command.name) for tick, command in game.orders if command.team]
        assert told == [(1, "open"), (4, "throw"), (6, "enter"), (6, "enter")]


def test_an_optional_member_that_is_waiting_for_its_turn_gets_it():
    caller = Role("caller", needs=(0, 1), command="shout", after=["feller"])
    with yard() as (ai, game):
        game.script("chop", takes=2)
        game.script("shout", takes=2)
        crew(ai, Joint("fell", roles=[Role("feller", command="chop"), caller]), "ab")
        game.run(9)
        assert (game.started, game.cancelled, ai.offers) == (["chop", "shout"], [], {})


def test_a_teams_plan_is_an_htn_whose_steps_go_to_the_roles_and_it_is_reconsidered():
    locked, hostages = Fact("locked", True, shared="squad"), Fact("hostages", False, shared="squad")
    pick, throw, enter = Action("pick", effects=[locked.set(False)]), Action("throw"), Action("enter")

    def storm(state):
        return [("pick",)] * state.locked + [("signal",) if state.hostages else ("throw",), ("enter",)]

    operators = [type(storm)(storm.__code__, {}, name) for name in ("pick", "throw", "enter", "signal")]
    for operator in operators:
        operator.__code__ = (lambda state: state).__code__
    drill = Htn.of(operators, {"storm": [storm]}, facts=[locked, hostages], actions=[pick])
    roles = [
        Role("leader", tasks=[("storm",)], planner=drill, when=[price == 1]),
        Role("specialist", performs=[pick, throw], when=[price == 2]),
        Role("point", needs=2, performs=[enter]),
    ]
    for surprise, second in [(False, "b: throw"), (True, "a: signal")]:
        with yard(workers="thread") as (ai, game):
            for name in ("throw", "enter", "signal"):
                game.script(name, takes=2)
            game.script("pick", lambda *_: ai.share(locked=False, squad="") or {}, takes=6)
            crew(ai, Joint("raid", roles=roles), "abcd")
            game.run(3)
            assert "b is at pick." in ai.npcs["a"].why()
            ai.share(hostages=surprise, squad="")
            game.run(20)
            assert [str(command) for _, command in game.orders] == ["b: pick", second, "c: enter", "d: enter"]
            assert (ai.offers, entries(ai, "failed")) == ({}, [])


def test_in_turns_the_start_and_the_end_are_one_commit_and_each_acts_in_its_own_turn():
    with yard(turn_based=True) as (ai, _):
        ai.spawn("ada", buyer, coins=1)
        ai.spawn("bo", seller, loaves=1)
        told = []
        for npc in ["bo", "ada"] * 4:
            for command in ai.tick(only=npc):
                told.append((ai.now, npc, str(command)))
                ai.report(command, Outcome.SUCCEEDED)
        assert told == [(3, "bo", "bo: hand_over"), (4, "ada", "ada: pay")]
        assert (ticks_of(ai, "begun"), ticks_of(ai, "wrote")) == ([3, 3], [6] * 4)


def test_a_member_that_is_unloaded_breaks_up_its_team_and_comes_back_without_its_command():
    with yard(carrying=None) as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("ada", porter)
        ai.spawn("bo", helper)
        run_until(game, lambda: given(game, "carry"))
        away = ai.unload("bo")
        assert [str(command) for command in ai.tick()] == ["ada: cancel carry('salt')"]
        bo = ai.load(away, helper)
        assert (ai.tick(), bo.mode) == ([], "rest")
        assert "bo was unloaded" in bo.why()


def test_a_team_waits_for_a_dormant_member_until_what_it_held_lapses():
    with yard(carrying=None) as (ai, game):
        ai.put(crates, "salt")
        crew(ai, joint := carrying(), "ab", "salt")
        game.run()
        save = ai.save()
    with yard(save=save, carrying=None, settings=Settings(dormant_ticks=5)) as (ai, game):
        ai.spawn("b", helper_for(joint))
        game.run(10)
        assert [(tick, c.cancel, c.role) for tick, c in game.orders] == [(2, False, "bearer"), (7, True, "bearer")]
        assert ai.spawn("a", helper_for(joint)).claims == ()


def test_a_reload_that_takes_the_role_away_releases_the_others():
    with yard(carrying=None) as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("ada", porter)
        ai.spawn("bo", helper)
        run_until(game, lambda: given(game, "carry"))
        ai.reload({"bo": Machine(Mode("help", do=[Action("sulk")]))})
        game.run(3)
        assert (game.cancelled, game.started[-1], ai.npcs["ada"].claims) == (["carry"] * 2, "sulk", ())


@pytest.mark.parametrize("workers", ["inline", "process"])
def test_a_journal_shows_teams_and_replays(tmp_path, workers):
    file, said = tmp_path / "yard.db", {}
    with yard(file, workers=workers) as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("ada", porter)
        ai.spawn("bo", helper, here=(3, 4))
        ai.spawn("cy", helper, here=(30, 40))
        for tick in range(1, 14):
            game.run()
            said |= {(name, tick): npc.why() for name, npc in ai.npcs.items() if tick in (2, 4, 7, 13)}
    assert {(name, tick): why(file, name, tick) for name, tick in said} == said
    assert replay(file, {"ada": porter, "bo": helper, "cy": helper}).difference is None
    if workers == "inline":
        write_report(file, tmp_path / "yard.html")
        lines = retinue("log", file, "--json").stdout.splitlines()
        issued = [entry for line in lines for entry in json.loads(line)["entries"] if entry["kind"] == "issued"]
        assert [(e["name"], e.get("team"), e.get("role")) for e in issued] == [
            ("walk", None, None),
            *[("carry", "carry#1.2", "bearer")] * 2,
        ]


def test_a_post_gives_no_command_and_steers_its_holders_other_modes(tmp_path):
    watch = Joint("watch", roles=[Role("lookout", cost=price, loop=True)])
    sleep = Mode("sleep", when=[~watch["lookout"].held], do=[Action("sleep")])
    camper = Machine(Mode("camp", parallel=True, children=[Mode("post", joins=[watch]), sleep]))

    def holders(ai, game):
        game.run(20)
        return [name for name, npc in ai.npcs.items() if npc.facts[watch["lookout"].held]]

    with yard(tmp_path / "camp.db") as (ai, game):
        game.script("sleep", {}, takes=999)
        a, _ = ai.spawn("a", camper, price=1), ai.spawn("b", camper, price=5)
        team = ai.offer(watch)
        assert (holders(ai, game), [str(command) for command in game.running.values()]) == (["a"], ["b: sleep"])
        assert "In watch.lookout since tick 1: holds the post." in a.why()
        a.observe(price=50)
        ai.npcs["b"].observe(price=0)
        assert (holders(ai, game), [str(command) for command in game.running.values()]) == (["b"], ["a: sleep"])
    with yard(tmp_path / "camp.db", resume=True) as (ai, game):
        ai.spawn("a", camper), ai.spawn("b", camper)
        assert holders(ai, game) == ["b"]
        ai.withdraw(team)
        assert holders(ai, game) == []


def test_porters_who_have_each_dropped_the_only_crate_try_again_at_once():
    with yard(carrying=None) as (ai, game):
        ai.put(crates, "salt")
        ai.spawn("ada", porter)
        ai.spawn("bo", porter)
        for tries in (1, 2):
            run_until(game, lambda tries=tries: len(given(game, "carry")) == 2 * tries, ticks=10)
            game.finish("carry", Outcome.FAILED)
        run_until(game, lambda: len(given(game, "carry")) == 6, ticks=10)


def test_porters_who_always_drop_it_give_up():
    with yard() as (ai, game):
        game.script("carry", outcome=Outcome.FAILED)
        ai.put(crates, "salt")
        porters = [ai.spawn(name, porter) for name in ("ada", "bo")]
        game.run(40)
        assert [npc.mode for npc in porters] == ["rest", "rest"]
        assert len(given(game, "carry")) == 6


@pytest.mark.parametrize("ticks_later", [0, 2])
def test_a_member_that_is_removed_once_it_has_done_its_part_does_not_undo_it(ticks_later, tmp_path):
    roles = [Role("sapper", command="blow_up", cost=price), Role("point", needs=2, command="enter", after=["sapper"])]
    storm = Joint("storm", roles=roles, claims=[Resource("gate")], effects=[coins.add(1)])
    machine = Machine(flee, Mode("help", joins=[storm]), rest, facts=[price])
    with yard(file := tmp_path / "yard.db") as (ai, game):
        crew(ai, storm, "abcd")
        game.run(2)
        ai.report(game.running.popitem()[1], Outcome.SUCCEEDED)
        game.run(ticks_later)
        ai.remove("a")
        game.run(10)
        assert (game.started, game.cancelled) == (["blow_up", "enter", "enter"], [])
    with yard(file, resume=True) as (ai, game):
        npcs = [ai.spawn(name, machine) for name in "bcd"]
        game.script("enter")
        game.run(4)
        assert ([npc.facts[coins] for npc in npcs], ai.offers) == ([1, 1, 0], {})
    assert replay(file, machine).difference is None


def test_a_trade_is_off_if_a_member_is_removed_with_what_it_owes():
    with yard() as (ai, game):
        ada = ai.spawn("ada", buyer, coins=1)
        ai.spawn("bo", seller, loaves=1)
        game.run(3)
        end(game, "bo")
        ai.remove("bo")
        game.run(2)
        assert (game.cancelled, ada.facts[coins], ada.facts[loaves]) == (["pay"], 1, 0)


@pytest.mark.parametrize("work", [{}, {"do": [Action("burn")], "loop": True}])
def test_a_team_is_cancelled_when_the_thing_that_it_has_claimed_is_dropped(work):
    with yard() as (ai, game):
        ai.put(crates, "salt")
        crew(ai, Joint("burn", params=[crate], claims=[crate], roles=[Role("hand", needs=2, **work)]), "ab", "salt")
        game.run(3)
        ai.drop(crates, "salt")
        game.run(20)
        assert (given(game, "burn", cancel=True), len(game.started)) == ([(4, "a"), (4, "b")], 2)
        assert "not done: crates['salt'] is gone" in ai.npcs["b"].why()


@pytest.mark.parametrize(("in_turns", "burnt_at"), [(False, 6), (True, 6), (True, 7)])
@pytest.mark.parametrize("work", [{"command": "burn"}, {"do": [Action("burn"), Action("sweep")]}])
def test_a_team_goes_on_when_one_of_its_members_has_used_its_thing_up(work, in_turns, burnt_at):
    roles = [Role("watcher", command="watch", cost=price), Role("burner", **work)]
    with yard(turn_based=in_turns) as (ai, _):
        ai.put(crates, "salt")
        crew(ai, Joint("fire", params=[crate], claims=[crate], roles=roles), "ab", "salt")
        told = []
        for npc in "ab" * 6:
            told += ai.tick(only=npc) if in_turns else ai.tick()
            if ai.now == burnt_at:
                ai.drop(crates, "salt")
                ai.report(next(command for command in told if command.name == "burn"), Outcome.SUCCEEDED)
        assert not [command for command in told if command.cancel]
        assert len(told) == 2 + ("do" in work)

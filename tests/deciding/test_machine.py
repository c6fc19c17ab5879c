"""Choosing modes, explicit transitions, hooks, and mistakes in a machine."""

from enum import StrEnum

import pytest

from retinue import (
    CHOOSE,
    DONE,
    Action,
    After,
    Check,
    Cooldown,
    DefinitionError,
    Event,
    Every,
    Fact,
    Machine,
    Mode,
    NpcError,
    On,
    Outcome,
    Param,
    Step,
    When,
    open_runtime,
)
from retinue.planners import Goap, Htn
from tests.kit import ACTIONS, enemy_down, enemy_seen, entries, guard, hp, playing, script_soldier, ticks_of


def crossings(ai):
    signs = {"entered": "+", "exited": "-"}
    return [signs[e.kind] + e.mode for decision in ai.decisions() for e in decision.entries if e.kind in signs]


async def test_modes_are_chosen_by_priority_and_a_parent_stays_while_its_children_change():
    async with playing() as (ai, game):
        npc = ai.spawn("g", guard())
        for change in ({}, {"enemy_seen": True}, {"hp": 10}, {"enemy_seen": False}):
            npc.observe(**change)
            await game.run()
        assert " ".join(crossings(ai)) == (
            "+idle -idle +combat +combat/engage -combat/engage +combat/retreat -combat/retreat -combat +idle"
        )


def sentry():
    return Machine(
        Mode("flee", when=[hp < 30]),
        Mode("watch", on=[On("noise", "search"), On("bribe", "asleep", when=[~enemy_seen])]),
        Mode("search", on=[After(5, "watch"), When([enemy_seen], "asleep")]),
        Mode("asleep", on=[On("noise", CHOOSE)]),
    )


async def test_an_event_leads_to_a_mode_and_a_timer_leads_back():
    async with playing() as (ai, game):
        npc = ai.spawn("g", sentry())
        npc.send("noise")
        await game.run(20)
        assert (crossings(ai), ticks_of(ai, "entered")) == (
            ["+watch", "-watch", "+search", "-search", "+watch"],
            [1, 1, 6],
        )


async def test_guards_conditions_and_choosing_again():
    async with playing() as (ai, game):
        npc = ai.spawn("g", sentry(), enemy_seen=True)
        modes = []
        for event in ("bribe", "noise", "noise"):
            npc.send(event)
            await game.run()
            modes.append(npc.mode)
        assert modes == ["watch", "asleep", "watch"]


@pytest.mark.parametrize("delay", [0, 2])
async def test_a_higher_mode_that_becomes_eligible_interrupts_a_transition(delay):
    async with playing() as (ai, game):
        npc = ai.spawn("g", sentry())
        await game.run()
        npc.send("noise")
        await game.run(delay)
        npc.observe(hp=5)
        await game.run()
        assert npc.mode == "flee"


async def test_a_transition_holds_against_the_mode_it_left_until_that_lapses():
    machine = Machine(Mode("fight", when=[enemy_seen], on=[On("hit", "stunned")]), Mode("stunned", manual=True))
    async with playing() as (ai, game):
        npc = ai.spawn("g", machine, enemy_seen=True)
        npc.send("hit")
        modes = []
        for seen in (True, True, False, True):
            npc.observe(enemy_seen=seen)
            await game.run()
            modes.append(npc.mode)
        assert modes == ["stunned", "stunned", "stunned", "fight"]


async def test_an_entry_hook_that_leaves_its_own_mode_keeps_entries_and_exits_paired():
    def traced(name, *raised, **options):
        return Mode(
            name, on_enter=lambda _: [Step(f"in {name}"), *raised], on_exit=lambda _: Step(f"out {name}"), **options
        )

    inner = traced("inner", Event("flinch"), on=[On("flinch", "away")])
    async with playing() as (ai, game):
        ai.spawn("g", Machine(traced("outer", children=[inner]), traced("away")))
        await game.run(3)
        assert game.started == ["in outer", "in inner", "out inner", "out outer", "in away"]
        assert crossings(ai) == ["+outer", "+outer/inner", "-outer/inner", "-outer", "+away"]


async def test_modes_that_throw_events_at_each_other_cannot_hang_a_tick():
    ping = Mode("ping", on_enter=lambda _: Event("go"), on=[On("go", "pong")])
    pong = Mode("pong", on_enter=lambda _: Event("go"), on=[On("go", "ping")])
    async with playing() as (ai, game):
        ai.spawn("g", Machine(ping, pong))
        await game.run(3)
        assert ticks_of(ai, "deferred") == [1, 2, 3]
        assert len(entries(ai, "entered")) == len(entries(ai, "exited")) + 1


@pytest.mark.parametrize("hook", ["on_enter", "on_exit"])
async def test_events_that_multiply_are_a_fault_of_that_npc_alone(hook, caplog):
    storm = Mode("storm", on=[On("go", "storm")], **{hook: lambda _: [Event("go"), Event("go")]})
    async with playing(strict=False) as (ai, game):
        ai.spawn("g", Machine(storm, Mode("idle", safe=True))).send("go")
        ai.spawn("other", Machine(Mode("work", do=[Step("dig")])))
        await game.run(2)
        assert (game.started, ai.decided) == (["dig"], [])
        assert "over 10,000 events in one tick" in caplog.text


async def test_hooks_get_the_event_and_write_owned_facts():
    damage = Fact("damage", 0, owned=True)
    alive = Mode("alive", on=[On("hit", do=lambda context: damage.add(context.event.data))])
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(Mode("dead", when=[damage >= 8]), alive))
        npc.send("hit", 5)
        npc.send("hit", 3)
        await game.run()
        assert (npc.facts["damage"], npc.mode) == (8, "dead")


async def test_a_periodic_hook_draws_from_a_stream_of_the_seed_and_the_npc():
    machine = Machine(Mode("a", on=[Every(3, lambda context: Step("shout", (context.random.random(),)))]))

    async def draws(seed, npc):
        async with playing(seed=seed) as (ai, game):
            ai.spawn(npc, machine)
            await game.run(10)
            assert [tick for tick, _ in game.orders] == [4, 7, 10]
            return [command.args for _, command in game.orders]

    first = await draws(1, "a")
    assert len(set(first)) == 3
    assert first == await draws(1, "a")
    assert first not in (await draws(2, "a"), await draws(1, "b"))


async def test_a_hook_can_ask_the_world():
    class World:
        def nearest(self, npc):
            return f"the bed by {npc}"

    machine = Machine(Mode("a", do=lambda context: Step("go", (context.ask("nearest", context.npc),))))
    async with playing(world=World()) as (ai, game):
        ai.spawn("g", machine)
        await game.run()
        assert game.orders[0][1].args == (entries(ai, "asked")[0].answer,) == ("the bed by g",)


def bow(state, to):
    return state


async def test_one_machine_uses_both_planners_and_a_task_list_succeeds_when_its_plan_ends():
    host = Fact("host", "the duke")
    manners = Htn.of([bow], {"greet": [lambda state, to: [("bow", to), ("bow", "all")]]})
    machine = Machine(
        Mode("greet", tasks=[("greet", host)], planner=manners, on=[On(DONE, "fight")]),
        Mode("fight", goal=[enemy_down], planner=Goap(ACTIONS)),
    )
    async with playing() as (ai, game):
        script_soldier(game)
        game.script("bow")
        ai.spawn("g", machine, ammo=1)
        await game.run(10)
        assert [str(command) for _, command in game.orders] == [
            "g: bow('the duke')",
            "g: bow('all')",
            "g: approach",
            "g: attack",
        ]


async def test_a_looping_mode_with_nothing_to_do_sleeps_until_what_it_read_changes():
    machine = Machine(Mode("a", do=lambda context: [Step("heal")] * (context.facts[hp] < 50), loop=True), facts=[hp])
    async with playing() as (ai, game):
        game.script("heal")
        npc = ai.spawn("g", machine)
        await game.run(10)
        assert len(list(ai.decisions())) == 1
        npc.observe(hp=10)
        await game.run(3)
        assert game.started == ["heal"] * 3


def nested(depth):
    return Mode("m", children=[nested(depth - 1)] if depth else [])


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: Mode("a", goal=[enemy_down]), "mode 'a'.*no planner"),
        (lambda: Mode("a", planner=Goap([])), "no goal"),
        (lambda: Mode("a", goal=[enemy_down], planner=Goap), "an instance"),
        (lambda: Mode("a", tasks=[("x",)], planner=Goap([])), "needs an Htn"),
        (lambda: Mode("a", tasks=[("bwo", 1)], planner=Htn.of([bow], {})), "Did you mean 'bow'"),
        (lambda: Mode("a", do=[Action("x")], children=[Mode("b")]), "move the work into a child"),
        (lambda: Mode("a", safe=True, when=[enemy_seen]), "always eligible"),
        (lambda: Mode("a", on_enter=lambda: None), "one argument"),
        (lambda: Mode("a", do=["wave"]), "Actions or Steps"),
        (lambda: Mode("a", do=[hp < 3]), "Actions or Steps, not `hp < 3`"),
        (lambda: Mode("a", do=[hp.add(1)]), r"the effect `hp \+= 1` from an on_enter hook"),
        (lambda: Mode("a", on_enter=[hp.set(1)]), r"plain function.*not \[`hp = 1`\]"),
        (lambda: After(0.5, "a"), "whole ticks"),
        (lambda: Machine(Mode("a", when=[enemy_seen]), Mode("a")), "two sibling modes"),
        (lambda: Machine(Mode("idle", on=[On("x", "idel")])), "Did you mean 'idle'"),
        (lambda: Machine(Mode("idle", safe=True), Mode("fight", when=[enemy_seen])), "'fight' can never be chosen"),
        (lambda: Machine([Mode("a")]), "separate arguments"),
        (lambda: Machine(nested(32)), "32 deep"),
    ],
)
def test_mistakes_are_reported_when_the_machine_is_defined(mistake, says):
    with pytest.raises(DefinitionError, match=says):
        mistake()


@pytest.mark.parametrize(
    ("output", "says"), [(hp.set(1), "the effect `hp = 1`"), ([Step("wave"), Event("hello")], "the event `hello`")]
)
async def test_a_do_hook_that_returns_more_than_steps_is_pointed_to_on_enter(output, says):
    async with playing() as (ai, _):
        ai.spawn("ada", Machine(Mode("greet", do=lambda ctx: output), facts=[hp]))
        with pytest.raises(NpcError, match=f"{says} from an on_enter hook"):
            await ai.tick()


async def test_a_step_made_from_an_action_keeps_its_rules_or_is_refused():
    place = Param("place", [])
    walk = Action("walk", params=[place], time_limit=2)
    async with playing(strict=False) as (ai, game):
        ai.spawn("listed", Machine(Mode("a", do=[walk("home")])))
        ai.spawn("hooked", Machine(Mode("a", do=lambda _: walk("home"))))
        await game.run(3)
        assert entries(ai, "failed", "listed")[0].reason == "walk('home') ran out of its 2 ticks"
        assert "list it in the mode's actions" in entries(ai, "faulted", "hooked")[0].error


async def test_a_hooks_writes_add_up_and_enums_serve_as_names():
    name = StrEnum("Name", ["count", "seen", "alert"])
    count, seen = Fact(name.count, 0, owned=True), Fact(name.seen, False)
    alert = Mode(
        name.alert, when=[Check("seen", lambda facts: facts[name.seen])], on_enter=lambda _: [count.add(1)] * 2
    )
    async with playing() as (ai, game):
        npc = ai.spawn("g", Machine(alert, facts=[count, seen]))
        await game.run()
        npc.observe({name.seen: True})
        await game.run()
        assert (npc.mode, npc.facts["count"]) == ("alert", 2)


@pytest.mark.parametrize(
    "hook",
    [
        lambda context: context.ask(print),
        lambda context: context.facts["bags"]["left"].update(gold=5),
        lambda context: context.event.data.pop("by"),
    ],
)
async def test_a_hook_can_neither_change_stored_data_nor_record_what_cannot_be_stored(hook):
    machine = Machine(Mode("a", on=[On("poke", do=hook)]), facts=[Fact("bags", {"left": {"gold": 0}})])
    async with playing(strict=False) as (ai, game):
        npc = ai.spawn("g", machine)
        npc.send("poke", {"by": "me"})
        await game.run(2)
        assert (len(entries(ai, "faulted")), entries(ai, "heard")[0].event.data) == (1, {"by": "me"})
        assert ai.spawn("h", machine).facts["bags"] == {"left": {"gold": 0}}


def _play(ai, ticks, fails=lambda command: False):
    given = []
    for _ in range(ticks):
        for command in ai.tick():
            given += [command] * (not command.cancel)
            ai.report(
                command,
                Outcome.CANCELLED if command.cancel else Outcome.FAILED if fails(command) else Outcome.SUCCEEDED,
            )
    return given


@pytest.mark.parametrize(("may_speak", "played"), [(True, ["walk", "say", "bow"]), (False, ["walk", "bow"])])
def test_an_order_lasts_through_children_that_follow_each_other_when_done(may_speak, played):
    voice = Fact("voice", may_speak)
    enter = Mode("enter", do=[Step("walk")], on=[On(DONE, "speak", when=[voice])])
    scene = Mode(
        "scene", manual=True, children=[enter, Mode("speak", manual=True, do=[Step("say")])], on=[On(DONE, "bow")]
    )
    bow = Mode("bow", manual=True, do=[Step("bow")], on=[On(DONE, "idle")])
    with open_runtime(strict=True) as ai:
        npc = ai.spawn("ada", Machine(scene, bow, Mode("idle")))
        npc.order("scene")
        assert ([command.name for command in _play(ai, 5)], npc.mode) == (played, "idle")


GOING = [Mode("go", do=[Step("out")])]


@pytest.mark.parametrize("work", [{"do": [Step("out")]}, {"children": GOING}, {"children": GOING, "parallel": "all"}])
@pytest.mark.parametrize(("cooldown", "failing_until"), [(0, 10), (40, 0)])
def test_a_mode_that_is_done_goes_on_to_the_next_when_that_is_open_again(cooldown, failing_until, work):
    patrol = Machine(
        Mode("out", **work, on=[On(DONE, "back")]),
        Mode("back", manual=True, do=[Step("back")], on=[On(DONE, "out")], cooldown=cooldown),
    )
    with open_runtime(strict=True) as ai:
        ai.spawn("ada", patrol)
        _play(ai, 20, lambda command: command.name == "back" and ai.now < failing_until)
        assert _play(ai, 15) == []
        assert [command.name for command in _play(ai, 40)][:2] == ["back", "out"]


def test_a_mode_that_is_done_sets_another_region_off_only_once():
    cheer = Mode("cheer", manual=True, do=[Step("cheer")], on=[On(DONE, "quiet")])
    regions = [Mode("dig", do=[Step("dig")], on=[On(DONE, "cheer")]), Mode("mouth", children=[cheer, Mode("quiet")])]
    with open_runtime(strict=True) as ai:
        ai.spawn("ada", Machine(Mode("both", parallel=True, children=regions)))
        assert [command.name for command in _play(ai, 12)] == ["dig", "cheer"]


@pytest.mark.parametrize("send", [lambda npc: npc.order("fight"), lambda npc: npc.send("go")])
@pytest.mark.parametrize("shared", [None, "world"])
def test_one_that_was_sent_into_a_mode_waits_there_for_a_steps_cooldown(send, shared):
    fight = Mode("fight", manual=True, do=[Action("blast", cooldown=Cooldown(9, shared))], on=[On(DONE, "idle")])
    machine = Machine(fight, Mode("idle", on=[On("go", "fight")]))
    with open_runtime(strict=True) as ai:
        npcs, blasts = [ai.spawn(name, machine) for name in "abc"], []
        for _ in range(2):
            for npc in npcs:
                send(npc)
            blasts += _play(ai, 40 if shared else 3)
        assert sorted(command.npc for command in blasts + _play(ai, 20)) == [*"aabbcc"]

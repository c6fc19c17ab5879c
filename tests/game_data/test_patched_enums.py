"""An enum member is known by its name, and the game's own types reach the game however they became arguments."""

import logging
from dataclasses import dataclass
from enum import Enum, Flag, IntEnum, StrEnum
from typing import NamedTuple

import pytest

from retinue import (
    Action,
    Event,
    Fact,
    Machine,
    Mode,
    On,
    Outcome,
    Param,
    Step,
    Things,
    open_runtime,
    read_log,
    replay,
)
from retinue.inspector import why, write_report
from retinue.planners import Goap, Htn, Plan

BEFORE, INSERTED, REMOVED = "CALM FRIENDLY HOSTILE", "CALM WARY FRIENDLY HOSTILE", "CALM HOSTILE"


class Facing(IntEnum):
    NORTH, EAST = 0, 1


class Way(Enum):
    UP, DOWN = (0, -1), (0, 1)


class Tool(StrEnum):
    AXE = "axe"


class Cell(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True)
class Trip:
    to: Cell
    facing: Facing
    stops: list[int]


VALUES = [Facing.EAST, Way.DOWN, Tool.AXE, Cell(3, 4), Trip(Cell(1, 2), Facing.EAST, [5]), (Cell(0, 1), (Way.UP,))]


def opened(journal=None, **options):
    return open_runtime(journal, **{"workers": "inline", "strict": True, "resume": True} | options)


def turn(state, how):
    return state


class Gives:
    def __init__(self, value):
        self.value = value

    def plan(self, query):
        return Plan([Step("turn", (self.value,))])


def ways_to_give(value):
    fact = Fact("it", value)
    htn = Htn.of([turn], {"look": [lambda state: [("turn", value)]], "pass": [lambda state, how: [("turn", how)]]})
    answer = On("go", do=lambda ctx: Step("turn", (ctx.event.data,)))
    return {
        "do": Mode("m", do=[Step("turn", (value,))]),
        "action": Mode("m", do=[Action("turn")(value)]),
        "hook": Mode("m", do=lambda ctx: Step("turn", (value,))),
        "on_enter": Mode("m", on_enter=lambda ctx: Step("turn", (value,))),
        "fact": Mode("m", when=[fact == value], do=lambda ctx: Step("turn", (fact,))),
        "event": Mode("m", on_enter=lambda ctx: Event("go", value), on=[answer]),
        "method": Mode("m", tasks=[("look",)], planner=htn),
        "task": Mode("m", tasks=[("pass", value)], planner=htn),
        "planner": Mode("m", tasks=["any"], planner=Gives(value)),
    }


@pytest.mark.parametrize("workers", ["inline", "process"])
def test_an_argument_reaches_the_game_as_itself_live_and_after_a_load(workers, tmp_path):
    machines = {f"{way} {value!r}": Machine(mode) for value in VALUES for way, mode in ways_to_give(value).items()}
    for _ in ("live", "loaded"):
        with opened(tmp_path / "ai.db", workers=workers, lockstep=True) as ai:
            for name, machine in machines.items():
                ai.spawn(name, machine)
            got = {command.npc: repr(command.args[0]) for _ in range(2) for command in ai.tick()}
        assert got == {name: name.partition(" ")[2] for name in machines}
    assert replay(tmp_path / "ai.db", machines).difference is None
    assert all(decision.as_dict() for decision in read_log(tmp_path / "ai.db"))
    write_report(tmp_path / "ai.db", tmp_path / "ai.html")


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_an_events_data_comes_back_as_itself(value):
    heard = []
    passes_on = On("news", do=lambda ctx: heard.append(ctx.event.data) or Event("echo", ctx.event.data, to="bo"))
    machine = Machine(Mode("m", on=[passes_on, On("echo", do=lambda ctx: heard.append(ctx.event.data))]))
    with opened() as ai:
        ai.spawn("bo", machine)
        ai.spawn("ada", machine).send("news", value)
        save = ai.save()
    with opened(save=save) as ai:
        ai.spawn("bo", machine), ai.spawn("ada", machine), ai.tick(), ai.tick()
    assert repr(heard) == repr([value, value])


class Game:
    """One release of a game that keeps a member of its enum in every place that can hold one."""

    def __init__(self, members):
        self.Mood = Mood = Enum("Mood", members)
        self.heard = []
        self.folk, self.shrines = Things("folk", mood=Mood.CALM, note=None), Things("shrines", lit=False)
        self.mood, self.weather = Fact("mood", Mood.CALM), Fact("weather", Mood.CALM, shared="world")
        facts = [
            Fact("loose"),
            Fact("chosen", Mood.CALM, choices=Mood),
            Fact("past", (), holds=Mood),
            Fact("counts", {Mood.CALM: 0}),
            Fact("grudges", {"ada": Mood.CALM}),
        ]
        self.machine = Machine(
            Mode("attack", when=[self.mood == Mood.HOSTILE], do=[Action("strike")]),
            Mode("talk", do=[Step("greet", (self.mood,)), Step("bow", (self.mood,))], on=[On("news", do=self.hear)]),
            facts=[*facts, self.weather, self.folk, self.shrines],
        )

    def hear(self, context):
        self.heard.append(context.event.data)

    def begin(self, ai):
        friendly, hostile = self.Mood.FRIENDLY, self.Mood.HOSTILE
        facts = {"past": [friendly, hostile], "counts": {friendly: 1, hostile: 2}, "grudges": {"ada": friendly}}
        ada = ai.spawn("ada", self.machine, facts, mood=friendly, loose=friendly, chosen=friendly)
        ai.share(weather=friendly)
        ai.put(self.folk, 1, mood=friendly, note=hostile)
        ai.put_many(self.shrines, {friendly: {"lit": True}, hostile: {}})
        assert [command.args for command in ai.tick()] == [(friendly,)]
        ada.send("news", friendly)

    def known(self, ai):
        def name(value):
            return value and self.Mood(value).name

        facts, bo = ai.npcs["ada"].facts, ai.rows(self.folk)[1]
        return {
            "facts": [name(facts[fact]) for fact in ("mood", "loose", "chosen", "weather")],
            "inside": [[*map(name, facts["past"])], {name(mood): count for mood, count in facts["counts"].items()}],
            "entry": name(facts["grudges"]["ada"]),
            "rows": [
                name(bo.mood),
                name(bo.note),
                {name(id): shrine.lit for id, shrine in ai.rows(self.shrines).items()},
            ],
        }


AS_IT_WAS = {
    "facts": ["FRIENDLY"] * 4,
    "inside": [["FRIENDLY", "HOSTILE"], {"FRIENDLY": 1, "HOSTILE": 2}],
    "entry": "FRIENDLY",
    "rows": ["FRIENDLY", "HOSTILE", {"FRIENDLY": True, "HOSTILE": False}],
}


@pytest.fixture(params=["save", "journal", "unload", "reload"])
def patched(request, tmp_path):
    """Gives the new release, and its runtime with the old one's NPC in it."""
    runtimes = []

    def patch(members):
        old, journal = Game(BEFORE), tmp_path / "ai.db"
        runtimes.append(ai := opened(journal).open())
        old.begin(ai)
        new = Game(members)
        if request.param == "reload":
            ai.reload(new.machine)
            return new, ai
        stored = ai.unload("ada") if request.param == "unload" else ai.save()
        ai.close()
        runtimes.append(ai := (opened(save=stored) if request.param == "save" else opened(journal)).open())
        ai.load(stored, new.machine) if request.param == "unload" else ai.spawn("ada", new.machine)
        return new, ai

    yield patch
    runtimes[-1].close()
    if request.param != "save":
        assert "ada" in why(tmp_path / "ai.db", "ada")


def test_a_member_that_is_inserted_changes_nothing(patched, caplog):
    game, ai = patched(INSERTED)
    assert game.known(ai) == AS_IT_WAS
    again = ai.tick()
    assert [(command.args, command.cancel) for command in again] in ([], [((game.Mood.FRIENDLY,), False)])
    ai.report(again[0] if again else "1.1.0", Outcome.SUCCEEDED)
    assert [(command.name, command.args) for command in ai.tick()] == [("bow", (game.Mood.FRIENDLY,))]
    assert game.heard == [game.Mood.FRIENDLY]
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_member_that_is_gone_becomes_the_default_with_a_warning(patched, caplog):
    game, ai = patched(REMOVED)
    assert game.known(ai) == {
        "facts": ["CALM", None, "CALM", "CALM"],
        "inside": [["HOSTILE"], {"CALM": 0, "HOSTILE": 2}],
        "entry": "CALM",
        "rows": ["CALM", "HOSTILE", {"HOSTILE": False}],
    }
    given = []
    for _ in range(3):
        for command in ai.tick():
            ai.report(command, Outcome.CANCELLED) if command.cancel else given.append((command.name, *command.args))
    assert (given, game.heard) == ([("greet", game.Mood.CALM)], [None])
    for place in ("mood", "weather", "folk.mood", "events and arguments"):
        assert any("FRIENDLY is not a Mood" in text and place in text for text in caplog.messages)


def carried(before, value, after):
    """What a fact and a command's argument hold after a patch from the one enum to the other."""

    def machine(enum):
        fact = Fact("it", next(iter(enum)))
        return Machine(Mode("m", do=[Step("show", (fact,))]))

    with opened() as ai:
        ai.spawn(1, machine(before), it=value)
        ai.tick()
        save = ai.save()
    with opened(save=save) as ai:
        npc = ai.spawn(1, machine(after))
        return npc.facts["it"], *[command.args[0] for command in ai.tick() if not command.cancel]


def test_a_renamed_member_is_found_by_its_value_only_if_that_is_a_string():
    old, new = Enum("Mood", {"CALM": "calm", "CROSS": "cross"}), Enum("Mood", {"CALM": "calm", "ANGRY": "cross"})
    assert carried(old, old.CROSS, new) == (new.ANGRY, new.ANGRY)
    old, new = Enum("Mood", "CALM CROSS"), Enum("Mood", "CALM ANGRY")
    assert carried(old, old.CROSS, new) == (new.CALM,)


def test_flags_values_that_are_tuples_and_a_class_that_is_renamed():
    old, new = Flag("Sense", "SIGHT SMELL"), Flag("Sense", "TOUCH SIGHT SMELL")
    assert carried(old, old.SIGHT | old.SMELL, new) == (new.SIGHT | new.SMELL,) * 2
    assert carried(old, old(0), new) == (new(0),) * 2
    old, new = Enum("Arm", {"FIST": (1, 0), "AXE": (5, 1)}), Enum("Arm", {"FIST": (5, 1), "AXE": (6, 1)})
    assert carried(old, old.AXE, new) == (new.AXE, new.AXE)
    old, new = Enum("Mood", BEFORE), Enum("Temper", INSERTED)
    assert carried(old, old.FRIENDLY, new)[0] is new.FRIENDLY


def test_a_plan_goes_on_with_its_claim_on_a_thing_whose_id_is_a_member():
    def release(members):
        Room, rooms, done = IntEnum("Room", members), Things("rooms", dirt=0), Fact("done", False)
        room = Param("room", among=rooms.where(rooms.dirt > 0))
        sweep = Action("sweep", params=[room], claims=[room], effects=[done.set(True)])
        return Room, rooms, Machine(Mode("m", goal=[done], planner=Goap([sweep])))

    Room, rooms, maid = release("HALL ATTIC")
    with opened() as ai:
        ai.put_many(rooms, {Room.HALL: {"dirt": 1}, Room.ATTIC: {}})
        ai.spawn(1, maid)
        assert ai.tick()[0].args[0] is Room.HALL
        save = ai.save()
    Room, rooms, maid = release("PORCH HALL ATTIC")
    with opened(save=save) as ai:
        npc, swept = ai.spawn(1, maid), []
        for _ in range(3):
            for command in ai.tick():
                ai.report(command, Outcome.CANCELLED) if command.cancel else swept.append(command.args[0])
        assert (repr(swept), npc.claims) == (repr([Room.HALL]), ("rooms[2]",))

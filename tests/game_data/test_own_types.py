"""Enums, named tuples, frozen dataclasses and NumPy's numbers as values."""

from collections import namedtuple
from dataclasses import dataclass, field, make_dataclass
from enum import Enum, Flag
from typing import NamedTuple

import numpy as np
import pytest

from retinue import (
    Action,
    After,
    Check,
    DefinitionError,
    Fact,
    Machine,
    Mode,
    Outcome,
    Param,
    Step,
    Things,
    UsageError,
    open_runtime,
    replay,
)
from retinue.planners import Goap, Htn


class Mood(Enum):
    CALM = "calm"
    CROSS = 2


class Cell(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class Spot:
    x: int
    y: int


@dataclass(frozen=True, kw_only=True)
class Order:
    where: "Spot | None" = None
    moods: frozenset[Mood] = frozenset()
    notes: list[int] = field(default_factory=list)
    then: "Order | None" = None
    price: int = 1

    def __post_init__(self):
        object.__setattr__(self, "price", self.price * 2)


Trip = namedtuple("Trip", "stops mood")
Sense = Flag("Sense", ["SIGHT", "SMELL"])
ORDER = Order(where=Spot(1, 2), moods=frozenset(Mood), notes=[3], then=Order(where=Spot(0, 0)))
CASES = [
    (Mood.CALM, None, Mood.CROSS),
    (Sense.SIGHT, None, Sense.SIGHT | Sense.SMELL),
    (Cell(0, 0), None, Cell(3, 4)),
    (Spot(0, 0), None, Spot(3, 4)),
    (Order(), None, ORDER),
    (Trip([], Mood.CALM), None, Trip([1, 2], Mood.CROSS)),
    (None, Order, ORDER),
    ((), Spot, (Spot(1, 2), Spot(3, 4))),
    ([Mood.CALM], None, (Mood.CROSS, Mood.CALM)),
    ({Mood.CALM: Spot(0, 0)}, None, {Mood.CROSS: Spot(1, 1)}),
    ({}, Cell, {"a": Cell(1, 1)}),
    ({}, dict[Spot, Mood], {Spot(1, 1): Mood.CALM}),
]


def same(got, wanted):
    is_alike = isinstance(wanted, dict | Order) or repr(got) == repr(wanted)
    return got == wanted and is_alike


@pytest.mark.parametrize(("default", "holds", "value"), CASES)
def test_a_value_comes_back_as_itself_live_and_from_a_journal(default, holds, value, tmp_path):
    fact, seen = Fact("it", default, holds=holds), []
    check = Check("sees", lambda facts: seen.extend([facts[fact], facts["it"]]) or True)
    mode = Mode("m", when=[check], do=[Step("use", (fact,))], on_enter=lambda ctx: seen.append(ctx.facts[fact]))
    machine = Machine(mode)
    for is_new in (True, False):
        with open_runtime(tmp_path / "ai.db", workers="inline", strict=True, resume=True) as ai:
            npc = ai.spawn(1, machine)
            if is_new:
                npc.observe(it=value)
            (command,) = ai.tick()
            seen += [command.args[0], npc.facts[fact], npc.facts["it"]]
    assert len(seen) >= 9
    assert all(same(got, value) for got in seen)
    assert replay(tmp_path / "ai.db", machine).difference is None
    assert type(value).__name__.encode() not in (tmp_path / "ai.db").read_bytes() or type(value) in (tuple, dict)


def test_choices_and_untyped_facts_give_plain_values():
    facts = [Fact("a", Mood.CALM, choices=Mood), Fact("b", Cell(1, 2), typed=False), Fact("c")]
    with open_runtime(workers="inline") as ai:
        npc = ai.spawn(1, Machine(Mode("m"), facts=facts), c=Spot(3, 4))
        assert repr([npc.facts[fact] for fact in facts]) == "['calm', (1, 2), (3, 4)]"


@pytest.mark.parametrize(
    ("default", "value", "words"),
    [
        (Mood.CALM, "merry", "'merry' is not a Mood"),
        (Mood.CALM, Sense.SMELL, "is not a Mood"),
        (Spot(0, 0), (1, 2, 3), "is not a Spot"),
        (Spot(0, 0), Cell(1, 2), "is not a Spot"),
        (Spot(0, 0), None, "holds="),
        ({Mood.CALM: 0}, {"merry": 1}, "is not a Mood"),
        (None, make_dataclass("Loose", ["x"])(1), "frozen=True"),
    ],
)
def test_what_is_not_of_the_type_is_refused(default, value, words):
    with open_runtime(workers="inline") as ai:
        npc = ai.spawn(1, Machine(Mode("m"), facts=[Fact("it", default)]))
        with pytest.raises(UsageError, match=words):
            npc.observe(it=value)


def test_mistakes_in_definitions():
    with pytest.raises(DefinitionError, match="holds= takes"):
        Fact("it", holds=int)
    with pytest.raises(DefinitionError, match="two different types"):
        Machine(Mode("m", do=[Step("say", (Fact("a", Mood.CALM),)), Step("say", (Fact("b", Sense.SIGHT),))]))


def test_a_class_that_has_gained_a_field_reads_an_old_save():
    wider = make_dataclass("Spot", ["x", "y", ("floor", int, 5)], frozen=True)
    with open_runtime(workers="inline") as ai:
        ai.spawn(1, Machine(Mode("m"), facts=[Fact("at", Spot(0, 0))]), at=Spot(1, 2))
        ai.tick()
        save = ai.save()
    with open_runtime(workers="inline", save=save) as ai:
        assert ai.spawn(1, Machine(Mode("m"), facts=[Fact("at", wider(0, 0))])).facts["at"] == wider(1, 2, 5)


def test_a_tables_fields_and_a_keyed_facts_entries():
    folk, homes = Things("folk", at=Spot(0, 0), mood=Mood), Fact("homes", {"ada": Cell(0, 0)})
    cross = folk.where(folk.mood == Mood.CROSS).nearest(Spot(0, 0))
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn(1, Machine(Mode("m", do=[Step("calm", (cross, cross.at, homes["bo"]))])))
        ai.put_many(folk, {1: {"at": Spot(1, 1)}, 2: {"at": Spot(5, 5), "mood": Mood.CROSS}})
        npc.observe({homes["bo"]: Cell(2, 2)})
        assert repr(ai.tick()[0].args) == "(2, Spot(x=5, y=5), Cell(x=2, y=2))"
        assert [thing.mood for thing in ai.rows(folk).values()] == [None, Mood.CROSS]
        assert (npc.facts[cross.mood], npc.facts[folk[2].at]) == (Mood.CROSS, Spot(5, 5))


@pytest.mark.parametrize("workers", ["inline", "process"])
@pytest.mark.parametrize("listed", [True, False])
def test_goap_gives_them_to_costs_checks_and_commands(workers, listed):
    spots = (Spot(9, 0), Spot(1, 0), Spot(4, 0))
    at, known, done = Fact("at", Spot(0, 0)), Fact("known", spots), Fact("done", False)
    spot = Param("spot", among=spots if listed else known)
    go = Action(
        "go",
        params=[spot],
        requires=[Check("far", lambda facts, spot: spot.x - facts["at"].x > 2, (spot,))],
        effects=[at.set(spot), done.set(True)],
        cost=lambda facts, spot: np.float32(spot.x - facts[at].x),
    )
    with open_runtime(workers=workers, lockstep=True, strict=True) as ai:
        npc = ai.spawn(1, Machine(Mode("m", goal=[done], planner=Goap([go]))))
        assert [command.args for command in ai.tick() + ai.tick()] == [(Spot(4, 0),)]
        npc.remove()
        assert [(command.cancel, command.args) for command in ai.tick()] == [(True, (Spot(4, 0),))]


def test_an_htn_has_them_in_its_state_and_its_tasks():
    at, goal, moods = Fact("at", Spot(0, 0)), Fact("goal", holds=Spot), Fact("moods", {}, holds=Mood)

    def step(state, to):
        if to.x == state.at.x + 1 and state.moods["me"] is Mood.CALM:
            state.at = to
            return state
        return None

    def travel(state, to):
        return [] if state.at == to else [("step", Spot(state.at.x + 1, 0)), ("travel", to)]

    rules = Action("step", params=[Param("to", holds=Spot)], during=[Check("sane", lambda facts: facts["at"].y == 0)])
    planner = Htn.of([step], {"travel": [travel]}, facts=[at, moods], actions=[rules])
    with open_runtime(workers="inline", lockstep=True, strict=True) as ai:
        machine = Machine(Mode("m", tasks=[("travel", goal)], planner=planner))
        npc, walked = ai.spawn(1, machine, goal=Spot(2, 0), moods={"me": Mood.CALM}), []
        for _ in range(20):
            for command in ai.tick():
                walked += [] if command.cancel else command.args
                npc.observe(at=walked[-1], goal=Spot(4, 0))
                ai.report(command, Outcome.SUCCEEDED)
        assert walked == [Spot(x, 0) for x in (1, 2, 3, 4)]


def test_numpy_scalars_are_numbers():
    hp, done = Fact("hp", np.int32(9)), Fact("done", np.False_)
    rest = Action("rest", effects=[done.set(np.True_)], cost=np.int64(2), time_limit=np.int16(50))
    work = Mode("work", when=[np.float32(5) > hp], goal=[done], planner=Goap([rest]), on=[After(np.int64(9), "work")])
    with open_runtime(workers="inline", lockstep=True, strict=True, seed=np.int64(4)) as ai:
        npc = ai.spawn(1, Machine(work))
        npc.observe(hp=np.uint8(3))
        assert [command.name for command in ai.tick() + ai.tick()] == ["rest"]
        assert repr((npc.facts[hp], npc.facts[np.int64(2) * hp], npc.plan.cost)) in ("(3, 6, 2)", "(3, 6, 2.0)")

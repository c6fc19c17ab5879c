"""Every kind of worker plans on the game's data as it is in the query's tick, and runs none of the game's modules."""

import builtins
import gc
import importlib
import multiprocessing
import os
import sys
import textwrap
import threading
import time
import uuid
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import cloudpickle
import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, UsageError, open_runtime
from retinue.planners import Goap
from retinue.runtime.workers import launchers
from tests.kit import ROOT, python

dead = Fact("dead", False)
PRELUDE = """
import abc, collections, contextlib, dataclasses, enum, functools, operator, sys, threading, types, typing, weakref
with open({log!r}, "a") as _log:
    _log.write(__name__ + " ")
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes modules of a game, and imports the last. None may be run twice, unless the test says so."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(builtins, "PRICE_OF_A_SWORD", 1, raising=False)
    (log := tmp_path / "imports").touch()

    def write(source, *, folder=tmp_path, **others):
        suffix = uuid.uuid4().hex[:8]
        for name, text in (others | {"game": source}).items():
            for other in others:
                text = text.replace(other, f"{other}_{suffix}")
            (folder / f"{name}_{suffix}.py").write_text(PRELUDE.format(log=str(log)) + textwrap.dedent(text))
        importlib.invalidate_caches()
        return importlib.import_module(f"game_{suffix}")

    write.run_again = lambda: {name for name in log.read_text().split() if log.read_text().split().count(name) > 1}
    write.may_run_again = False
    yield write
    assert write.may_run_again or not write.run_again()
    for name in log.read_text().split():
        sys.modules.pop(name, None)


@pytest.fixture
def opened(monkeypatch):
    with ExitStack() as stack:

        def opened(workers, **options):
            if workers == "spawned":
                monkeypatch.setattr(launchers, "CAN_FORK", False)
                workers = "process"
            elif workers == "thread pool":
                workers = stack.enter_context(ThreadPoolExecutor(2))
            elif workers == "process pool":
                workers = stack.enter_context(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")))
            return stack.enter_context(open_runtime(workers=workers, **{"lockstep": True, "strict": True} | options))

        yield opened


def fighter(cost, **options):
    ways = [Action("sword", effects=[dead.set(True)], cost=cost), Action("bow", effects=[dead.set(True)], cost=5)]
    return Machine(Mode("kill", goal=[dead], planner=Goap(ways), **options))


def first_command(ai, machine, after_asking=lambda: None, **facts):
    npc, deadline = ai.spawn(uuid.uuid4().hex, machine, **facts), time.monotonic() + 30
    commands = ai.tick()
    after_asking()
    while not commands and time.monotonic() < deadline and "fail" not in npc.why():
        time.sleep(0.001)
        commands = ai.tick()
    for command in commands:
        ai.report(command, Outcome.CANCELLED)
    said = str(commands[0]).partition(": ")[2] if commands else npc.why()
    npc.remove()
    return said


# Each defines `cost`, which is 1, and `edit`, which makes it another number.
WAYS = {
    "nested containers": """
        T = {"arms": [{"sword": (0, [1])}]}
        def cost(facts): return sum(row["sword"][1][0] for row in T["arms"])
        def edit(n): T["arms"][0]["sword"][1][0] = n
    """,
    "a key that comes and goes": """
        T = {"other": 3}
        def cost(facts): return T.get("sword", 1)
        def edit(n): T.update(sword=n) if n > 1 else T.pop("sword", None)
    """,
    "a rebound global": """
        N = 1
        def cost(facts): return N
        def edit(n): global N; N = n
    """,
    "a replaced function": """
        def price(): return 1
        def cost(facts): return price()
        def edit(n): global price; price = lambda: n
    """,
    "an object in a list": """
        class Arm:
            def __init__(self): self.base = 1
            @property
            def price(self): return self._worked_out()
            def _worked_out(self): return self.base
        ARMS = [Arm()]
        def cost(facts): return min(arm.price for arm in ARMS)
        def edit(n): ARMS[0].base = n
    """,
    "many objects": """
        UNITS = [types.SimpleNamespace(price=1) for _ in range(300)]
        def cost(facts): return max(unit.price for unit in UNITS)
        def edit(n): UNITS[-1].price = n
    """,
    "slots": """
        @dataclasses.dataclass(slots=True)
        class Arm:
            price: int = 1
        ARMS = {"sword": Arm()}
        def cost(facts): return sum(arm.price for arm in ARMS.values())
        def edit(n): ARMS["sword"].price = n
    """,
    "a class's attribute, and then an object's": """
        class Base:
            price = 1
        class Arm(Base): pass
        ARMS = [Arm()]
        def cost(facts): return ARMS[0].price
        def edit(n): setattr(ARMS[0], "price", n) if n > 1 else vars(ARMS[0]).clear()
    """,
    "a base class": """
        class Base(abc.ABC):
            price = 1
            @classmethod
            def quote(cls): return cls.price
            @abc.abstractmethod
            def swing(self): ...
        class Arm(Base, typing.Generic[typing.TypeVar("T")]):
            @classmethod
            def quote(cls): return super().quote()
            def swing(self): ...
        def cost(facts): return Arm[int]().quote()
        def edit(n): Base.price = n
    """,
    "a constructor": """
        T = [1]
        class Quote:
            def __init__(self): self.price = T[0]
        def cost(facts): return Quote().price
        def edit(n): T[0] = n
    """,
    "special methods": """
        class Prices(collections.UserDict):
            def __missing__(self, key): return self["any"]
        T = Prices(any=1)
        def cost(facts): return T["sword"]
        def edit(n): T["any"] = n
    """,
    "a subclass of an abstract class": """
        class Prices(collections.abc.Mapping):
            rows = {"sword": 1}
            def __getitem__(self, key): return self.rows[key]
            def __iter__(self): return iter(self.rows)
            def __len__(self): return len(self.rows)
        T = Prices()
        def cost(facts): return max(T.values())
        def edit(n): T.rows["sword"] = n
    """,
    "a registered subclass": """
        class Cheap(abc.ABC): pass
        @Cheap.register
        class Iron: pass
        class Gold: pass
        METALS = [Iron()]
        def cost(facts): return 1 if isinstance(METALS[0], Cheap) else 99
        def edit(n): METALS[0] = Gold() if n > 1 else Iron()
    """,
    "an object that changes its class": """
        class Calm:
            price = 1
        class Angry:
            price = 99
        SMITH = Calm()
        def cost(facts): return SMITH.price
        def edit(n): SMITH.__class__ = Angry if n > 1 else Calm
    """,
    "the key of an entry that is counted down": """
        WANTED = "iron"
        def cost(facts):
            stock = {"iron": 99, "gold": 99}
            stock[WANTED] -= 98
            return stock["iron"]
        def edit(n): global WANTED; WANTED = "gold" if n > 1 else "iron"
    """,
    "a name that is put among the builtins": """
        import builtins
        def cost(facts): return PRICE_OF_A_SWORD
        def edit(n): builtins.PRICE_OF_A_SWORD = n
    """,
    "a NewType": """
        Gold, T = typing.NewType("Gold", int), [1]
        def cost(facts): return Gold(T[0])
        def edit(n): T[0] = n
    """,
    "attrgetter under another name": """
        from operator import attrgetter as by
        class Arm:
            price = 1
        ARMS = [Arm()]
        def cost(facts): return max(map(by("price"), ARMS))
        def edit(n): ARMS[0].price = n
    """,
    "an attribute of a large list": """
        class Grid(list):
            tax = 1
        MAP = Grid(range(20_000))
        def cost(facts, x=1): return MAP[x] * MAP.tax
        def edit(n): setattr(MAP, "tax", n) if n > 1 else vars(MAP).clear()
    """,
    "a subclass of dict": """
        class Prices(dict):
            def of(self, name): return self[name] * self.tax
        T = Prices(sword=1)
        T.tax = 1
        def cost(facts): return T.of("sword")
        def edit(n): T.tax = n
    """,
    "a new __dict__": """
        class Settings: pass
        S = Settings()
        def edit(n): S.__dict__ = {"price": n}
        def cost(facts): return S.price
        edit(1)
    """,
    "a namespace": """
        S = types.SimpleNamespace(arms=types.SimpleNamespace(price=1))
        def cost(facts): return S.arms.price
        def edit(n): S.arms.price = n
    """,
    "another module": """
        import settings
        def cost(facts): return settings.PRICE
        def edit(n): settings.PRICE = n
    """,
    "a function of another module": """
        import settings
        from settings import price
        def cost(facts): return price()
        def edit(n): settings.PRICE = n
    """,
    "an import in the function": """
        def cost(facts):
            import settings
            from settings import PRICE
            return (settings.PRICE + PRICE) / 2
        def edit(n):
            import settings
            settings.PRICE = n
        edit(1)
    """,
    "getattr": """
        import settings
        def cost(facts): return getattr(settings, "price".upper())
        def edit(n): settings.PRICE = n
    """,
    "a method by its name": """
        T = [1]
        class Smith:
            def price_of_sword(self): return T[0]
            def cost(self, facts, what="sword"): return getattr(self, f"price_of_{what}")()
        cost = Smith().cost
        def edit(n): T[0] = n
    """,
    "attrgetter": """
        class Arm:
            price = 1
        ARM, of = Arm(), operator.attrgetter("price")
        def cost(facts): return of(ARM)
        def edit(n): ARM.price = n
    """,
    "a format": """
        class Arm:
            price = 1
        ARM = Arm()
        def cost(facts): return int("{0.price:d}".format(ARM))
        def edit(n): ARM.price = n
    """,
    "a format in a variable": """
        class Arm:
            price = 1
        ARM, FORMATS = Arm(), ["{0.price:d}"]
        def cost(facts): return int(FORMATS[0].format(ARM))
        def edit(n): ARM.price = n
    """,
    "a method by its name, beside one that cannot be copied": """
        LOCK = threading.Lock()
        class Smith:
            price = 1
            def price_of_sword(self): return self.price
            def close(self): LOCK.acquire()
        SMITH = Smith()
        def cost(facts, what="sword"): return getattr(SMITH, f"price_of_{what}")()
        def edit(n): SMITH.price = n
    """,
    "globals()": """
        def cost(facts): return globals()["price".upper()]
        def edit(n): global PRICE; PRICE = n
        edit(1)
    """,
    "a closure": """
        def make(price):
            def edit(n): nonlocal price; price = n
            return (lambda facts: sum(price for _ in "x")), edit
        cost, edit = make(1)
    """,
    "defaults": """
        A, B = [1], {"x": 1}
        def cost(facts, a=A, *, b=B): return a[0] * b["x"]
        def edit(n): A[0] = B["x"] = n ** 0.5
    """,
    "partial": """
        T = {"sword": 1}
        cost = functools.partial(lambda table, facts, name: table[name], T, name="sword")
        def edit(n): T["sword"] = n
    """,
    "a dict's own method": """
        T = {"sword": 1}
        price = T.get
        def cost(facts): return price("sword")
        def edit(n): T["sword"] = n
    """,
    "lru_cache": """
        T = {"sword": 1}
        @functools.lru_cache(8)
        def price(name): return T[name]
        def cost(facts): return price("sword")
        def edit(n): T["sword"] = n; price.cache_clear()
    """,
    "a cached singleton": """
        @functools.cache
        def table(): return {"sword": 1}
        def cost(facts): return table()["sword"]
        def edit(n): table()["sword"] = n
    """,
    "cached_property": """
        class Smith:
            base = 1
            @functools.cached_property
            def price(self): return self.base
        S = Smith()
        def cost(facts): return S.price
        def edit(n): S.base = n; vars(S).pop("price", None)
    """,
    "decorators": """
        T = [1]
        @contextlib.contextmanager
        def quoted(): yield T[0]
        @functools.singledispatch
        def price(what): return 0
        @price.register
        def _(what: str):
            with quoted() as n: return n
        def cost(facts): return price("sword")
        def edit(n): T[0] = n
    """,
    "a function's attribute": """
        def cost(facts): return cost.price
        def edit(n): cost.price = n
        edit(1)
    """,
    "a callable object": """
        class Cost:
            price = 1
            def __call__(self, facts): return self.price
        cost = Cost()
        def edit(n): cost.price = n
    """,
    "a method of the game, which holds a lock": """
        class Game:
            def __init__(self): self.prices, self.lock = {"sword": 1}, threading.Lock()
            def cost(self, facts): return {}.update() or self.prices["sword"]
            def update(self):
                with self.lock: pass
        cost = (game := Game()).cost
        def edit(n): game.prices["sword"] = n
    """,
    "locks that are never read": """
        class Unit:
            def __init__(self): self.price, self.lock = 1, threading.Lock()
        @dataclasses.dataclass(frozen=True)
        class Arm:
            price: int
            lock: object
        UNITS, ARMS = [Unit()], {"sword": {"arm": Arm(1, threading.Lock()), "event": threading.Event()}}
        def cost(facts): return sum(unit.price * row["arm"].price for unit in UNITS for row in ARMS.values())
        def edit(n): UNITS[0].price = n
    """,
    "keys of the game's own types": """
        class Kind(enum.Enum):
            SWORD, BOW = ("s", 1), ("b", 2)
            BLADE = SWORD
            def __init__(self, letter, weight): self.weight = weight
        class Edge(enum.IntFlag):
            LEFT, RIGHT = 1, 2
        class At(typing.NamedTuple):
            x: int
            y: int = 0
        @dataclasses.dataclass(frozen=True, slots=True)
        class Ware:
            kind: Kind
            at: At
            edges: frozenset = frozenset([Edge.LEFT | Edge.RIGHT])
            def price(self): return T[self] * self.kind.weight
        T = {Ware(Kind.SWORD, At(1)): 1}
        def cost(facts):
            return Ware(Kind(("s", 1)), At(0)._replace(x=1), frozenset([Edge(3)])).price() * Kind.BLADE.weight
        def edit(n): T[Ware(Kind.SWORD, At(1))] = n
    """,
    "a long chain, with circles": """
        class Room:
            def __init__(self, n): self.n, self.doors, self.price = n, set(), 1
            def __hash__(self): return self.n
            def __eq__(self, other): return self.n == other.n
        rooms = [Room(n) for n in range(1500)]
        for a, b in zip(rooms, rooms[1:]):
            a.doors.add(b); b.doors.add(a); a.next = b; b.back = weakref.ref(a)
        FIRST = rooms[0]
        def cost(facts): return FIRST.next.back().price if Room(1) in FIRST.doors else 0
        def edit(n): FIRST.price = n
    """,
    "its own pickling": """
        class Shop:
            def __init__(self): self.price, self.lock = 1, threading.Lock()
            def __getstate__(self): return {"price": self.price}
            def __setstate__(self, state): self.__init__(); vars(self).update(state)
        SHOP = Shop()
        def cost(facts):
            with SHOP.lock: return SHOP.price
        def edit(n): SHOP.price = n
    """,
    "subclasses": """
        class Arm: pass
        class Sword(Arm):
            price = 1
        class Club(Arm):
            price = 50
        CLUB = Club()
        def cost(facts): return CLUB and Arm.__subclasses__()[0]().price
        def edit(n): Sword.price = n
    """,
    "a large map of shared tiles": """
        WALL, NOWHERE, FLOOR = {"solid": True}, object(), {"solid": False}
        MAP = [[FLOOR] * 200 + [NOWHERE] for _ in range(200)]
        def cost(facts): return 99 if MAP[150][7] is WALL and MAP[0][-1] is NOWHERE else 1
        def edit(n): MAP[150][7] = WALL if n > 1 else FLOOR
    """,
    "a large grid": """
        MAP = [[1] * 600 for _ in range(600)]
        def cost(facts, x=599): return MAP[x][x]
        def edit(n): MAP[599][599] = n
    """,
    "a large dict": """
        MAP = {(x, y): 1 for x in range(200) for y in range(200)}
        def cost(facts, x=199): return MAP[x, x]
        def edit(n): MAP[199, 199] = n
    """,
    "arrays": """
        import numpy as np
        SMALL, LARGE = np.ones(3), np.ones((300, 300), order="F")
        def cost(facts): return np.sqrt(SMALL[1] * LARGE[5, 7])
        def edit(n): SMALL[1] = LARGE[5, 7] = n
    """,
    "a library's object": """
        import networkx as nx
        ROADS = nx.Graph([("a", "b", {"weight": 1})])
        def cost(facts): return nx.shortest_path_length(ROADS, "a", "b", "weight")
        def edit(n): ROADS["a"]["b"]["weight"] = n
    """,
    "a dict that the planner fills too": """
        T = {}
        def cost(facts, name="sword"): return T.setdefault(name, 1)
        def edit(n): T["sword"] = n
    """,
    "a memo that the game clears": """
        T, MEMO = [1], {}
        def cost(facts, name="sword"):
            if name not in MEMO:
                MEMO[name] = T[0]
            return MEMO[name]
        def edit(n): T[0] = n; MEMO.clear()
    """,
}
SETTINGS = "PRICE, LOCK = 1, threading.Lock()\ndef price(): return PRICE"


@pytest.mark.parametrize("workers", ["inline", "thread", "process", "spawned", "thread pool", "process pool"])
def test_in_lockstep_a_plan_rests_on_the_data_of_its_querys_tick(workers, write, opened, caplog):
    ai, chosen = opened(workers, strict=False), {}
    for way, source in WAYS.items():
        game = write(source, settings=SETTINGS)
        machine, chosen[way] = fighter(game.cost), []
        for now, just_after in ((1, 1), (99, 1), (1, 99), (99, 99)):
            game.edit(now)
            chosen[way].append(first_command(ai, machine, lambda: game.edit(just_after)))  # noqa: B023
    assert chosen == {way: ["sword", "bow", "sword", "bow"] for way in WAYS}
    assert not caplog.text


@pytest.mark.parametrize("workers", ["thread", "process"])
@pytest.mark.parametrize("way", ["a format in a variable", "a method by its name, beside one that cannot be copied"])
def test_in_lockstep_a_first_copy_that_lacks_something_does_not_let_a_later_edit_in(way, workers, write, opened):
    game = write(WAYS[way])
    assert first_command(opened(workers), fighter(game.cost), lambda: game.edit(99)) == "sword"


@pytest.mark.parametrize("workers", ["inline", "thread", "process", "thread pool"])
def test_in_real_time_a_plan_rests_on_the_last_edit(workers, write, opened, caplog):
    ai, chosen = opened(workers, lockstep=False, strict=False), {}
    for way, source in WAYS.items():
        game = write(source, settings=SETTINGS)
        machine, chosen[way] = fighter(game.cost), [None] * 3
        for at, price in enumerate((1, 99, 1)):
            game.edit(price)
            chosen[way][at] = first_command(ai, machine)
    assert chosen == {way: ["sword", "bow", "sword"] for way in WAYS}
    assert not caplog.text


EVERY_WORKER = pytest.mark.parametrize("workers", ["inline", "thread", "process", "thread pool"])
PLANNING = """
import gtpyhop
from retinue import *
from retinue import pyhop
from retinue.planners import *
T = {"way": "sword"}
dead, here = Fact("dead", False), Fact("here", (0.0, 0.0))
def sword(state): return state
def bow(state): return state
def choose(state): return [(T["way"],)]
def mode(planner, **work): return Machine(Mode("kill", planner=planner, **work or {"tasks": [("kill",)]}))
def ways(**sword):
    return [Action("sword", effects=[dead.set(True)], **sword), Action("bow", effects=[dead.set(True)], cost=5)]
"""
PLANNERS = {
    "a check": 'machine = mode(Goap(ways(requires=[Check("apt", lambda f: T["way"] == "sword")])), goal=[dead])',
    "a check's argument": """
apt = Check("apt", lambda facts, table: "sword" in table.values(), (T,))
machine = mode(Goap(ways(requires=[apt])), goal=[dead])
""",
    "a table's distance": """
foes = Things("foes", at=(0.0, 0.0), distance=lambda facts, a, b: 1 if T["way"] == "sword" else 99)
foe = Param("foe", among=foes)
machine = mode(Goap(ways(params=[foe], cost=distance(here, foe.at))), goal=[dead])
""",
    "Htn.of": 'machine = mode(Htn.of([sword, bow], {"kill": [choose]}))',
    "GTPyhop": """
domain, rigid = gtpyhop.Domain("arms"), gtpyhop.State("rigid")
rigid.table = T
class Mind(gtpyhop.State):
    def pick(self): return rigid.table["way"]
gtpyhop.declare_actions(sword, bow)
gtpyhop.declare_task_methods("kill", lambda state: [(state.pick(),)])
gtpyhop.declare_multigoal_methods(gtpyhop.m_split_multigoal)
machine = mode(Htn(domain, state_class=Mind))
""",
    "pyhop, which plans inside a method": """
pyhop.declare_operators(sword, bow)
pyhop.declare_methods("choose", choose)
pyhop.declare_methods("kill", lambda state: pyhop.pyhop(pyhop.State("inner"), [("choose",)]))
machine = mode(pyhop.htn())
""",
    "a task's argument": """
goal = pyhop.Goal("goal")
goal.table = T
machine = mode(Htn.of([sword, bow], {"kill": [lambda state, g: [(g.table["way"],)]]}), tasks=[("kill", goal)])
""",
    "a planner of the game's": """
class Picker:
    cacheable = True
    def __init__(self, table): self.table = table
    def plan(self, query): return Plan([Step(self.table["way"])])
machine = mode(Picker(T))
""",
    "a subclass of Goap": """
class Fussy(Goap):
    def plan(self, query):
        return super().plan(query) if self.table["way"] == "sword" else Plan([Step("bow")])
(planner := Fussy(ways())).table = T
machine = mode(planner, goal=[dead])
""",
}


@EVERY_WORKER
def test_every_kind_of_planner_reads_the_present_data(workers, write, opened, monkeypatch, caplog):
    monkeypatch.setattr("retinue.pyhop.operators", {})
    monkeypatch.setattr("retinue.pyhop.methods", {})
    monkeypatch.setattr("retinue.pyhop.checks", [])
    ai, chosen = opened(workers), {}
    for name, source in PLANNERS.items():
        game, chosen[name] = write(PLANNING + source), []
        if name == "a table's distance":
            ai.put(game.foes, 1, at=(1.0, 0.0))
        for way in ("sword", "bow", "sword"):
            game.T["way"] = way
            chosen[name].append(first_command(ai, game.machine).removesuffix("(1)"))
    assert (chosen, caplog.text) == ({name: ["sword", "bow", "sword"] for name in PLANNERS}, "")


OWN_TYPES = """
from retinue import *
from retinue.planners import *
class Mood(enum.Enum):
    CALM, ANGRY = 1, 2
class At(typing.NamedTuple):
    x: int
    y: int
@dataclasses.dataclass(frozen=True)
class Order:
    mood: Mood
    to: At = At(0, 0)
PRICES = {Order(Mood.ANGRY, At(1, 2)): 1}
order, done, how = Fact("order", Order(Mood.CALM)), Fact("done", False), Param("how", among=list(Mood))
def cost(facts, how):
    assert type(facts[order]) is Order and type(facts[order].to) is At
    return PRICES[facts[order]] if how is facts[order].mood else 5
act = Action("act", params=[how], effects=[done.set(True)], cost=cost)
machine = Machine(Mode("obey", goal=[done], planner=Goap([act], facts=[order])))
"""


@EVERY_WORKER
def test_the_games_types_are_the_same_all_through_a_copy_and_the_originals_are_untouched(workers, write, opened):
    game, ai = write(OWN_TYPES), opened(workers, plan_delay=0)
    before, order = dict(vars(game.Order)), game.Order(game.Mood.ANGRY, game.At(1, 2))
    for price, mood in ((1, game.Mood.ANGRY), (9, game.Mood.CALM)):
        game.PRICES[order] = price
        ai.spawn(price, game.machine, order=order)
        assert ai.tick()[0].args[0] is mood
    assert all(vars(game.Order)[name] is member for name, member in before.items())


STEERING = """
from retinue import *
from retinue.planners import *
Way, Cell = enum.Enum("Way", "UP DOWN"), collections.namedtuple("Cell", "x y")
STRIDES, at = {Way.UP: 1, Way.DOWN: 2}, Fact("at", 0)
def walk(state, way, to):
    state.at += STRIDES[way]
    return state
def htn(): return Htn.of([walk], {"roam": [lambda state: [("walk", Way.DOWN, Cell(1, 2))] * 2]}, facts=[at])
class Reviser:
    facts = [at]
    def __init__(self): self.htn, self.step = htn(), Action("walk")(Way.UP, None)
    def plan(self, query): return Plan([self.htn.revise(self.step, query.facts)])
def roamer(planner, **options): return Machine(Mode("roam", tasks=[("roam",)], planner=planner, **options))
"""


@EVERY_WORKER
def test_the_game_never_gets_a_workers_copy_of_one_of_its_types(workers, write, opened):
    game, ai = write(STEERING), opened(workers, plan_delay=0)
    npc = ai.spawn("ada", game.roamer(game.htn()))
    for _ in range(2):
        [command] = ai.tick()
        assert (command.args[0] is game.Way.DOWN, type(command.args[1]) is game.Cell) == (True, True)
        npc.observe(at=npc.facts["at"] + 7)  # so that the game runs the next operator again
        ai.report(command, Outcome.SUCCEEDED)


@EVERY_WORKER
def test_each_of_a_workers_planners_gets_its_own_copy_of_a_stored_member(workers, write, opened):
    game, ai = write(STEERING), opened(workers, plan_delay=0, worker_count=1)
    for npc in range(3):
        ai.spawn(npc, game.roamer(game.Reviser()))
    assert [command.args[0] for command in ai.tick()] == [game.Way.UP] * 3


COUNTING = """
from retinue import Check
GAME, CALLS, LOG, MEMO, TALLY, STATS = {"price": 1, "frame": 0}, 0, [], {}, {}, {"calls": 0}
class World:
    price, frame, calls = 1, 0, 0
    def quote(self):
        self.calls += 1
        return self.price
    def step(self): self.frame += 1
@dataclasses.dataclass
class State:
    price: int = 1
    frame: int = 0
WORLD, STATE, UNITS = World(), State(), [World()]
def step():
    GAME["frame"] += 1
    STATE.frame += 1
    WORLD.step(), UNITS[0].step()
def cost(facts):
    global CALLS
    CALLS += 1
    STATS["calls"] = STATS["calls"] + 1
    LOG.append("called")
    TALLY[str(1)] = TALLY.get(str(1), 0) + 1
    MEMO.setdefault(len(MEMO), [])
    return GAME["price"] * GAME.get("tax", 1) * WORLD.quote() * STATE.price * min(unit.price for unit in UNITS)
"""


@EVERY_WORKER
@pytest.mark.parametrize("in_rounds", [False, True])
def test_counters_and_memos_and_what_is_never_read_leave_the_cache_alone(in_rounds, workers, write, opened, caplog):
    game, ai = write(COUNTING), opened(workers)
    game.MEMO.update(dict.fromkeys(range(500)))
    check = game.Check("can", game.cost)
    strike = Action("strike", effects=[dead.set(True)], cost=game.cost, requires=[check][:in_rounds])
    machine = Machine(Mode("kill", goal=[dead], planner=Goap([strike])))
    for _ in range(10):
        game.step()
        assert first_command(ai, machine) == "strike"
    assert (ai.counters.queries, ai.counters.cache_hits, caplog.text) == (10, 9, "")


def test_what_an_inline_planner_changes_in_any_other_way_leaves_the_cache_alone(write, opened):
    game = write("""
        import random
        DICE, SCRATCH = random.Random(1), []
        def note(log): log += [DICE.random()]
        def cost(facts): return note(SCRATCH) or 1
    """)
    ai, machine = opened("inline"), fighter(game.cost)
    assert [first_command(ai, machine) for _ in range(5)] == ["sword"] * 5
    assert ai.counters.cache_hits == 4


def test_a_plan_that_a_thread_made_on_a_passing_edit_is_not_kept(write, opened):
    game = write("""
        import time
        T = [1]
        def cost(facts):
            while T[0] == 1 and time.monotonic() < UNTIL: time.sleep(0.001)
            return T[0]
    """)
    ai, machine, game.UNTIL = opened("thread", lockstep=False), fighter(game.cost), time.monotonic() + 2
    assert first_command(ai, machine, lambda: game.T.__setitem__(0, 99)) == "bow"
    game.T[0] = 1
    assert first_command(ai, machine) == "sword"


def test_a_reload_keeps_the_present_data_and_runs_no_module_in_the_workers(write, opened):
    game, ai = write(WAYS["a rebound global"]), opened("process")
    machine = fighter(game.cost)
    assert first_command(ai, machine) == "sword"
    game.edit(99)
    ai.reload()
    assert first_command(ai, machine) == "bow"


class Counting(ThreadPoolExecutor):
    sent = 0

    def submit(self, task):
        self.sent += len(cloudpickle.dumps(task))
        return super().submit(task)


@pytest.mark.parametrize("lockstep", [True, False])
def test_a_large_map_is_sent_once_for_all_planners_and_again_only_when_it_has_changed(lockstep, write, opened):
    game = write("""
        MAP, TAX = [[1] * 1000 for _ in range(500)], [1]
        def make(): return lambda facts, x=7: MAP[x][x] * TAX[0]
    """)
    with Counting(1) as executor:
        ai, machines = opened(executor, lockstep=lockstep), [fighter(game.make()) for _ in range(4)]
        for tax, weapon in ((1, "sword"), (9, "bow"), (2, "sword")):
            game.TAX[0] = tax
            assert [first_command(ai, machine) for machine in machines] == [weapon] * 4
        game.MAP[7][7] = 9
        assert [first_command(ai, machine) for machine in machines] == ["bow"] * 4
        assert 2_000_000 < executor.sent < 2_500_000


def test_queries_are_answered_while_the_game_keeps_changing_a_large_world(write, opened):
    game = write("""
        class Unit:
            def __init__(self): self.price, self.kit = 1, {"axe": 1}
        UNITS, SEEN = [Unit() for _ in range(2000)], dict.fromkeys(range(100_000))
        def cost(facts): return UNITS[0].price * UNITS[-1].kit["axe"] * bool(SEEN)
    """)
    ai, machine, is_over = opened("process", lockstep=False), fighter(game.cost), threading.Event()

    def churn():
        while not is_over.wait(0.0005):
            game.UNITS[-1], game.SEEN[-len(game.SEEN)] = game.Unit(), None

    (thread := threading.Thread(target=churn)).start()
    try:
        for price, weapon in ((1, "sword"), (99, "bow"), (1, "sword")):
            game.UNITS[0].price = price
            assert first_command(ai, machine) == weapon
    finally:
        is_over.set()
        thread.join()


UNCOPYABLE = {
    "LOCK": "LOCK = threading.Lock()\ndef cost(facts):\n    with LOCK: return T[0]",
    "SHOP.db": """
import sqlite3
class Shop:
    db = None
SHOP = Shop()
SHOP.db = sqlite3.connect(":memory:", check_same_thread=False)
def cost(facts): return SHOP.db.execute("SELECT ?", T).fetchone()[0]
""",
    "LOCKS": "LOCKS = [threading.Lock()]\ndef cost(facts):\n    with LOCKS[0]: return T[0]",
    "FILES": """
import mmap
FILES = [mmap.mmap(-1, 1)]
def cost(facts): return len(memoryview(FILES[0])) * T[0]
""",
    "Arm": """
import msgspec
class Kind(enum.Enum):
    SWORD = 1
class Arm(msgspec.Struct):
    kind: Kind
    def is_sword(self): return self.kind is Kind.SWORD
def cost(facts): return T[0] if Arm(Kind.SWORD).is_sword() else 0
""",
    "steps": """
import gtpyhop
gtpyhop.Domain("inner"), gtpyhop.set_verbose_level(0)
gtpyhop.declare_task_methods("rest", lambda state: [])
def steps(): return gtpyhop.find_plan(gtpyhop.State("inner"), [("rest",)])
def cost(facts): return T[0] + len(steps())
""",
    "tax": "TAX = 1\ndef tax(): return sys.modules[__name__].TAX\ndef cost(facts): return tax() * T[0]",
}


@pytest.mark.parametrize("workers", ["thread", "process"])
def test_only_what_cannot_be_copied_comes_from_a_fresh_import_and_that_is_said_once(workers, write, opened, caplog):
    write.may_run_again, ai = workers == "process", opened(workers)
    for name, source in UNCOPYABLE.items():
        caplog.clear()
        game = write("T = [1]\n" + source)
        for price, weapon in ((1, "sword"), (99, "bow"), (1, "sword")):
            game.T[0] = price
            assert first_command(ai, fighter(game.cost)) == weapon, name
        if workers == "process":
            [warning] = caplog.messages
            assert f"reaches {game.__name__}.{name}, which cannot be copied" in warning
            assert (f"imports {game.__name__} afresh" in warning, game.__name__ in write.run_again()) == (True, True)
        else:
            assert not caplog.messages
        if name == "SHOP.db":
            game.SHOP.db.close()


@pytest.mark.parametrize("workers", ["inline", "thread"])
def test_no_plan_is_kept_that_rests_on_something_which_cannot_be_watched(workers, write, opened):
    game = write("""
        import mmap
        MAP = mmap.mmap(-1, 1)
        def cost(facts): return MAP[0]
    """)
    ai, machine = opened(workers), fighter(game.cost)
    for game.MAP[0], weapon in ((1, "sword"), (99, "bow")):
        assert first_command(ai, machine) == weapon


def test_what_can_neither_be_copied_nor_imported_is_refused_at_the_spawn_or_fails_the_query(opened):
    ai, held = opened("process", strict=False), threading.Lock()
    machine = fighter(lambda facts: 1 if held else 2)
    with pytest.raises(UsageError, match=r"cannot be sent to a worker process .*lock"):
        ai.spawn("ada", machine)
    held = True
    assert first_command(ai, machine) == "sword"
    held = threading.Lock()
    assert "cannot be sent to a worker process" in first_command(ai, machine)
    held = True
    assert first_command(ai, machine) == "sword"


def install(folder, distribution, *modules, requires=""):
    (info := folder / f"{distribution}-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1\n{requires}")
    (info / "RECORD").write_text("".join(f"{module}.py,,\n" for module in modules))


@pytest.fixture
def site(tmp_path, monkeypatch):
    (site := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(site)
    return site


@pytest.mark.parametrize("how", ["installed", "installed, and called from a script", "frozen"])
def test_a_game_that_is_installed_or_frozen_is_still_told_from_its_libraries(how, write, opened, site, monkeypatch):
    source = "import settings, helping\ndef cost(facts): return settings.PRICE * helping.TAX"
    game = write(source, folder=site, settings=SETTINGS, helping="TAX, __version__ = 1, '1.0'")
    settings, helping = (next(m for name, m in vars(game).items() if name.startswith(p)) for p in ("sett", "help"))
    install(site, "game", game.__name__, settings.__name__, requires="Requires-Dist: retinue" * ("script" in how))
    install(site, "helping", helping.__name__)
    write.may_run_again, ai = True, opened("process")
    monkeypatch.setattr(sys, "frozen", how == "frozen", raising=False)
    settings.PRICE = 99
    assert first_command(ai, fighter((lambda facts: game.cost(facts)) if "script" in how else game.cost)) == "bow"
    assert write.run_again() == {helping.__name__}


@EVERY_WORKER
@pytest.mark.parametrize("holds_a_lock", [False, True])
def test_a_library_may_ask_the_games_objects_for_anything(holds_a_lock, workers, write, opened, site, caplog):
    library = write("def quote(shop): return shop.price() * shop.tax", folder=site).__name__
    install(site, "quoting", library)
    game = write(f"""
        from {library} import quote
        LOCK = threading.Lock() if {holds_a_lock} else None
        class Shop:
            def __init__(self): self.base = self.tax = 1
            def price(self): return self.base
            def close(self): LOCK.acquire()
        SHOP = Shop()
        def cost(facts): return quote(SHOP)
    """)
    write.may_run_again, ai, machine = True, opened(workers), fighter(game.cost)
    for game.SHOP.base, weapon in ((1, "sword"), (99, "bow"), (1, "sword")):
        assert first_command(ai, machine) == weapon
    assert (caplog.text, write.run_again() - {library}) == ("", set())


def test_a_planner_goes_with_its_last_npc_though_it_reaches_its_own_machine(opened):
    class Brain:
        def __init__(self):
            self.price, self.machine = 1, fighter(self.cost)

        def cost(self, facts):
            return self.price

    ai, brains = opened("process"), weakref.WeakSet()
    for _ in range(10):
        brains.add(brain := Brain())
        assert first_command(ai, brain.machine) == "sword"
    for _ in range(40):
        ai.tick()
    gc.collect()
    assert len(brains) <= 3


TEST_MODULE = """
import threading
from retinue import Action, Fact, Machine, Mode, open_runtime
from retinue.planners import Goap

fed, PRICES, LOCK = Fact("fed", False), {}, threading.Lock()

def price(facts):
    return PRICES["soup"]

def guarded_price(facts):
    with LOCK:
        return price(facts)

def test_ada_eats(monkeypatch):
    monkeypatch.setitem(PRICES, "soup", 2)
    with open_runtime(lockstep=True, strict=True) as ai:
        for cost in (price, guarded_price):
            eat = Action("eat", effects=[fed.set(True)], cost=cost)
            ai.spawn(cost.__name__, Machine(Mode("lunch", goal=[fed], planner=Goap([eat]))))
        assert [command.name for _ in range(3) for command in ai.tick()] == ["eat", "eat"]
"""


@pytest.mark.parametrize("mode", ["prepend", "append", "importlib"])
def test_a_planner_in_a_test_module_works_under_every_import_mode(mode, tmp_path):
    (tmp_path / "checks").mkdir()
    (tmp_path / "checks" / "test_diner.py").write_text(TEST_MODULE)
    quickly = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = python("-P", "-m", "pytest", "-q", f"--import-mode={mode}", cwd=tmp_path, env=quickly)
    assert "1 passed" in done.stdout, done.stdout


ON_DASK = """
import sys
from distributed import Client, LocalCluster
from retinue import open_runtime
from tests.runtime.test_present_data import fighter, first_command

if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    import prices
    sys.path.pop()
    local = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        with open_runtime(workers=client.get_executor(pure=False), lockstep=True) as ai:
            machine = fighter(prices.cost)
            for prices.T["sword"] in (1, 99, 1):
                print(first_command(ai, machine))
"""


def test_a_dask_cluster_needs_none_of_the_games_files(tmp_path):
    (hidden := tmp_path / "hidden").mkdir()
    (hidden / "prices.py").write_text("T = {}\ndef cost(facts): return T['sword']")
    (tmp_path / "game.py").write_text(ON_DASK)
    done = python(tmp_path / "game.py", hidden, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert done.stdout.split() == ["sword", "bow", "sword"], done.stderr

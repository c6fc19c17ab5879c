"""A tick that must wait for a planner does not wait for ever, and the game can go on from there."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import trio

from retinue import Action, Fact, Machine, Mode, Outcome, PlannerOverdue, Settings, Step, open_runtime, replay
from retinue.planners import NoPlan, Plan
from tests.kit import entries, python

cursed = Fact("cursed", False)


class Schemer:
    """For one who is cursed, it does not return until the file is there."""

    facts = (cursed,)

    def __init__(self, file):
        self.file = file

    def is_held(self, query):
        return query.facts[cursed] and not self.file.exists()

    def plan(self, query):
        while self.is_held(query):
            time.sleep(0.01)
        return Plan([Step("strike")])


class Spinner(Schemer):
    def plan(self, query):
        while self.is_held(query):
            sum(range(10_000))
        return Plan([Step("strike")])


class Stubborn(Schemer):
    cacheable = True

    def plan(self, query):
        try:
            return super().plan(query)
        except BaseException:
            return Plan([Step("wrong")])


class Dreamer(Schemer):
    sleep, dreams = staticmethod(trio.sleep), 0

    async def plan(self, query):
        self.dreams += 1
        try:
            while self.is_held(query):
                await self.sleep(0.01)
        finally:
            self.dreams -= 1
        return Plan([Step("strike")])


def scheming(planner):
    return Machine(Mode("scheme", tasks=[("scheme",)], planner=planner), facts=[cursed])


def spawn_party(ai, planner, orcs=2):
    machine = scheming(planner)
    for name in ["orc 0", "lich", *(f"orc {number}" for number in range(1, orcs))]:
        ai.spawn(name, machine, cursed=name == "lich")
    return machine


def warm_up(_):
    """So that each process of a pool has started, and has imported Retinue."""
    time.sleep(1)


@pytest.fixture
def release(tmp_path):
    yield tmp_path / "release"
    (tmp_path / "release").touch()


@pytest.fixture
def opened(release):
    with ExitStack() as stack:

        def opened(workers, journal=None, **options):
            if workers == "thread pool":
                workers = stack.enter_context(ThreadPoolExecutor(3))
            elif workers == "process pool":
                workers = stack.enter_context(ProcessPoolExecutor(3, multiprocessing.get_context("spawn")))
                list(workers.map(warm_up, range(3)))
            stack.callback(release.touch)
            options = {"turn_based": True, "worker_count": 1, "query_seconds": 0.25, "strict": True} | options
            return stack.enter_context(open_runtime(journal, workers=workers, **options))

        yield opened


def names(commands):
    return list(map(str, commands))


def assert_names_the_lich(raised, planner):
    assert (raised.value.npc, raised.value.mode) == ("lich", "scheme")
    assert str(raised.value).startswith(f"lich: the {planner.__name__} planner of mode 'scheme' has not returned")


EVERYONE = ["orc 0: strike", "lich: strike", "orc 1: strike"]
ORCS = ["orc 0: strike", "orc 1: strike"]


@pytest.mark.parametrize(
    ("workers", "planner"),
    [
        *((workers, Schemer) for workers in ("inline", "thread", "process", "thread pool", "process pool")),
        *(("inline", Spinner), ("process", Spinner), ("inline", Stubborn), ("inline", Dreamer)),
    ],
)
def test_the_turn_raises_each_time_and_then_plays_as_if_nothing_had_happened(
    workers, planner, opened, release, tmp_path, caplog
):
    ai = opened(workers, tmp_path / "a.db")
    machine = spawn_party(ai, planner(release))
    for _ in range(2):
        with pytest.raises(PlannerOverdue) as raised:
            ai.tick()
        assert_names_the_lich(raised, planner)
    assert {(record.npc, record.mode) for record in caplog.records} == {("lich", "scheme")}
    release.touch()
    assert (names(ai.tick()), ai.now, entries(ai, "discarded")) == (EVERYONE, 1, [])
    ai.close()
    assert replay(tmp_path / "a.db", machine).difference is None


@pytest.mark.parametrize("way", ["remove", "suspend", "unload", "reload"])
@pytest.mark.parametrize("workers", ["inline", "thread", "process", "thread pool"])
def test_the_turn_goes_on_without_that_planner(workers, way, opened, release):
    ai = opened(workers)
    spawn_party(ai, Schemer(release))
    with pytest.raises(PlannerOverdue):
        ai.tick()
    if way == "reload":
        ai.reload(scheming(Schemer(release.parent)))
    elif way == "suspend":
        ai.npcs["lich"].suspend()
    else:
        getattr(ai, way)("lich")
    assert (names(ai.tick()), ai.now) == (EVERYONE if way == "reload" else ORCS, 1)
    ai.spawn("late", scheming(Schemer(release)))
    assert names(ai.tick()) == ["late: strike"]
    if way == "suspend":
        release.touch()
        ai.npcs["lich"].resume()
        assert names(ai.tick()) == ["lich: strike"]


@pytest.mark.parametrize("delay", [1, 4])
def test_a_lockstep_tick_raises_when_the_plan_is_due_and_is_not_counted(delay, opened, release):
    ai = opened("process", turn_based=False, lockstep=True, plan_delay=delay)
    spawn_party(ai, Schemer(release))
    assert [ai.tick() for _ in range(delay)] == [[]] * delay
    with pytest.raises(PlannerOverdue):
        ai.tick()
    ai.remove("lich")
    assert (names(ai.tick()), ai.now) == (ORCS, delay + 1)


def test_a_hung_search_that_nobody_wants_any_more_gives_up_its_worker(opened, release):
    ai = opened("process", turn_based=False, lockstep=True, plan_delay=2)
    ai.spawn("lich", scheming(Schemer(release)), cursed=True)
    ai.tick()
    time.sleep(0.2)
    ai.remove("lich")
    ai.spawn("orc", scheming(Schemer(release)))
    assert [names(ai.tick()) for _ in range(3)] == [[], [], ["orc: strike"]]


async def play_on(release, sleep, planner):
    dreamer = planner(release)
    dreamer.sleep = sleep
    async with open_runtime(turn_based=True, query_seconds=0.25, worker_count=1) as ai:
        spawn_party(ai, dreamer)
        with pytest.raises(PlannerOverdue) as raised:
            await ai.tick()
        assert_names_the_lich(raised, planner)
        ai.remove("lich")
        assert names(await ai.tick()) == ORCS
        await sleep(0.05)
        assert getattr(dreamer, "dreams", 0) == 0


class Sleeper(Schemer):
    def plan(self, query):
        time.sleep(600 * query.facts[cursed])
        return Plan([Step("strike")])


@pytest.mark.parametrize("planner", [Sleeper, Dreamer])
def test_it_is_the_same_in_trio_and_asyncio(planner, release):
    trio.run(play_on, release, trio.sleep, planner)
    asyncio.run(play_on(release, asyncio.sleep, planner))


class Slow:
    def plan(self, query):
        until = time.thread_time() + 1.5
        while time.thread_time() < until:
            pass
        return Plan([Step("strike")])


@pytest.mark.parametrize("workers", ["inline", "process"])
def test_a_search_that_is_only_slow_ends_if_the_game_keeps_asking(workers, opened):
    ai = opened(workers, query_seconds=0.15)
    ai.spawn("lich", scheming(Slow()))
    outcomes = []
    while len(outcomes) < 9 and ["lich: strike"] not in outcomes:
        try:
            outcomes.append(names(ai.tick()))
        except PlannerOverdue:
            outcomes.append("overdue")
    assert (outcomes[0], outcomes[-1], ai.now) == ("overdue", ["lich: strike"], 1)


class Doubter(Schemer):
    def plan(self, query):
        return super().plan(query) if query.facts[cursed] else NoPlan("it sees no way")


def test_suspending_calls_off_the_query_of_a_mode_that_asks_from_outside(opened, release):
    ai = opened("thread", settings=Settings(max_failures=1))
    modes = Mode("scheme", tasks=[("scheme",)], planner=Doubter(release)), Mode("dig", do=[Action("dig")])
    lich = ai.spawn("lich", Machine(*modes))
    [dig] = ai.tick()
    lich.observe(cursed=True)
    with pytest.raises(PlannerOverdue):
        ai.tick()
    lich.suspend()
    assert names([*ai.tick(), *ai.tick()]) == ["lich: cancel dig"]
    ai.report(dig, Outcome.CANCELLED)
    release.touch()
    lich.resume()
    assert names(ai.tick()) == ["lich: strike"]


@pytest.mark.parametrize("workers", ["inline", "thread", "process"])
def test_a_program_that_does_not_catch_the_error_ends(workers):
    program = f"""
from retinue import Machine, Mode, PlannerOverdue, open_runtime
class Endless:
    def plan(self, query):
        while True: pass
try:
    with open_runtime(turn_based=True, workers={workers!r}, query_seconds=0.1) as ai:
        ai.spawn("lich", Machine(Mode("scheme", tasks=[("scheme",)], planner=Endless())))
        ai.tick()
except PlannerOverdue as error:
    print(error.npc)
"""
    assert python("-c", program).stdout == "lich\n"

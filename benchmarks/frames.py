"""Does planning stall a frame, and do idle NPCs cost anything?"""

import math
import statistics
import time

import trio
from frame_planners import Burner, Hiker
from measuring import Row, percentile

from retinue import Fact, Machine, Mode, Outcome, open_runtime


async def lateness(workers, burn, frames=360):
    """The p99 of how long after its time each frame's tick was done, in ms, in a 60 Hz loop that always replans."""
    late = []
    async with open_runtime(workers=workers) as ai:
        ai.spawn("npc", Machine(Mode("think", tasks=[("think",)], planner=Burner(burn), loop=True)))
        due = trio.current_time()
        for _ in range(frames):
            due = max(due + 1 / 60, trio.current_time())
            await trio.sleep_until(due)
            for command in await ai.tick():
                ai.report(command, Outcome.SUCCEEDED)
            late.append(trio.current_time() - due)
        assert ai.plans >= 10, "the planner must have been at work"
    return percentile(late, 0.99) * 1e3


async def idle_tick(npcs):
    machine = Machine(Mode("alert", when=[Fact("noise", False)]), Mode("idle", safe=True))
    async with open_runtime(workers="inline") as ai:
        for number in range(npcs):
            ai.spawn(f"npc-{number}", machine)
        times = []
        for _ in range(2000):
            start = time.perf_counter()
            await ai.tick()
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def thinking(planner):
    return Machine(Mode("think", tasks=[("think",)], planner=planner))


async def ticks_until_it_acts(ai):
    """The ms of each, at 60 Hz."""
    times = []
    while True:
        start = time.perf_counter()
        commands = await ai.tick()
        times.append((time.perf_counter() - start) * 1e3)
        if commands:
            return times
        await trio.sleep(1 / 60)


async def ticks_beside_hung(hung):
    """The most, of ten games, for a one-step plan that is asked for together with endless searches."""
    waits = []
    for game in range(10):
        async with open_runtime() as ai:
            machines = [thinking(Burner(math.inf)) for _ in range(hung)]
            machines.insert(game, thinking(Hiker(1)))
            for number, machine in enumerate(machines):
                ai.spawn(str(number), machine)
            waits.append(len(await ticks_until_it_acts(ai)))
    return max(waits)


async def longest_tick_adopting(steps):
    async with open_runtime(query_seconds=60) as ai:
        ai.spawn("npc", thinking(Hiker(steps)))
        return max(await ticks_until_it_acts(ai))


def measure():
    waits = (trio.run(ticks_beside_hung, hung) for hung in (8, 0))
    yield Row("a one-step plan beside 8 endless searches", "ticks", *waits, "beside none")
    stalls = (trio.run(longest_tick_adopting, steps) for steps in (100_000, 1))
    yield Row("longest tick, adopting 100,000 steps", "ms", *stalls, "one step")
    unloaded = trio.run(lateness, "process", 0)
    for workers in ("process", "thread", "inline"):
        late = trio.run(lateness, workers, 0.2, 100 if workers == "inline" else 360)
        yield Row(f"p99 lateness, 200 ms planner, {workers}", "ms", late, unloaded, "an instant planner")
    yield Row("median tick, 100,000 idle NPCs", "µs", trio.run(idle_tick, 100_000), trio.run(idle_tick, 0), "no NPCs")

"""Does planning stall a frame, and do idle NPCs cost anything?"""

import statistics
import time

import trio
from measuring import Row, percentile

from retinue import Fact, Machine, Mode, Outcome, Step, open_runtime
from retinue.planners import Plan


class Burner:
    def __init__(self, seconds):
        self.seconds = seconds

    def plan(self, query):
        until = time.thread_time() + self.seconds
        while time.thread_time() < until:
            sum(range(1000))
        return Plan([Step("act")])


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


def measure():
    unloaded = trio.run(lateness, "process", 0)
    for workers in ("process", "thread", "inline"):
        late = trio.run(lateness, workers, 0.2, 100 if workers == "inline" else 360)
        yield Row(f"p99 lateness, 200 ms planner, {workers}", "ms", late, unloaded, "an instant planner")
    yield Row("median tick, 100,000 idle NPCs", "µs", trio.run(idle_tick, 100_000), trio.run(idle_tick, 0), "no NPCs")

"""Games in which a few NPCs never stop competing for places, things and amounts."""

import random

from retinue import CHOOSE, Action, After, Claim, Fact, Machine, Mode, Outcome, Param, Resource, Things
from retinue.planners import Goap

well, cot, bed = Resource("well", 2), Resource("cot"), Resource("bed", shared="squad")
tools, piles = Things("tools", at=(0, 0)), Things("piles", at=(0, 0), size=0)
logs = Things("logs", at=(0, 0), known_by="squad")
here, rested = Fact("here", (0, 0)), Fact("rested", False)
which = Param("which", [1, 2])
tool, pile, log = (
    Param(name, among=table, nearest=here) for name, table in (("tool", tools), ("pile", piles), ("log", logs))
)
SQUADS = ["red", "blue"]

drink, wash = Action("drink", claims=[well]), Action("wash", claims=[well, cot])
sleep = Action("sleep", params=[which], claims=[bed[which]], effects=[rested.set(True)])
nap = Action("nap", claims=[cot], effects=[rested.set(True)], cost=2)
use = Action("use", params=[tool], claims=[tool])
sharpen = Action("sharpen", params=[tool], claims=[tool, well])
burn = Action("burn", params=[log], claims=[log])
take = Action("take", params=[pile], claims=[Claim(pile.size, amount=2)])

JOBS = {
    "wells": [
        {"do": [drink]},
        {"do": [Action("perch", claims=[Claim(well, lasting=True)])], "on": [After(6, CHOOSE)]},
        {"do": [wash]},
        *({"goal": [action], "planner": Goap([action])} for action in (drink, wash)),
    ],
    "beds": [
        *({"do": [sleep(number)]} for number in (1, 2)),
        {"goal": [rested], "planner": Goap([sleep]), "loop": False},
        *[{"goal": [rested], "planner": Goap([sleep, nap]), "loop": False}] * 2,
    ],
    "tools": [
        {"do": [use(1)]},
        {"do": [use(tools.free().nearest(here))]},
        {"do": [take(1)]},
        *({"goal": [action], "planner": Goap([action])} for action in (use, sharpen, take)),
    ],
    "logs": [{"goal": [burn], "planner": Goap([burn])}],
}
JOBS["all"] = [job for jobs in JOBS.values() for job in jobs]


def machine_of(chance, jobs):
    def job(name):
        return Mode(name, **{"loop": True} | chance.choice(jobs))

    work = Mode("both", children=[job("left"), job("right")], parallel=True) if chance.random() < 0.25 else job("work")
    return Machine(work, Mode("idle", safe=True), facts=[here, rested, well.taken, cot.taken, bed.taken])


class Contest:
    """Call `cast` on each runtime, and then `decide` and `act` in turn."""

    def __init__(self, seed, kind):
        self.chance, self.running, self.away = random.Random(seed), {}, {}
        self.machines = {name: machine_of(self.chance, JOBS[kind]) for name in "abcdefghij"}
        self.has_things = kind not in ("wells", "beds")

    def cast(self, ai):
        if ai.dormant:
            for name in list(ai.dormant):
                ai.spawn(name, self.machines[name])
            return
        for name, machine in self.machines.items():
            ai.spawn(name, machine, {here: (self.chance.randrange(5), 0)}, squad=self.chance.choice(SQUADS))
        if self.has_things:
            ai.put_many(tools, {1: {"at": (1, 0)}, 2: {"at": (4, 0)}})
            ai.put(piles, 1, size=3)

    def decide(self, ai):
        self.running |= {command.id: command for command in ai.tick() if not command.redelivered}

    def act(self, ai):
        for name in sorted(ai.npcs):
            ai.npcs[name].observe(rested=self.chance.random() < 0.03)
        for command in [command for command in self.running.values() if self.chance.random() < 0.35]:
            self._end(ai, self.running.pop(command.id))
        if self.has_things and self.chance.random() < 0.3:
            ai.put(logs, ai.now, squad=self.chance.choice(SQUADS))
            ai.change(piles, 1, size=ai.rows(piles)[1].size + self.chance.randrange(3))

    def shuffle(self, ai):
        """Somebody changes squads, leaves or comes back."""
        name = self.chance.choice(sorted(self.machines))
        if name in self.away:
            ai.load(self.away.pop(name), self.machines[name])
        elif self.chance.random() < 0.5:
            ai.npcs[name].join(self.chance.choice(SQUADS))
        else:
            self.away[name] = ai.unload(name)
            self.running = {at: command for at, command in self.running.items() if command.npc != name}

    def _end(self, ai, command):
        npc = ai.npcs[command.npc]
        if command.cancel:
            ai.report(command, Outcome.CANCELLED)
            return
        if command.name in ("sleep", "nap"):
            npc.observe(rested=True)
        elif command.name == "burn" and command.args[0] in ai.rows(logs, squad=npc.squad):
            npc.drop(logs, *command.args)
        elif command.name == "take":
            ai.change(piles, 1, size=ai.rows(piles)[1].size - 2)
        ai.report(command, Outcome.SUCCEEDED)

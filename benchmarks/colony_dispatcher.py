"""The colony played by a hand-written dispatcher: whoever is idle takes the nearest free job, by the same priorities.

It sees the world itself and decides at once, with no planner and no journal. A job's things are reserved, and its
colonist stops as soon as one of them is destroyed or spared.
"""

from collections import Counter, defaultdict, deque

from retinue import Outcome
from retinue.scenarios.colony import Colony
from retinue.scenarios.colony.brain import REACH
from retinue.scenarios.colony.world import WORK, walking_distance


class Dispatcher:
    def __init__(self, world):
        self.world, self.steps, self.reserved, self.drawing = world, {}, {}, Counter()
        self.by_kind = defaultdict(dict)

    def tick(self, endings):
        world = self.world
        for name, outcome, _ in endings:
            if outcome is Outcome.SUCCEEDED and self.steps.get(name):
                self.finish_step(name)
            elif outcome is Outcome.FAILED:
                self.abandon(name)
        self.take_in_changes()
        for name in world.mustered:
            self.abandon(name)
            self.steps[name] = deque([("muster", None)])
        world.forget_changes()
        for name, colonist in world.colonists.items():
            if colonist.task is None and (self.steps.get(name) or self.assign(name, colonist)):
                world.begin(name, name, *self.steps[name][0])

    def take_in_changes(self):
        for id in self.world.changed_things:
            if (thing := self.world.things.get(id)) is not None:
                self.by_kind[thing.kind][id] = thing
                if thing.kind in ("tree", "rock") and not thing.marked and id in self.reserved:
                    self.abandon(self.reserved[id])
                continue
            for of_kind in self.by_kind.values():
                of_kind.pop(id, None)
            if id in self.reserved:
                self.abandon(self.reserved[id])

    def finish_step(self, name):
        action, target = self.steps[name].popleft()
        self.drawing[target] -= 2 * (action == "draw")
        self.reserved.pop(target, None)

    def abandon(self, name):
        while self.steps.get(name):
            self.finish_step(name)
        self.world.cancel(name)

    def assign(self, name, colonist):
        needs = ["eat"] * (self.world.tick >= colonist.hungry_at) + ["sleep"] * (self.world.tick >= colonist.tired_at)
        for job in needs + sorted(colonist.priority, key=colonist.priority.get, reverse=True):
            if steps := self.steps_for(job, colonist):
                self.steps[name] = deque(steps)
                for action, target in steps:
                    if action == "draw":
                        self.drawing[target] += 2
                    elif action != "stow":
                        self.reserved[target] = name
                return True
        return False

    def steps_for(self, job, colonist):
        """Each step goes to the nearest thing that is of use."""
        load, at, steps = Counter(colonist.load), colonist.at, []
        while True:
            actions, last = choices(job, load)
            options = [option for action in actions if (option := self.nearest(action, at, steps))]
            if not options:
                return None
            _, target, action = min(options)
            steps.append((action, target))
            if action == last:
                return steps
            load.update(WORK[action].carries)
            at = self.world.things[target].at

    def nearest(self, action, at, steps):
        planned = {target for _, target in steps}
        options = (
            (walking_distance(None, at, thing.at), id, action)
            for id, thing in self.by_kind[WORK[action].on].items()
            if id not in self.reserved and id not in planned and (thing.marked or thing.kind not in ("tree", "rock"))
            if action != "draw" or thing.amount - self.drawing[id] >= 2
        )
        best = min(options, default=None)
        return best if best and best[0] <= REACH else None


def choices(job, load):
    """The actions that could come next, and the one that ends the job."""
    if job == "build":
        return ["pick_up", "draw"] * (load["logs"] < 2) + ["lift"] * (load["stones"] < 1) or ["build"], "build"
    if job == "haul":
        return ["stow" if load["logs"] else "pick_up"], "stow"
    if job == "cook":
        return ["cook" if load["berries"] else "harvest"], "cook"
    return [job], job


def dispatched(seed, colonists, ticks):
    colony, endings = Colony(seed, colonists), []
    dispatcher = Dispatcher(colony.world)
    for _ in range(ticks):
        dispatcher.tick(endings)
        endings = list(colony.step())
    return colony.world

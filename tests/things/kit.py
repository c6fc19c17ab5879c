"""A small world of things, and a planner that needs no search."""

from retinue import Action, Fact, Machine, Mode, Param, Things, distance
from retinue.planners import NoPlan, Plan

items = Things("items", kind="log", at=(0.0, 0.0), size=1)
here, wood = Fact("here", (0.0, 0.0)), Fact("wood", 0)
logs = items.where(items.kind == "log")
log = Param("log", among=logs, nearest=here)
fetch = Action(
    "fetch", params=[log], claims=[log], cost=distance(here, log.at), effects=[wood.add(1)], expects=[here.set(log.at)]
)


class Nearest:
    """Does its one action on the best target that is free."""

    def __init__(self, action):
        self.actions, self.facts = [action], action.facts

    def plan(self, query):
        options = self.actions[0].options(query.facts, limit=1)
        return Plan([self.actions[0](*options[0])]) if options else NoPlan("there is none to be had")


def working(action, goal, planner=Nearest, **options):
    return Machine(Mode("work", goal=goal, planner=planner(action), **options), Mode("idle", safe=True))

"""A planner written from nothing: breadth-first search over the roads that are open."""

from collections import deque

from retinue import Fact, Machine, Mode, Outcome, Step, open_runtime
from retinue.planners import NoPlan, OutOfBudget, Plan

at, destination = Fact("at", "farm"), Fact("destination", "mill")
roads = Fact("roads", {"farm": ("ford", "bridge"), "ford": ("mill",), "bridge": ("town",), "town": ("mill",)})


class Wayfinder:
    facts = (at, destination, roads)

    def plan(self, query):
        start, goal = query.facts[at], query.facts[destination]
        routes, frontier = {start: []}, deque([start])
        for _ in range(query.budget):
            if not frontier:
                return NoPlan(f"no road leads from {start} to {goal}")
            here = frontier.popleft()
            if here == goal:
                return Plan(routes[here], cost=len(routes[here]))
            for there in query.facts[roads[here]] or ():  # each read joins the plan's read set
                step = Step("walk", (there,), requires=[at == here], effects=[at.set(there)])
                if there not in routes and step.call not in query.avoid:
                    routes[there] = [*routes[here], step]
                    frontier.append(there)
        return OutOfBudget(query.budget)


courier = Machine(Mode("deliver", goal=[at == destination], planner=Wayfinder()))

if __name__ == "__main__":
    with open_runtime(lockstep=True) as ai:
        npc = ai.spawn("courier", courier)
        while npc.facts["at"] != "mill":
            for command in ai.tick():
                print(command)
                if command.args == ("ford",):
                    ai.report(command, Outcome.FAILED, "the river is in flood")
                else:
                    npc.observe(at=command.args[0])
                    ai.report(command, Outcome.SUCCEEDED)

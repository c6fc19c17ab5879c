"""In an agent-based model, Mesa. Villagers plan their meals, and their hunger is observed as one NumPy array.

The model is then run twice from one seed, as an experiment must be repeatable.
"""

import math
from enum import Enum

import mesa
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

from retinue import Action, Fact, Machine, Mode, Outcome, Param, open_runtime
from retinue.planners import Goap


class Place(Enum):
    FIELD = (1, 1)
    MILL = (8, 2)
    OVEN = (4, 8)


hunger, carrying, at = Fact("hunger", 0.0), Fact("carrying", "nothing"), Fact("at", holds=Place)
place = Param("place", among=Place)
actions = [
    Action("go", params=[place], effects=[at.set(place)]),
    Action("reap", requires=[at == Place.FIELD], effects=[carrying.set("grain")]),
    Action("grind", requires=[at == Place.MILL, carrying == "grain"], effects=[carrying.set("flour")]),
    Action("bake", requires=[at == Place.OVEN, carrying == "flour"], effects=[carrying.set("bread")]),
    Action("eat", requires=[carrying == "bread"], effects=[carrying.set("nothing")], expects=[hunger.set(0)]),
]
villager = Machine(Mode("feed", goal=[hunger < 50], planner=Goap(actions)))
PRODUCTS = {"reap": "grain", "grind": "flour", "bake": "bread", "eat": "nothing"}
PLACES = {place.value: place for place in Place}


class Villager(CellAgent):
    def __init__(self, model, cell):
        super().__init__(model)
        self.cell, self.carrying, self.command = cell, "nothing", None

    def step(self):
        if self.command and self.carry_out(self.command.name, *self.command.args):
            self.model.ai.report(self.command, Outcome.SUCCEEDED)
            self.command = None

    def carry_out(self, action, place=None):
        """One step's worth. Returns whether the action is done."""
        if action == "go":
            self.cell = min(self.cell.neighborhood, key=lambda cell: math.dist(cell.coordinate, place.value))
            return self.cell.coordinate == place.value
        self.carrying = PRODUCTS[action]
        if action == "eat":
            self.model.hunger[self.unique_id - 1] = 0
            self.model.meals += 1
        return True


class Village(mesa.Model):
    def __init__(self, ai, size, seed):
        super().__init__(rng=seed)
        self.grid = OrthogonalMooreGrid((10, 10), random=self.random)
        Villager.create_agents(self, size, self.random.choices(self.grid.all_cells.cells, k=size))
        self.hunger, self.appetite, self.meals = self.rng.uniform(0, 50, size), self.rng.uniform(1, 2, size), 0
        self.datacollector = mesa.DataCollector({"hunger": lambda model: model.hunger.mean()})
        self.ai, self.villagers = ai, {agent.unique_id: agent for agent in self.agents}
        for unique_id in self.villagers:
            ai.spawn(unique_id, villager)

    def step(self):
        self.hunger += self.appetite
        self.think()
        self.agents.shuffle_do("step")
        self.datacollector.collect(self)

    def think(self):
        """The glue: columns of facts go in, and commands come out."""
        ai, ids = self.ai, self.agents.get("unique_id")
        ai.observe(hunger, ids, self.hunger)
        ai.observe(carrying, ids, self.agents.get("carrying"))
        ai.observe(at, ids, [PLACES.get(agent.cell.coordinate) for agent in self.agents])
        for command in ai.tick():
            self.villagers[command.npc].command = None if command.cancel else command
            if command.cancel:
                ai.report(command, Outcome.CANCELLED)


def experiment(seed):
    with open_runtime(workers="inline", seed=seed) as ai:
        village = Village(ai, 40, seed)
        for _ in range(200):
            village.step()
    return village.meals, village.datacollector.model_vars["hunger"]


meals, history = experiment(seed=1)
print(f"{meals} meals; mean hunger {history[-1]:.0f} at the end, and {max(history):.0f} at most")
print(f"over three meals each: {meals > 3 * 40}; the same on a second run: {(meals, history) == experiment(seed=1)}")

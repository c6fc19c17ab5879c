"""In an entity-component system, esper. Entity ids are the NPCs' ids, and components are their facts.

Two guards hunt the nearest rat, and walk back to their posts when there are none.
"""

from dataclasses import dataclass

import esper

from retinue import Command, Fact, Machine, Mode, Outcome, Step, Things, open_runtime


@dataclass(frozen=True)
class Position:
    x: int
    y: int

    def step_towards(self, goal):
        return Position(self.x + (goal.x > self.x) - (goal.x < self.x), self.y + (goal.y > self.y) - (goal.y < self.y))


@dataclass
class Guard:
    post: Position


@dataclass
class Rat:
    pass


here, post = Fact("here", Position(0, 0)), Fact("post", Position(0, 0))
rats = Things("rats", at=Position(0, 0))
prey = rats.nearest(here)
guard = Machine(
    Mode("hunt", when=[rats.any()], do=[Step("walk", (prey.at,)), Step("strike", (prey,))], loop=True),
    Mode("return", when=[here != post], do=[Step("walk", (post,))]),
    Mode("stand", safe=True),
)


class Minds(esper.Processor):
    """The glue: components go in as facts, and a command comes out as a component."""

    def __init__(self, ai):
        self.ai = ai

    def process(self):
        ai, guards = self.ai, dict(esper.get_components(Position, Guard))
        for entity, (_, duty) in guards.items():
            if entity not in ai.npcs:
                ai.spawn(entity, guard, post=duty.post)
        ai.observe(here, guards, [position for position, _ in guards.values()])
        living = {entity: {"at": position} for entity, (position, _) in esper.get_components(Position, Rat)}
        ai.put_many(rats, living, replacing=ai.rows(rats))
        for command in ai.tick():
            if not command.cancel:
                esper.add_component(command.npc, command)
            else:
                self.end(command, Outcome.CANCELLED)

    def end(self, command, outcome):
        esper.remove_component(command.npc, Command)
        self.ai.report(command, outcome)


class Bodies(esper.Processor):
    def process(self):
        end = esper.get_processor(Minds).end
        for entity, (position, command) in esper.get_components(Position, Command):
            (target,) = command.args
            if command.name == "walk" and position != target:
                esper.add_component(entity, position.step_towards(target))
            elif command.name == "walk":
                end(command, Outcome.SUCCEEDED)
            elif esper.entity_exists(target) and esper.component_for_entity(target, Position) == position:
                print(f"guard {entity} kills rat {target} at {position}")
                esper.delete_entity(target)
                end(command, Outcome.SUCCEEDED)
            else:
                end(command, Outcome.FAILED)


for spot in (Position(0, 0), Position(12, 0)):
    esper.create_entity(spot, Guard(post=spot))
for spot in (Position(2, 5), Position(9, 3), Position(7, 9)):
    esper.create_entity(spot, Rat())

with open_runtime(workers="inline") as ai:
    esper.add_processor(Minds(ai), priority=1)
    esper.add_processor(Bodies())
    for _ in range(60):
        esper.process()

at_post = sum(position == duty.post for _, (position, duty) in esper.get_components(Position, Guard))
print(f"{len(esper.get_component(Rat))} rats left, {at_post} guards at their posts")

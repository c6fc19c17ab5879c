"""Drawing the arena."""

from collections.abc import Iterator

from retinue import Runtime
from retinue.agents.alien.formulas import UNIT, Point, forward
from retinue.model.frames import Box, Dot, Frame, Label, Line, Shape
from retinue.scenarios.aliens.arena import HEALTH, PLAYER_RADIUS, SHIELD, Arena
from retinue.scenarios.aliens.player import KEYS

_PLAYER = "#58b7f0"


def picture(arena: Arena, ai: Runtime) -> Frame:
    level, state, marine = arena.level, arena.state, arena.state.marine
    rooms: list[Shape] = [Box(0, 0, *level.size, "#4b505a")]
    rooms += [Box(*area, "#121316" if arena.darkness(zone) else "#24272c") for zone, area in enumerate(level.areas)]
    shapes = list(_aliens(arena, ai))
    shapes += [Line(source, at, "#ff8a7a") for tick, source, at in state.marks if state.pack.tick - tick < 8]
    shapes += [Dot(*shot.at, 14, "#a8e0ff" if shot.by_player else "#ffd257") for shot in state.shots]
    x, z = marine.at
    shapes += [
        Dot(x, z, PLAYER_RADIUS, "#ffffff" if state.pack.tick - marine.hurt_at < 4 else _PLAYER),
        _facing(marine.at, marine.angle, PLAYER_RADIUS, _PLAYER),
        Box(x - 90, z - 105, 180 * marine.health / HEALTH, 18, "#7fd06a"),
        Box(x - 90, z - 130, 180 * marine.shield / SHIELD, 14, _PLAYER),
    ]
    who = "bot" if state.keys is None else "you"
    caption = f"{who}: health {marine.health}, shield {marine.shield}, {marine.hits} hits"
    legend = {name: kind.colour for name, kind in list(arena.rules.aliens.items())[:6]}
    return Frame(*level.size, shapes, caption, legend, KEYS, rooms)


def _aliens(arena: Arena, ai: Runtime) -> Iterator[Shape]:
    for name, body in arena.state.pack.bodies.items():
        kind, npc = arena.rules.aliens[body.kind], ai.npcs.get(name)
        yield Dot(*body.at, kind.radius, kind.colour if body.alive else "#55504c", name)
        if npc is not None and body.alive:
            mode = next((part for part in (npc.mode or "").split("/") if part not in ("alive", "active")), "")
            wounds = f"  {damage}/{4 * kind.hp}" if (damage := npc.facts["damage"]) else ""
            yield _facing(body.at, body.angle, kind.radius, kind.colour)
            yield Label(body.at[0], body.at[1] - kind.radius - 55, mode + wounds, 66, "#c9c7c0")


def _facing(at: Point, angle: int, radius: int, colour: str) -> Line:
    x, z = (part * (radius + 70) / UNIT for part in forward(angle))
    return Line(at, (at[0] + x, at[1] + z), colour)

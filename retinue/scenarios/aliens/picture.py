"""Drawing the arena."""

from collections.abc import Iterator

from retinue import Runtime
from retinue.agents.alien.formulas import UNIT, Point, forward
from retinue.scenarios import Box, Dot, Frame, Label, Line, Shape
from retinue.scenarios.aliens.arena import PLAYER_RADIUS, Arena, Shot
from retinue.scenarios.aliens.player import KEYS, TICKS_PER_SHOT

_PLAYER = "#58b7f0"
_KINDS_IN_LEGEND = 6
"""With more, each alien is labelled with its kind."""


def draw(arena: Arena, ai: Runtime) -> Frame:
    level, state, marine = arena.level, arena.state, arena.state.marine
    rooms: list[Shape] = [Box(0, 0, *level.size, "#4b505a")]
    rooms += [Box(*area, _floor_colour(arena, zone)) for zone, area in enumerate(level.areas)]
    has_legend = len(arena.rules.aliens) <= _KINDS_IN_LEGEND
    shapes = list(_aliens(arena, ai, with_kinds=not has_legend))
    shapes += [Line(source, at, "#ff8a7a") for tick, source, at in state.marks if state.pack.tick - tick < 8]
    shapes += [Dot(*shot.at, 14, _shot_colour(shot)) for shot in state.shots]
    x, z = marine.at
    shapes += [
        Dot(x, z, PLAYER_RADIUS, "#ffffff" if state.pack.tick - marine.hurt_at < 4 else _PLAYER),
        _facing(marine.at, marine.angle, PLAYER_RADIUS, _PLAYER),
        Box(x - 90, z - 105, 180 * marine.health / arena.rules.player.health, 18, "#7fd06a"),
        Box(x - 90, z - 130, 180 * marine.shield / (arena.rules.player.shield or 1), 14, _PLAYER),
    ]
    if marine.loaded_at - state.pack.tick > TICKS_PER_SHOT:
        shapes.append(Label(x, z + 100, "reloading", 66, _PLAYER))
    who = "bot" if state.keys is None else "you"
    caption = f"{who}: health {marine.health}, shield {marine.shield}, {marine.hits} hits"
    legend = {name: kind.colour for name, kind in arena.rules.aliens.items()} if has_legend else {}
    return Frame(*level.size, shapes, caption, legend, KEYS, rooms)


def _floor_colour(arena: Arena, zone: int) -> str:
    if zone in arena.level.lava:
        return "#7a2e14"
    return "#121316" if arena.darkness(zone) else "#24272c"


def _shot_colour(shot: Shot) -> str:
    if shot.is_fragment:
        return "#9c5a50"
    return "#a8e0ff" if shot.by_player else "#ffd257"


def _aliens(arena: Arena, ai: Runtime, with_kinds: bool) -> Iterator[Shape]:
    """The living are drawn over the dead, and a flyer above its shadow."""
    for name, body in sorted(arena.state.pack.bodies.items(), key=lambda item: item[1].alive):
        kind, npc = arena.rules.aliens[body.kind], ai.npcs.get(name)
        x, z = body.at[0], body.at[1] - body.altitude // 3
        if kind.flies:
            yield Dot(*body.at, kind.radius, "#0a0a0c")
        yield Dot(x, z, kind.radius, kind.colour if body.alive else "#55504c", name)
        if npc is not None and body.alive:
            mode = next((part for part in (npc.mode or "").split("/") if part not in ("alive", "active")), "")
            wounds = f"  {damage}/{4 * kind.hp}" if (damage := npc.facts["damage"]) else ""
            yield _facing((x, z), body.angle, kind.radius, kind.colour)
            yield Label(x, z - kind.radius - 55, mode + wounds, 66, "#c9c7c0")
            if with_kinds:
                yield Label(x, z - kind.radius - 125, kind.name, 66, kind.colour)


def _facing(at: Point, angle: int, radius: int, colour: str) -> Line:
    x, z = (part * (radius + 70) / UNIT for part in forward(angle))
    return Line(at, (at[0] + x, at[1] + z), colour)

"""Drawing the battle as hexes."""

import math

from retinue.agents.btl import Grid
from retinue.scenarios import Box, Dot, Frame, Label, Line, Polygon, Shape
from retinue.scenarios.btl.battle import Battle

_ROW = math.sqrt(3)
_CORNERS = [(math.cos(corner * math.pi / 3), math.sin(corner * math.pi / 3)) for corner in range(6)]


def centre(grid: Grid, tile: int) -> tuple[float, float]:
    x, y = grid.xy(tile)
    return 1.25 + 1.5 * x, _ROW * (y + 0.6 + x % 2 / 2)


def hexagon(grid: Grid, tile: int, size: float, colour: str) -> Polygon:
    x, y = centre(grid, tile)
    return Polygon(tuple((round(x + size * dx, 2), round(y + size * dy, 2)) for dx, dy in _CORNERS), colour)


def ground(battle: Battle) -> list[Shape]:
    return [hexagon(battle.setup.map.grid, tile, 0.96, colour) for tile, colour in enumerate(battle.setup.colours)]


def draw(battle: Battle, backdrop: list[Shape]) -> Frame:
    """A unit shows its behaviour, over a bar for its hit points."""
    setup, state, grid = battle.setup, battle.state, battle.setup.map.grid
    shapes: list[Shape] = []
    for tile, owner in state.cities.items():
        shapes += [hexagon(grid, tile, 0.96, setup.countries[owner].colour), hexagon(grid, tile, 0.78, "#d9d2bd")]
    if state.last_shot is not None:
        shapes.append(Line(centre(grid, state.last_shot[0]), centre(grid, state.last_shot[1]), "#f5e08a"))
    for unit in state.units.values():
        x, y = centre(grid, unit.tile)
        shapes += [
            Dot(x, y, 0.64, "#ffffff" if unit is battle.acting else "#15171a"),
            Dot(x, y, 0.55, setup.countries[unit.country].colour, unit.name),
            Label(x, y, str(unit.behaviour), 0.62, "#15171a"),
            Box(x - 0.5, y + 0.62, unit.hp / unit.max_hp, 0.12, "#7fd06a"),
        ]
    caption = f"turn {state.turn}: {state.result or (battle.acting.country if battle.acting else '')}"
    legend = {name: country.colour for name, country in list(setup.countries.items())[:6]}
    return Frame(1.5 * grid.width + 1, _ROW * (grid.height + 0.7), shapes, caption, legend, backdrop=backdrop)

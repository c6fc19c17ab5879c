"""Drawing the road map."""

import math
from collections import Counter

from retinue.scenarios import Dot, Frame, Label, Line, Shape
from retinue.scenarios.strategy.campaign import Campaign

_NEUTRAL = "#8b8f98"


def draw(campaign: Campaign) -> Frame:
    """A city's size shows its soldiers, and the number on it its heroes."""
    setup, state = campaign.setup, campaign.state
    xs, ys = zip(*setup.places.values(), strict=True)
    unit = max(max(xs) - min(xs), max(ys) - min(ys), 1) / math.sqrt(len(xs)) / 3.7
    at = {name: (x - min(xs) + 1.5 * unit, y - min(ys) + unit) for name, (x, y) in setup.places.items()}
    shapes: list[Shape] = [
        Line(at[name], at[other], "#3c4048")
        for name, city in state.cities.items()
        for other in city.roads
        if name < other
    ]
    shapes += [Line(at[a], at[b], setup.colours[faction]) for faction, wars in state.fought.items() for a, b in wars]
    heroes = Counter(hero.city for hero in state.heroes.values())
    for name, city in state.cities.items():
        (x, y), radius = at[name], unit * (0.24 + 0.25 * math.sqrt(min(city.soldiers / 3000, 1.5)))
        shapes += [
            Dot(x, y, radius, setup.colours.get(city.owner or "", _NEUTRAL), city.owner),
            Label(x, y, str(heroes[name] or ""), 0.38 * unit, "#15171a"),
            Label(x, y + radius + 0.26 * unit, f"{name}  {city.soldiers:,}", 0.36 * unit),
        ]
    holdings = campaign.holdings()
    legend = {f"{faction} {count}": setup.colours[faction] for faction, count in holdings.most_common(6)}
    caption = f"turn {state.turn}: {state.result or state.phase}"
    return Frame(max(xs) - min(xs) + 3 * unit, max(ys) - min(ys) + 2.3 * unit, shapes, caption, legend)

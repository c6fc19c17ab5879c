"""Trees of recipes and tools that differ in kind. Each recipe is plain data, so that other solvers can read it too."""

from typing import NamedTuple

from retinue import Action, Fact


class Recipe(NamedTuple):
    name: str
    cost: float
    makes: dict
    uses: dict = {}
    tools: tuple = ()
    place: str | None = None


def survival():
    """Three tiers of picks and axes, each quicker than the last."""
    recipes = [
        Recipe("gather", 4, {"log": 1}),
        Recipe("saw", 1, {"board": 4}, {"log": 1}),
        Recipe("whittle", 1, {"rod": 4}, {"board": 2}),
        Recipe("table", 1, {"table": 1}, {"board": 4}),
        Recipe("kiln", 1, {"kiln": 1}, {"rock": 8}, ("table",)),
        Recipe("smelt", 5, {"bar": 1}, {"ore": 1, "fuel": 1}, ("kiln",)),
        Recipe("char", 3, {"fuel": 2}, {"log": 1}, ("kiln",)),
        Recipe("armour", 2, {"armour": 1}, {"bar": 8}, ("table",)),
        Recipe("house", 9, {"house": 1}, {"log": 20, "board": 30, "rock": 25}, ("table",)),
    ]
    for tier, (stuff, time) in enumerate((("board", 4), ("rock", 2), ("bar", 1))):
        for tool in (f"pick{tier}", f"axe{tier}"):
            recipes.append(Recipe(f"make_{tool}", 1, {tool: 1}, {stuff: 3, "rod": 2}, ("table",)))
        for what in ("rock", "fuel", "ore")[: 2 + (tier > 0)]:
            recipes.append(Recipe(f"dig_{what}{tier}", time * (1 + (what == "ore")), {what: 1}, {}, (f"pick{tier}",)))
        recipes.append(Recipe(f"fell{tier}", max(1, time // 2), {"log": 1}, {}, (f"axe{tier}",)))
    return recipes


def with_places(recipes):
    def place(name):
        return "forest" if name.startswith(("gather", "fell")) else "mine" if name.startswith("dig") else "camp"

    return [recipe._replace(place=place(recipe.name)) for recipe in recipes]


def single_yields():
    """Every step makes one thing, and the last tool needs two stations."""
    return [
        Recipe("wood", 1, {"wood": 1}),
        Recipe("table", 1, {"table": 1}, {"wood": 2}),
        Recipe("wood_pick", 1, {"wood_pick": 1}, {"wood": 1}, ("table",)),
        Recipe("stone", 1, {"stone": 1}, {}, ("wood_pick",)),
        Recipe("coal", 1, {"coal": 1}, {}, ("wood_pick",)),
        Recipe("stone_pick", 1, {"stone_pick": 1}, {"wood": 1, "stone": 1}, ("table",)),
        Recipe("furnace", 1, {"furnace": 1}, {"stone": 4}, ("table",)),
        Recipe("iron", 1, {"iron": 1}, {}, ("stone_pick",)),
        Recipe("iron_pick", 1, {"iron_pick": 1}, {"wood": 1, "coal": 1, "iron": 1}, ("table", "furnace")),
        Recipe("sword", 1, {"sword": 1}, {"wood": 1, "coal": 1, "iron": 1}, ("table", "furnace")),
        Recipe("diamond", 1, {"diamond": 1}, {}, ("iron_pick",)),
    ]


def factory():
    """By-products, batches, and a machine that pays only on a large order."""
    return [
        Recipe("mine_iron", 2, {"iron_ore": 2}),
        Recipe("mine_copper", 2, {"copper_ore": 2}),
        Recipe("drill_iron", 2, {"iron_ore": 6}, {}, ("drill",)),
        Recipe("drill", 3, {"drill": 1}, {"gear": 2, "plate": 3}),
        Recipe("plate", 2, {"plate": 2, "slag": 1}, {"iron_ore": 2}),
        Recipe("copper", 2, {"copper": 2}, {"copper_ore": 2}),
        Recipe("gear", 1, {"gear": 1}, {"plate": 2}),
        Recipe("wire", 1, {"wire": 4}, {"copper": 2}),
        Recipe("pump", 3, {"oil": 5}),
        Recipe("refine", 4, {"gas": 2, "tar": 3}, {"oil": 5}),
        Recipe("crack", 1, {"gas": 2}, {"tar": 3}),
        Recipe("plastic", 1, {"plastic": 2}, {"gas": 2}),
        Recipe("circuit", 1, {"circuit": 1}, {"plate": 1, "wire": 3}),
        Recipe("cast_case", 1, {"case": 1}, {"slag": 4}),
        Recipe("press_case", 1, {"case": 1}, {"plate": 2}),
        Recipe("robot", 4, {"robot": 1}, {"circuit": 2, "gear": 2, "plastic": 3, "case": 1}),
    ]


WAYS = {("camp", "forest"): 6, ("camp", "mine"): 9, ("forest", "mine"): 12}
PROBLEMS = {
    "iron pick": (survival(), {"pick2": 1}),
    "house and armour": (survival(), {"house": 1, "armour": 1}),
    "house and armour, with travel": (with_places(survival()), {"house": 1, "armour": 1}),
    "swords and diamonds": (single_yields(), {"sword": 15, "diamond": 25}),
    "factory": (factory(), {"robot": 5}),
}
stock, at = Fact("stock", {}), Fact("at", "camp")


def actions_of(recipes):
    actions = []
    for name, cost, makes, uses, tools, place in recipes:
        requires = [stock[good] >= amount for good, amount in (uses | dict.fromkeys(tools, 1)).items()]
        effects = [stock[good].add(makes.get(good, 0) - uses.get(good, 0)) for good in makes | uses]
        actions.append(Action(name, requires=requires + ([at == place] if place else []), effects=effects, cost=cost))
    if any(recipe.place for recipe in recipes):
        for ends, cost in WAYS.items():
            for a, b in (ends, ends[::-1]):
                actions.append(Action(f"{a}_to_{b}", requires=[at == a], effects=[at.set(b)], cost=cost))
    return actions


def goal_of(wanted):
    return [stock[good] >= amount for good, amount in wanted.items()]

"""The player's mind: what it knows, what it can do, and what it wants first."""

from functools import reduce
from operator import or_

from crafter import constants
from senses import GROWING_TURNS, LISTED

from retinue import Action, Claim, Fact, Machine, Mode, Param, Step, Things, distance
from retinue.planners import Goap

# What it knows. A thing's id is its cell, so a creature that moves is a new target.

STATIONS = ("table", "furnace")
here = Fact("here", (0, 0))
stock = Fact("stock", dict.fromkeys(constants.items, 0))
near = Fact("near", dict.fromkeys(STATIONS, False))
light, sheltered = Fact("light", "day", choices=["day", "dusk", "night"]), Fact("sheltered", False)
asleep, under_fire = Fact("asleep", False), Fact("under_fire", False)
done = Fact("done", dict.fromkeys(["cow", "zombie", "skeleton", "plant", "sleep"], False), owned=True)
health, food, drink, energy = stock["health"], stock["food"], stock["drink"], stock["energy"]

tiles = Things("tiles", kind="", at=(0, 0))
creatures = Things("creatures", kind="", at=(0, 0), forget_after=400)
plants = Things("plants", at=(0, 0), gaps=0, ripe=False)


def known(kind):
    table = tiles if kind in LISTED else creatures
    return table.where(table.kind == kind)


def within(radius, kind):
    return known(kind).within(radius, of=here).any()


def tell(npc, memory):
    """Pass on this turn's view."""
    view, fences = memory.view, memory.fences()
    is_night = view.daylight < (0.5 if memory.waning else 0.7)
    npc.observe(
        here=view.at,
        stock=view.inventory,
        near={station: memory.is_near(station, view.at) for station in STATIONS},
        light="night" if is_night else "dusk" if memory.waning and view.daylight < 0.92 else "day",
        asleep=view.asleep,
        sheltered=memory.is_sheltered(),
        under_fire=view.at in memory.line_of_fire(2),
    )
    sightings = {
        tiles: {
            cell: {"kind": kind, "at": cell}
            for cell in view.cells
            if (kind := memory.tiles.get(cell)) in LISTED and cell not in fences
        },
        creatures: {cell: {"kind": kind, "at": cell} for cell, kind in memory.creatures.items()},
        plants: {
            cell: {"at": cell, "gaps": len(memory.gaps(cell)), "ripe": grown >= GROWING_TURNS}
            for cell, grown in memory.plants.items()
        },
    }
    for table, seen in sightings.items():
        npc.put_many(table, seen, replacing=view.cells)


# What it can do. The technology tree comes from the game's own recipes.


def trip(name, among, *, expects=(), **options):
    """An action on one of some things, which takes the player there and away from its stations."""
    target = Param("target", among=among, nearest=here)
    leaving = [near[station].set(False) for station in STATIONS if name != f"visit_{station}"]
    return Action(
        name,
        params=[target],
        claims=[Claim(target, reusable=name.startswith("visit"))],
        cost=distance(here, target.at) + 2,
        expects=[here.set(target.at), *(expects or leaving)],
        **options,
    )


def having(amounts):
    return [stock[item] >= amount for item, amount in amounts.items()]


def spending(amounts):
    return [stock[item].add(-amount) for item, amount in amounts.items()]


def collecting(tile, rule, **options):
    [(item, amount)] = rule["receive"].items()
    requires, effects = having(rule["require"]), [stock[item].add(amount)]
    if tile in constants.walkable:
        return Action(f"collect_{item}", effects=effects, cost=1 / rule["probability"])
    if item == "drink":  # having walked to the water, it drinks its fill
        return trip("collect_drink", known(tile), uninterruptible=True, time_limit=80)
    requires.append(stock[item] < constants.items[item]["max"])
    return trip(f"collect_{item}", known(tile), requires=requires, effects=effects, **options)


def placing(name, rule):
    requires, effects = having(rule["uses"]), spending(rule["uses"])
    if name in STATIONS:
        effects.append(near[name].set(True))
    if name == "furnace":  # no recipe has a use for one without a table
        requires.append(near["table"])
    if name == "plant":  # any creature tramples it, so the fence must be ready
        requires.append(stock["stone"] >= 4)
    return Action(f"place_{name}", requires=requires, effects=effects, cost=3)


def making(tool, rule):
    requires = [*having(rule["uses"]), *(near[station] for station in rule["nearby"])]
    return Action(f"make_{tool}", requires=requires, effects=[*spending(rule["uses"]), stock[tool].add(rule["gives"])])


collect = {tile: collecting(tile, rule) for tile, rule in constants.collect.items()}
place = {name: placing(name, rule) for name, rule in constants.place.items()}
make = [making(tool, rule) for tool, rule in constants.make.items()]
visit = [
    trip("visit_table", known("table"), effects=[near["table"].set(True)]),
    trip("visit_furnace", known("furnace"), effects=[near["furnace"].set(True)], expects=[near["table"].set(True)]),
]
growing = plants.where(~plants.ripe)
fence = trip("fence", growing.where(plants.gaps > 0), requires=having({"stone": 1}), effects=spending({"stone": 1}))
harvest = trip("harvest", plants.where(plants.ripe), effects=[done["plant"].set(True)])
tend = trip("tend", growing)
burrow = Action("burrow", requires=[stock["wood_pickaxe"] >= 1], effects=[sheltered.set(True)])
sleep = Action("sleep", effects=[done["sleep"].set(True)])
BUDGET = 5000  # a search that needs more would hold up the turn, and a lesser goal does meanwhile
crafts = Goap([*collect.values(), *place.values(), *make, *visit, fence, burrow])


# What it wants, most pressing first.


def job(name, action, *when, planner=None, **options):
    return Mode(name, when=when, goal=[action], planner=planner or Goap([action]), loop=True, **options)


def attack(name, kind, radius, *when, **options):
    prey = known(kind).within(radius, of=here)
    kill = trip(f"kill_{kind}", prey, effects=[done[kind].set(True)])
    return job(name, kill, prey.any(), *when, **options)


def obtain(name, items, *when):
    lacking = reduce(or_, [stock[item] < 1 for item in items])
    return Mode(name, when=[lacking, *when], goal=having(dict.fromkeys(items, 1)), planner=crafts, budget=BUDGET)


def pick_up(tile, radius, enough):
    """Take what lies by the way, to save a later trip, unless there may be work to do at a table."""
    rule = constants.collect[tile]
    [item], take = rule["receive"], collecting(tile, rule, uninterruptible=True, time_limit=25)
    wanted = [stock[item] < enough, ~near["table"], *having(rule["require"])]
    return job(f"pick up {item}", take, within(radius, tile), *wanted)


def seek(kind, *when):
    return Mode(f"seek {kind}", when=when, do=[Step("explore", (kind,))], loop=True)


def prospect(kind, *when):
    """Seek it near the plant while that is growing, for a plant grows only near the player."""

    def steps(ctx):
        plant = ctx.facts[growing.nearest(here)]
        return Step("explore", (kind, plant and plant.at))

    return Mode(f"prospect for {kind}", when=when, do=steps, loop=True)


def needs(name, when_thirsty, when_hungry):
    return Mode(
        name,
        children=[
            job("drink", collect["water"], when_thirsty, known("water").any()),
            attack("eat", "cow", 100, when_hungry, cheaper_by=0.3),
            seek("water", when_thirsty, ~known("water").any()),
            seek("cow", when_hungry),
        ],
    )


night, dusk = light == "night", light == "dusk"
armed = stock["stone_sword"] >= 1
desperate = ~night | (health <= 3)
fed = (food > 2) & (drink > 2)
hurt = (health <= 4) | (sheltered & (health <= 6))
besieged = sheltered & (known("zombie").where(creatures.age < 1).within(4, of=here).count() >= 2)

threats = [
    attack("fight zombie", "zombie", 1, cuts_in=True),
    attack("fight skeleton", "skeleton", 1, cuts_in=True),
    Mode("dodge", when=[under_fire], do=[Action("dodge")], loop=True, cuts_in=True),
]

rest = Mode(
    "rest",
    when=[night | (energy <= 2) | (hurt & fed) | besieged],
    children=[
        Mode("sleep", when=[sheltered, energy < 9], do=[sleep], loop=True),
        Mode("hide", when=[sheltered], do=[Action("wait")], loop=True),
        Mode("dig in", goal=[sheltered], planner=Goap([burrow])),
        Mode("sleep rough", when=[energy <= 1, ~night], do=[sleep], loop=True),
    ],
)

chances = Mode(
    "chances",
    children=[
        job("sip", collect["water"], drink <= 7, within(4, "water")),
        attack("snack", "cow", 6, (food <= 6) | ~done["cow"]),
        job("fence", fence, growing.where(plants.gaps > 0).any(), planner=crafts, budget=BUDGET),
        job("harvest", harvest, ~done["plant"], plants.where(plants.ripe).any()),
        attack("hunt skeleton", "skeleton", 5, ~done["skeleton"], armed, health >= 7),
        attack("hunt zombie", "zombie", 4, ~done["zombie"], armed, health >= 7),
        pick_up("tree", 4, 7),
        pick_up("coal", 4, 2),
        pick_up("iron", 6, 2),
        pick_up("stone", 4, 6),
    ],
)

bench_tools = [tool for tool, rule in constants.make.items() if "furnace" not in rule["nearby"]]
progress = Mode(
    "progress",
    children=[
        obtain("first tools", bench_tools),
        obtain("pickaxe", ["wood_pickaxe"]),
        obtain("diamond", ["diamond"], known("diamond").any()),
        job("sow", place["plant"], ~done["plant"], ~plants.any(), armed, ~dusk, planner=crafts, budget=BUDGET),
        obtain("iron sword", ["iron_sword"], stock["iron_pickaxe"] >= 1),
        obtain("iron pickaxe", ["iron_pickaxe"]),
    ],
)

search = Mode(
    "search",
    children=[
        seek("tree", stock["wood"] < 3, known("tree").count() < 3),
        seek("stone", ~armed),
        seek("iron", (stock["iron_pickaxe"] < 1) | (stock["iron_sword"] < 1)),
        prospect("diamond", stock["diamond"] < 1),
        prospect("skeleton", ~done["skeleton"]),
        job("tend", tend, ~done["plant"], growing.any()),
    ],
)

MIND = Machine(
    Mode("asleep", when=[asleep], do=[sleep]),
    *threats,
    needs("dire need", (drink < 1) & desperate, (food < 1) & desperate),
    rest,
    needs(
        "need",
        (drink <= 4) | (dusk & (drink <= 7) & within(14, "water")),
        (food <= 4) | (dusk & (food <= 6) & within(12, "cow")),
    ),
    chances,
    progress,
    search,
    Mode("roam", safe=True, do=[Step("explore", ("zombie",))], loop=True),
)

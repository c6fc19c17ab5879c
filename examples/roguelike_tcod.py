"""A roguelike on tcod with an energy scheduler. Arrows move and attack, space waits; `--demo` lets a bot play.

Orcs wander, hunt you, search where they last saw you, and go for a potion when they are hurt. Bats are twice as fast.
"""

import heapq
import random
import sys
from dataclasses import dataclass

import numpy as np
import tcod

from retinue import Action, Fact, Machine, Mode, Outcome, open_runtime
from retinue.planners import Goap

WIDTH, HEIGHT, SIGHT = 48, 28, 7
KEYS = {"UP": (0, -1), "DOWN": (0, 1), "LEFT": (-1, 0), "RIGHT": (1, 0), "SPACE": (0, 0)}
GLYPHS = {  # 5 by 5 pixels, so that the example needs no font file
    "@": ".###. #...# #.### #.... .###.",
    "o": "..... .###. .#.#. .###. .....",
    "b": "#...# ##.## .###. ..#.. .....",
    "!": "..#.. ..#.. .###. .###. .....",
}


@dataclass(eq=False)
class Creature:
    name: str
    glyph: str
    at: tuple[int, int]
    hp: int
    delay: int = 2  # the time between two of its turns
    clue: tuple[int, int] | None = None  # where it last saw the hero
    has_potion: bool = False


class Dungeon:
    """The rules, which know nothing of Retinue. A monster's verbs take one turn, and say whether they worked."""

    def __init__(self, seed):
        self.random, self.floor = random.Random(seed), np.zeros((WIDTH, HEIGHT), bool)
        rooms = [(self.random.randint(5, WIDTH - 6), self.random.randint(4, HEIGHT - 5)) for _ in range(8)]
        for (x, y), (to_x, to_y) in zip(rooms, rooms[1:] + rooms[:1], strict=True):
            self.floor[x - 4 : x + 5, y - 3 : y + 4] = True
            self.floor[min(x, to_x) : max(x, to_x) + 1, y] = self.floor[to_x, min(y, to_y) : max(y, to_y) + 1] = True
        spots = self.random.sample([(x, y) for x, y in np.argwhere(self.floor).tolist()], 11)
        self.hero = Creature("hero", "@", spots.pop(), hp=40)
        self.monsters = [Creature(f"orc {n}", "o", spots.pop(), hp=6) for n in range(4)]
        self.monsters += [Creature(f"bat {n}", "b", spots.pop(), hp=4, delay=1) for n in range(2)]
        self.potions, self.explored = spots, np.zeros_like(self.floor)

    def view_of(self, creature):
        return tcod.map.compute_fov(self.floor, creature.at, SIGHT, algorithm=tcod.constants.FOV_SYMMETRIC_SHADOWCAST)

    def occupant(self, spot):
        return next((creature for creature in (self.hero, *self.monsters) if creature.at == spot), None)

    def move(self, creature, spot):
        if is_free := bool(self.floor[spot]) and self.occupant(spot) is None:
            creature.at = spot
        return is_free

    def first_step(self, creature, targets):
        """Towards the nearest of the targets, and round others where there is room."""
        cost = self.floor.astype(np.int8)
        for other in (self.hero, *self.monsters):
            cost[other.at] = 8
        finder = tcod.path.Pathfinder(tcod.path.SimpleGraph(cost=cost, cardinal=1, diagonal=0))
        for target in targets:
            finder.add_root(target)
        return tuple(finder.path_from(creature.at)[:2][-1].tolist())

    def look(self, monster):
        if self.view_of(monster)[self.hero.at]:
            monster.clue = self.hero.at
        elif monster.clue == monster.at:
            monster.clue = None

    def hero_acts(self, dx, dy):
        spot = (self.hero.at[0] + dx, self.hero.at[1] + dy)
        if (victim := self.occupant(spot)) in self.monsters:
            victim.hp -= 2
            if victim.hp <= 0:
                self.monsters.remove(victim)
        else:
            self.move(self.hero, spot)

    def wander(self, monster):
        dx, dy = self.random.choice(list(KEYS.values())[:4])
        return self.move(monster, (monster.at[0] + dx, monster.at[1] + dy))

    def follow(self, monster):
        self.move(monster, self.first_step(monster, [monster.clue]))
        return True  # waiting behind a friend is no reason to give up

    def bite(self, monster):
        self.hero.hp -= 1
        return True

    def fetch(self, monster):
        moved = monster.at in self.potions or self.move(monster, self.first_step(monster, self.potions))
        if monster.at in self.potions:
            self.potions.remove(monster.at)
            monster.has_potion = True
        return moved

    def drink(self, monster):
        monster.hp, monster.has_potion = 6, False
        return True


# All that the game has to do with Retinue is from here...
adjacent, has_clue, hero_dead = Fact("adjacent", False), Fact("has_clue", False), Fact("hero_dead", False)
hurt, has_potion, potion_left = Fact("hurt", False), Fact("has_potion", False), Fact("potion_left", True)
follow = Action("follow", requires=[has_clue], effects=[adjacent.set(True)], repeat=True)
bite = Action("bite", requires=[adjacent], effects=[hero_dead.set(True)], repeat=True)
fetch = Action("fetch", requires=[potion_left], effects=[has_potion.set(True)], repeat=True)
drink = Action("drink", requires=[has_potion], effects=[hurt.set(False), has_potion.set(False)])
planner = Goap([follow, bite, fetch, drink])
MIND = Machine(
    Mode("heal", when=[hurt], goal=[~hurt], planner=planner),
    Mode("hunt", when=[has_clue], goal=[hero_dead], planner=planner),
    Mode("wander", safe=True, do=[Action("wander")], loop=True),
)


def monster_acts(ai, dungeon, monster):
    npc, (x, y), (hero_x, hero_y) = ai.npcs[monster.name], monster.at, dungeon.hero.at
    dungeon.look(monster)
    npc.observe(adjacent=abs(x - hero_x) + abs(y - hero_y) == 1, has_clue=monster.clue is not None)
    npc.observe(hurt=monster.hp <= 2, has_potion=monster.has_potion, potion_left=bool(dungeon.potions))
    for command in ai.tick(only=npc):  # each is reported at once, so none is ever cancelled
        worked = getattr(dungeon, command.name)(monster)
        ai.report(command, Outcome.SUCCEEDED if worked else Outcome.FAILED)


class Game:
    def __init__(self, seed):
        self.dungeon, self.ai = Dungeon(seed), open_runtime(turn_based=True, workers="inline").open()
        for monster in self.dungeon.monsters:
            self.ai.spawn(monster.name, MIND)
        # ...to here, with `remove` and `close` below.
        self.time, self.queue = 0, [(m.delay, place, m) for place, m in enumerate(self.dungeon.monsters)]
        heapq.heapify(self.queue)

    @property
    def is_over(self):
        return self.dungeon.hero.hp <= 0 or not self.dungeon.monsters

    def turn(self, dx, dy):
        """The hero acts, and then every monster whose time comes before his next turn."""
        self.dungeon.hero_acts(dx, dy)
        self.time += self.dungeon.hero.delay
        while self.queue and self.queue[0][0] <= self.time:
            time, place, monster = heapq.heappop(self.queue)
            if monster.hp <= 0:
                self.ai.remove(monster.name)
            else:
                monster_acts(self.ai, self.dungeon, monster)
                heapq.heappush(self.queue, (time + monster.delay, place, monster))

    def close(self):
        self.ai.close()


def bot_move(dungeon):
    x, y = dungeon.first_step(dungeon.hero, [monster.at for monster in dungeon.monsters])
    return x - dungeon.hero.at[0], y - dungeon.hero.at[1]


def player_move(events):
    for event in events:
        if isinstance(event, tcod.event.Quit):
            raise SystemExit
        if isinstance(event, tcod.event.KeyDown) and event.sym.name in KEYS:
            return KEYS[event.sym.name]
    return None


def draw(dungeon):
    console, visible = tcod.console.Console(WIDTH, HEIGHT + 1, order="F"), dungeon.view_of(dungeon.hero)
    dungeon.explored |= visible
    ground = console.rgb["bg"][:, :HEIGHT]
    ground[dungeon.explored], ground[dungeon.explored & dungeon.floor] = (50, 50, 70), (20, 20, 35)
    ground[visible], ground[visible & dungeon.floor] = (130, 110, 70), (60, 50, 30)
    things = [("!", spot, (255, 120, 255)) for spot in dungeon.potions]
    things += [(m.glyph, m.at, (120, 255, 120) if m.hp > 2 else (255, 90, 90)) for m in dungeon.monsters]
    for glyph, spot, colour in [*things, ("@", dungeon.hero.at, (255, 255, 255))]:
        if visible[spot]:
            console.print(*spot, text=glyph, fg=colour)
    console.rgb["bg"][: max(dungeon.hero.hp, 0), HEIGHT] = (180, 30, 30)
    return console


def tileset():
    tiles = tcod.tileset.Tileset(20, 20)
    for glyph, rows in GLYPHS.items():
        pixels = np.array([[255 * (pixel == "#") for pixel in row] for row in rows.split()], np.uint8)
        tiles[ord(glyph)] = pixels.repeat(4, 0).repeat(4, 1)
    return tiles


def main(is_demo):
    game = Game(1 if is_demo else None)
    try:
        with tcod.context.new(columns=WIDTH, rows=HEIGHT + 1, tileset=tileset(), title="Retinue") as window:
            while not game.is_over:
                window.present(draw(game.dungeon), keep_aspect=True)
                pressed = player_move(tcod.event.get() if is_demo else tcod.event.wait())
                if move := bot_move(game.dungeon) if is_demo else pressed:
                    game.turn(*move)
    finally:
        game.close()
    print(f"the hero {'wins' if game.dungeon.hero.hp > 0 else 'dies'} after {game.time // 2} turns")


if __name__ == "__main__":
    main("--demo" in sys.argv)

"""One alien on an open floor, where the test decides what can be seen and reached."""

from contextlib import contextmanager
from dataclasses import replace as replace_rules

from msgspec.structs import replace

from retinue import open_runtime
from retinue.agents.alien import Pack, Player, load_rules

PORT, AMIGA = load_rules(), load_rules("amiga")


class Floor:
    """Three control points in a row, 3,000 apart. The player stands at the first, facing the others."""

    points = ((0, 0), (0, -3000), (0, -6000))
    routes = ((0, 1, 1), (0, 1, 2), (1, 1, 2))

    def __init__(self):
        self.at, self.velocity, self.darkness = (0, 0), (0, 0), 0
        self.visible = self.potentially_visible = True
        self.rooted = False
        self.tick, self.hurt, self.shots = 0, [], []

    def player(self):
        return Player(self.at, 4096, self.velocity, self.darkness)

    def point_at(self, at):
        return min(max(round(-at[1] / 3000), 0), 2)

    def may_see(self, at, other):
        return self.potentially_visible

    def sees(self, at, other):
        return self.visible

    def slide(self, at, move, margin):
        return at if self.rooted else (at[0] + move[0], at[1] + move[1])

    def hurt_player(self, damage, source):
        self.hurt.append((self.tick, damage))

    def spawn_projectile(self, bullet, start, aim):
        self.shots.append((self.tick, bullet.name, aim))


class Hall(Floor):
    """A floor with heights. Only flyers can cross between the first control point and the others."""

    routes = ((0, None, None), (None, 1, 2), (None, 1, 2))
    flying_routes = Floor.routes

    def __init__(self):
        super().__init__()
        self.altitude, self.bounds, self.fragments = 180, (100, 1000), []

    def player(self):
        return super().player()._replace(altitude=self.altitude)

    def cruising_height(self, point):
        return 500

    def floor_and_ceiling(self, at):
        return self.bounds

    def fly(self, at, move, margin):
        return self.slide(at, move, margin)

    def launch(self, bullet, start, aim):
        self.shots.append((self.tick, bullet.name, start, aim))

    def scatter(self, bullet, start):
        self.fragments.append((bullet.name, start))


class Trial:
    def __init__(self, ai, rules, floor, kind, at, changes):
        self.ai, self.floor = ai, floor
        rules = replace_rules(rules, aliens=rules.aliens | {kind: replace(rules.aliens[kind], **changes)})
        self.pack = Pack(rules, floor, airspace=floor if isinstance(floor, Hall) else None)
        self.name = self.pack.add(kind, at, team=1)
        self.body = self.pack.state.bodies[self.name]
        self.stare = 0
        """The angle at which a prowler is held, so that its route does not turn it away."""
        self.orders = []

    @property
    def npc(self):
        return self.ai.npcs[self.name]

    @property
    def mode(self):
        return next(part for part in self.npc.mode.split("/") if part not in ("alive", "active"))

    def run(self, ticks=1):
        for _ in range(ticks):
            self.floor.tick += 1
            if self.stare is not None and self.body.doing in (None, "prowl"):
                self.body.angle = self.stare
            self.pack.sense(self.ai)
            for command in self.ai.tick():
                self.orders.append(command)
                self.pack.obey(command)
            for ending in self.pack.update():
                self.ai.report(*ending)

    def until(self, mode, limit=400):
        """How many updates it takes to get there."""
        for updates in range(1, limit + 1):
            self.run()
            if self.mode == mode:
                return updates
        return None

    def hit(self, damage=1):
        self.pack.hit(self.name, damage)
        self.run()


@contextmanager
def trial(kind, at=(0, -500), seed=0, rooted=True, rules=PORT, world=Floor, **changes):
    """The alien is awake and prowling, and has yet to have its first update."""
    with open_runtime(workers="inline", lockstep=True, strict=True, seed=seed) as ai:
        made = Trial(ai, rules, world(), kind, at, changes)
        made.floor.rooted = rooted
        made.run()
        yield made

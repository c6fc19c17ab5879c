"""`Pack`: the aliens' side of a game loop. It senses for them, and carries out their commands in a `World`."""

from msgspec import Struct

from retinue import Command, Machine, Outcome, Runtime, SyncRuntime, UsageError
from retinue.agents.alien import brain
from retinue.agents.alien.bodies import Body, Mover, centre_of
from retinue.agents.alien.formulas import Point, flank, hitscan_hits, in_front, lead, squared_distance, stride
from retinue.agents.alien.rules import AlienKind, Bullet, Rules
from retinue.agents.alien.world import Airspace, FlatAirspace, Player, World

_LASTING = ("prowl", "charge", "approach", "aim", "face")
_REMEMBERING = ("charge", "approach", "aim")
_AIM_ABOVE_CENTRE = 20


class PackState(Struct):
    """Plain data. Store it with your world."""

    bodies: dict[str, Body] = {}
    alerts: dict[int, tuple[int, str]] = {}
    """By team: the control point at which the player was seen, and by whom."""
    born: int = 0
    tick: int = 0
    noise: bool = False


class Pack:
    """In each tick: `sense`, the runtime's `tick`, `obey` for each command, then `update`."""

    def __init__(
        self, rules: Rules, world: World, state: PackState | None = None, *, airspace: Airspace | None = None
    ) -> None:
        self.rules, self.world = rules, world
        self._airspace = FlatAirspace(world) if airspace is None else airspace
        self.state = state or PackState()
        self._machines = {name: brain.build_alien(kind, rules) for name, kind in rules.aliens.items()}
        self._endings: list[tuple[str, Outcome, str]] = []
        self._sensed: dict[str, tuple[bool, bool, bool, int]] = {}
        self._shared_alerts: dict[int, int | None] = {}
        self._has_shared_routes = False

    def add(self, kind: str, at: Point, angle: int = 0, team: int = -1) -> str:
        """Place an alien, and return its id. It is spawned by the next `sense`."""
        if kind not in self.rules.aliens:
            raise UsageError(f"there is no alien {kind!r}; the rules have {', '.join(self.rules.aliens)}")
        self.state.born += 1
        name, floor = f"{kind} {self.state.born}", self._airspace.floor_and_ceiling(at)[0]
        self.state.bodies[name] = Body(kind, self.state.born, at, angle, team, anchor=at, altitude=floor)
        return name

    def machine_for(self, npc: str) -> Machine:
        """The machine of the alien with this id."""
        return self._machines[npc.rpartition(" ")[0]]

    def hit(self, alien: str, damage: int) -> None:
        """Damage an alien. It hears of it in the next `sense`."""
        self.state.bodies[alien].hits += damage

    def make_noise(self) -> None:
        """Draw the prowling aliens towards the player, in the next `sense`."""
        self.state.noise = True

    def sense(self, ai: Runtime | SyncRuntime) -> None:
        """Spawn new aliens, remove those that are gone, and tell the rest what they perceive."""
        state, world, player = self.state, self.world, self.world.player()
        there = world.point_at(player.at)
        self._share_routes(ai)
        ai.share({brain.darkness: player.darkness, brain.player_point: there})
        for gone in [name for name in self._sensed if name not in state.bodies]:
            del self._sensed[gone]
            ai.remove(gone)
        npcs, flying_routes = ai.npcs, self._airspace.flying_routes
        for name, body in state.bodies.items():
            kind = self._kind(body)
            if name not in npcs:
                ai.spawn(name, self._machines[body.kind], squad=str(max(body.team, -1)), hp=kind.hp)
            here = world.point_at(body.at)
            body.awake = body.awake or body.hits > 0 or body.team in state.alerts or world.may_see(body.at, player.at)
            hop = here if here == there else (flying_routes if kind.flies else world.routes)[here][there]
            sensed = (body.awake, body.awake and self._spots(body, player), kind.flies or hop == there, here)
            if self._sensed.get(name) != sensed:
                self._sensed[name] = sensed
                npcs[name].observe(awake=sensed[0], spots=sensed[1], reachable=sensed[2], point=here)
            if body.hits:
                npcs[name].send("hit", body.hits)
                body.hits = 0
            if state.noise and body.doing == "prowl" and body.target != (lure := here if hop is None else hop):
                npcs[name].send("noise", lure)
        state.noise = False
        self._share_alerts(ai)

    def obey(self, command: Command) -> None:
        """Start or cancel one alien's action."""
        body = self.state.bodies.get(command.npc)
        if command.cancel or body is None:
            if body is not None and body.command == command.id:
                body.command = body.doing = None
            self._endings.append((command.id, Outcome.CANCELLED, ""))
        elif command.name in _LASTING:
            body.command, body.doing, body.began = command.id, command.name, self.state.tick
            body.hop, body.has_closed_in = None, False
            body.target = command.args[0] if command.args else body.target
        else:
            self._endings.append((command.id, Outcome.SUCCEEDED, self._act(command, body)))

    def update(self) -> list[tuple[str, Outcome, str]]:
        """Move the aliens. Returns the commands that have ended, each as arguments for `report`."""
        state, player = self.state, self.world.player()
        state.tick += 1
        mover = Mover(self.world, self._airspace, self.rules.aliens, state.bodies.values())
        for name, body in state.bodies.items():
            if body.doing == "prowl":
                self._prowl(name, body, mover)
            elif body.doing is not None:
                self._engage(name, body, mover, player)
        endings, self._endings = self._endings, []
        return endings

    def _prowl(self, name: str, body: Body, mover: Mover) -> None:
        if body.team in self.state.alerts and self.state.alerts[body.team][1] == name:
            del self.state.alerts[body.team]
        ending = mover.prowl(body, self._walking_stride(body, self._kind(body).prowl_speed))
        if ending is not None and body.command is not None:
            self._endings.append((body.command, Outcome.SUCCEEDED, ending))
            body.command = body.doing = None

    def _engage(self, name: str, body: Body, mover: Mover, player: Player) -> None:
        kind, attack = self._kind(body), self.rules.attack
        if body.doing in ("charge", "approach"):
            charging = body.doing == "charge"
            to_side = (kind.response if charging else kind.followup).endswith("side")
            goal = flank(body.at, player.at, player.angle) if to_side else player.at
            length = kind.response_speed if charging else self._walking_stride(body, kind.followup_speed)
            stop = attack.charge_stop if charging else attack.approach_stop
            body.has_closed_in = mover.close_in(body, goal, length, stop)
            mover.climb(body, player.altitude)
        body.face(player.at)
        if body.doing in _REMEMBERING:
            self._remember(name, body, player)

    def _walking_stride(self, body: Body, speed: int) -> int:
        """Walking moves on action frames alone."""
        period = self.rules.attack.ticks_per_frame * self._kind(body).frames_per_stride
        return 0 if (self.state.tick - body.began) % period else 4 * speed

    def _act(self, command: Command, body: Body) -> str:
        kind, player, attack = self._kind(body), self.world.player(), self.rules.attack
        bullet = self.rules.bullets.get(kind.bullet or "")
        match command.name:
            case "bite":
                reach = attack.melee_range
                if not (body.has_closed_in if reach is None else squared_distance(body.at, player.at) < reach * reach):
                    return "missed"
                self.world.hurt_player(attack.melee_damage, body.at)
            case "hitscan":
                if not (bullet and hitscan_hits(command.args[0], squared_distance(body.at, player.at))):
                    return "missed"
                self.world.hurt_player(bullet.damage, body.at)
            case "fire" if bullet:
                self._fire(body, kind, bullet, player)
            case "remember":
                self._remember(command.npc, body, player)
            case "die":
                self._die(body, kind)
            case "vanish":
                del self.state.bodies[command.npc]
        return ""

    def _fire(self, body: Body, kind: AlienKind, bullet: Bullet, player: Player) -> None:
        muzzle = body.at
        if kind.muzzle_right:
            x, z = stride(body.at, player.at, kind.muzzle_right)
            muzzle = self._airspace.fly(body.at, (z, -x), kind.radius)  # a move, so that it cannot end inside a wall
        aim = lead(body.at, player.at, player.velocity, bullet.speed)
        height = centre_of(body, kind)[2] + kind.muzzle_up
        self._airspace.launch(bullet, (*muzzle, height), (*aim, player.altitude + _AIM_ABOVE_CENTRE))

    def _die(self, body: Body, kind: AlienKind) -> None:
        body.alive = False
        if kind.fragments is not None:
            self._airspace.scatter(self.rules.bullets[kind.fragments], centre_of(body, kind))
        for child in kind.splits_into:
            self.add(child, body.at, body.angle)

    def _remember(self, name: str, body: Body, player: Player) -> None:
        if body.team >= 0:
            self.state.alerts[body.team] = (self.world.point_at(player.at), name)

    def _share_routes(self, ai: Runtime | SyncRuntime) -> None:
        if not self._has_shared_routes:
            self._has_shared_routes = True
            ai.share({brain.routes: ai.register(self.world.routes)})
            if any(kind.flies for kind in self.rules.aliens.values()):
                ai.share({brain.flying_routes: ai.register(self._airspace.flying_routes)})

    def _share_alerts(self, ai: Runtime | SyncRuntime) -> None:
        for team in dict.fromkeys(body.team for body in self.state.bodies.values() if body.team >= 0):
            seen_at = self.state.alerts[team][0] if team in self.state.alerts else None
            if self._shared_alerts.get(team, -1) != seen_at:
                self._shared_alerts[team] = seen_at
                ai.share({brain.alert: seen_at}, squad=str(team))

    def _spots(self, body: Body, player: Player) -> bool:
        cap = self.rules.sight_cap
        return (
            body.alive
            and in_front(player.at[0] - body.at[0], player.at[1] - body.at[1], body.angle)
            and (cap is None or squared_distance(body.at, player.at) <= cap * cap)
            and self.world.sees(body.at, player.at)
        )

    def _kind(self, body: Body) -> AlienKind:
        return self.rules.aliens[body.kind]

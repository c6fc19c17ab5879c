"""What comes of an alien's bite, hitscan or projectile."""

from retinue.agents.alien.bodies import Body
from retinue.agents.alien.formulas import hitscan_hits, lead, squared_distance, stride
from retinue.agents.alien.rules import AlienKind, Attack, Bullet
from retinue.agents.alien.world import Airspace, World

_AIM_ABOVE_CENTRE = 20


def bite(world: World, body: Body, attack: Attack) -> bool:
    """Returns whether it landed."""
    reach = attack.melee_range
    lands = body.has_closed_in if reach is None else squared_distance(body.at, world.player().at) < reach * reach
    if lands:
        world.hurt_player(attack.melee_damage, body.at)
    return lands


def hitscan(world: World, body: Body, bullet: Bullet, roll: int) -> bool:
    """Returns whether it landed."""
    if lands := hitscan_hits(roll, squared_distance(body.at, world.player().at)):
        world.hurt_player(bullet.damage, body.at)
    return lands


def fire(world: World, airspace: Airspace, body: Body, kind: AlienKind, bullet: Bullet) -> None:
    player, muzzle = world.player(), body.at
    if kind.muzzle_right:
        x, z = stride(body.at, player.at, kind.muzzle_right)
        muzzle = airspace.fly(body.at, (z, -x), kind.radius)  # as a move, so that it cannot end up inside a wall
    aim = lead(body.at, player.at, player.velocity, bullet.speed)
    height = body.altitude + kind.height // 2 + kind.muzzle_up
    airspace.launch(bullet, (*muzzle, height), (*aim, player.altitude + _AIM_ABOVE_CENTRE))

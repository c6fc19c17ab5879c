"""The scores that nobody has recovered from the original game. These numbers are Retinue's own."""

from retinue.agents.btl.board import Situation
from retinue.agents.btl.units import Unit


class Policy:
    """Subclass it to change any of them. Friends enter no score here: only group 0x5000 is drawn to them."""

    def weight(self, unit: Unit) -> int:
        """The HP-like weight of a unit in group 0x5000."""
        return unit.hp

    def may_attack_in_place(self, situation: Situation) -> bool:
        """Whether the optional group 0x3000 joins."""
        return True

    def hold(self, situation: Situation) -> int:
        """The score of staying put."""
        unit = situation.unit
        if unit.behaviour == 3:
            return 10
        if not self.is_outmatched(situation):
            return 60 + self._ground(situation, unit.tile)
        garrison = 260 if unit.tile in situation.cities else 0
        wounds = 100 - 100 * unit.hp // unit.max_hp
        return 60 + self._ground(situation, unit.tile) + garrison + wounds

    def is_outmatched(self, situation: Situation) -> bool:
        """Whether the enemies who could strike the unit in their next turn are together stronger than it is.

        Of two units that face each other, only one can be, so they never both sit and wait.
        """
        unit = situation.unit
        return sum(other.hp * other.attack for other in situation.threats) > unit.hp * unit.attack

    def move(self, situation: Situation, tile: int) -> int:
        """The score of moving to `tile` with no attack."""
        if not situation.is_hostile_city(tile):
            return 40 + self._ground(situation, tile)
        # An empty city beats any attack only with no enemy at hand: else two units trade cities, and never fight.
        return (340 if situation.threats else 740) + self._ground(situation, tile)

    def attack(self, situation: Situation, tile: int, target: Unit) -> int:
        """From `tile`, which is the unit's own in group 0x3000."""
        unit, cities = situation.unit, situation.cities
        finishing = 150 if target.hp <= unit.attack else 100 - 100 * target.hp // target.max_hp
        prize = (700 if situation.is_hostile_city(tile) else 0) + (60 if target.tile in cities else 0)
        stance = (30 if situation.distance(tile, target.tile) > 1 else 0) + (10 if tile == unit.tile else 0)
        deserted = 200 if tile != unit.tile and unit.tile in cities and self.is_outmatched(situation) else 0
        return 400 + finishing + prize + stance + self._ground(situation, tile) - deserted

    def approach(self, situation: Situation, tile: int, target: Unit) -> int:
        """The score of a tile on the way to a target that is within the unit's radius, but not yet in reach."""
        return 320

    def anchor_handicap(self, situation: Situation, city: int) -> int:
        """Added to the cost of the route to a hostile city; the lowest total is the best anchor."""
        return -situation.map.terrain[city].value

    def berth_handicap(self, situation: Situation, berth: int, city: int) -> int:
        """Added as well for a unit that may not land, and can get no nearer to the city than `berth`."""
        return 10 * max(situation.distance(berth, city) - situation.unit.range, 0)

    def strategic(self, situation: Situation, tile: int, remaining: int) -> int:
        """The score S of landing on `tile` with that cost, handicap included, still to go. It must be 2 or more."""
        return min(max(320 - 2 * remaining, 240), 320)

    def script(self, situation: Situation, tile: int) -> int:
        """The score of a tile on the way to the unit's scripted target."""
        return 1000

    def second_script(self, situation: Situation) -> int:
        """The score of a move towards the unit's second scripted target."""
        return 300

    def _ground(self, situation: Situation, tile: int) -> int:
        terrain = situation.map.terrain[tile]
        return terrain.cover // 2 - 6 * terrain.hazard - (15 if terrain.sea else 0)

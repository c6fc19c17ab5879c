"""Three game domains at unit costs. An action is "name: preconditions -> added facts, and -deleted ones"."""

SOLDIER = """
find_gun: -> has_gun
find_ammo: -> has_ammo
load: has_gun has_ammo -> loaded -has_ammo
scout: -> enemy_seen
approach: enemy_seen -> in_range -in_cover
aim: loaded in_range -> aimed
shoot: aimed loaded in_range -> enemy_down -loaded -aimed
take_cover: -> in_cover -in_range -aimed
find_medkit: -> has_medkit
heal: has_medkit in_cover -> healthy -has_medkit
"""

CRAFTING = """
gather_wood: -> wood
gather_stone: -> stone
gather_fibre: -> fibre
gather_clay: shovel -> clay
gather_sand: shovel -> sand
make_planks: wood -> planks -wood
make_sticks: planks -> sticks -planks
make_rope: fibre -> rope -fibre
make_bench: planks -> bench -planks
make_shovel: bench sticks stone -> shovel -sticks -stone
make_pick: bench sticks stone rope -> pick -sticks -stone -rope
mine_ore: pick -> ore
mine_coal: pick -> coal
make_bricks: clay -> bricks -clay
make_furnace: bricks stone -> furnace -bricks -stone
smelt_iron: furnace ore coal -> iron -ore -coal
make_anvil: iron -> anvil -iron
forge_blade: anvil iron -> blade -iron
make_hilt: sticks rope -> hilt -sticks -rope
make_sword: blade hilt bench -> sword -blade -hilt
make_glass: furnace sand -> glass -sand
make_bottle: glass -> bottle -glass
fetch_water: bottle -> water
make_cloth: fibre bench -> cloth -fibre
make_bed: cloth planks -> bed -cloth -planks
make_torch: sticks coal -> torch -sticks -coal
make_door: planks bench -> door -planks
make_bow: sticks rope -> bow -sticks -rope
make_arrows: sticks stone -> arrows -sticks -stone
make_shield: planks iron -> shield -planks -iron
"""

# Ten pastimes of five actions each. All can be done at any time, and none helps the soldier.
DISTRACTORS = "".join(
    f"pastime_{hobby}_{stage}: {f'did_{hobby}_{stage - 1}' if stage else ''} -> did_{hobby}_{stage}\n"
    for hobby in range(10)
    for stage in range(5)
)

PROBLEMS = {
    "soldier": (SOLDIER, ["enemy_down", "healthy", "in_cover"]),
    "crafting": (CRAFTING, ["sword"]),
    "distractors": (SOLDIER + DISTRACTORS, ["enemy_down", "healthy", "in_cover"]),
}


def actions_in(domain):
    for line in filter(None, domain.splitlines()):
        name, rest = line.split(":")
        needs, effects = (side.split() for side in rest.split("->"))
        yield name, needs, [e for e in effects if e[0] != "-"], [e[1:] for e in effects if e[0] == "-"]

"""Problems for three competition domains, too large to solve optimally."""

import random
from itertools import combinations, pairwise


def problem(domain, objects, start, goal):
    atoms = (" ".join(f"({' '.join(atom)})" for atom in part) for part in (start, goal))
    return "(define (problem p) (:domain {}) (:objects {}) (:init {}) (:goal (and {})))".format(
        domain, " ".join(objects), *atoms
    )


def gripper(size):
    balls = [f"ball{n}" for n in range(size)]
    start = [("room", "a"), ("room", "b"), ("at-robby", "a")]
    start += [(fact, hand) for fact in ("gripper", "free") for hand in ("left", "right")]
    start += [atom for ball in balls for atom in (("ball", ball), ("at", ball, "a"))]
    return problem("gripper-strips", ["a", "b", "left", "right", *balls], start, [("at", ball, "b") for ball in balls])


def blocks(size):
    chance, names = random.Random(size), [f"b{n}" for n in range(size)]
    start, shuffled = [("handempty",)], chance.sample(names, size)
    for tower in (shuffled[first::3] for first in range(3)):
        start += [("clear", tower[0]), ("ontable", tower[-1]), *(("on", *pair) for pair in pairwise(tower))]
    return problem("blocks", names, start, [("on", *pair) for pair in pairwise(names)])


def miconic(size):
    chance, people, floors = random.Random(size), [f"p{n}" for n in range(size)], [f"f{n}" for n in range(2 * size)]
    start = [("lift-at", "f0"), *(("floor", floor) for floor in floors)]
    start += [("above", *pair) for pair in combinations(floors, 2)]
    for one in people:
        origin, destination = chance.sample(floors, 2)
        start += [("passenger", one), ("origin", one, origin), ("destin", one, destination)]
    return problem("miconic", people + floors, start, [("served", one) for one in people])


LARGE = [(gripper, 20), (gripper, 40), (blocks, 12), (blocks, 16), (miconic, 15), (miconic, 25)]

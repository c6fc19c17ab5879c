"""A user's file, for mypy. Each `type: ignore` marks a mistake that it must find."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, assert_type

from retinue import Action, After, Check, Condition, Context, Effect, Fact, Facts, Machine, Mode, On, Param, predict
from retinue.planners import Goap, NoPlan, OutOfBudget, Plan, Query, Result


class Stance(Enum):
    STAND = "stand"
    CROUCH = "crouch"


hp, speed, seen, at = Fact("hp", 100), Fact("speed", 1.0, grain=0.5), Fact("seen", False), Fact("at", "home")
stock, route, position = Fact("stock", {"wood": 0}), Fact("route", ["gate"]), Fact("position", (0.0, 0.0))
stance, target = Fact("stance", Stance.STAND), Fact("target")
place = Param("place", among=route)

# The default decides the type, in the form in which it is stored.
assert_type(hp, Fact[int])
assert_type(speed, Fact[float])
assert_type(seen, Fact[bool])
assert_type(Fact("pose", "stand", choices=["stand", "crouch"]), Fact[str])
assert_type(stock, Fact[Mapping[Any, int]])
assert_type(stock["wood"], Fact[int])
assert_type(Fact("owners", {})[place], Fact[Any])
assert_type(route, Fact[tuple[str, ...]])
assert_type(position, Fact[tuple[float, float]])
assert_type(Fact("trees", ()), Fact[tuple[Any, ...]])
assert_type(Fact("paths", [[1, 2]]), Fact[tuple[Any, ...]])
assert_type(stance, Fact[Stance])
assert_type(Fact("order", holds=Stance), Fact[Stance | None])
assert_type(Fact("stance", Stance.STAND, choices=Stance), Fact[Any])
assert_type(target, Fact[Any])
assert_type(Fact("target", None), Fact[Any])
assert_type(Fact("loose", 0, typed=False), Fact[Any])
assert_type(Fact("door", "open", choices=["open", None]), Fact[Any])

# An annotation says what a default cannot.
level: Fact[Any] = Fact("level", "")
enemy: Fact[str | None] = Fact("enemy", None)
prices: Fact[Mapping[str, int | None]] = Fact("prices", {"axe": 3})

effects = [hp.set(0.5), speed.set(2), hp.set(speed), hp.set(target), hp.add(-0.5), stock[place].add(hp)]
effects += [at.set(place), at.set(Stance.CROUCH), stance.set(Stance.CROUCH), enemy.set(None), enemy.set(at)]
effects += [route.set(["mill"]), position.set((place, 1)), stock.set({"iron": 1}), prices["axe"].set(None)]
conditions = [hp < 0.5, speed >= hp, hp <= place, at > "a", prices["axe"] > 2, ~seen, (hp < 30) | seen]
assert_type(conditions, list[Condition])

hp.set("ten")  # type: ignore[call-overload]
hp.set(at)  # type: ignore[arg-type]
hp.add("ten")  # type: ignore[arg-type]
at.add(1)  # type: ignore[misc]
route.set("mill")  # type: ignore[call-overload]
stock["wood"].set("ten")  # type: ignore[call-overload]
enemy.set(3)  # type: ignore[arg-type]
unordered = hp < "x"  # type: ignore[operator]
hp["wood"]  # type: ignore[misc]
After(at, "rest")  # type: ignore[arg-type]
Mode("rest", score=at)  # type: ignore[arg-type]


def heal(ctx: Context) -> Effect:
    assert_type(ctx.facts[stock["wood"]], int)
    assert_type(ctx.facts["hp"], Any)
    ctx.facts.untracked  # type: ignore[attr-defined]  # noqa: B018
    return hp.set(assert_type(ctx.facts[hp], int) + ctx.event.data)


def toll(facts: Facts, place: str) -> float:
    return facts[speed] * len(place)


def forgetful(place: str) -> float:
    return len(place)


walk = Action("walk", params=[place], effects=[at.set(place)], cost=toll)
Action("run", params=[place], cost=lambda facts, place: facts[speed], requires=[Check("open", toll, (place,))])
Action("crawl", params=[place], cost=forgetful)  # type: ignore[arg-type]
hurt = Check("hurt", lambda facts: facts[hp] < 30)
Check("confused", lambda facts: facts[hp] < "x")  # type: ignore[operator]


class Walker:
    def plan(self, query: Query) -> Result:
        assert_type(query.facts[route], tuple[str, ...])
        after = assert_type(predict(walk.rules(("gate",)).effects, query.facts), Facts)
        return Plan([walk("gate")]) if query.reached(after) and not hurt.holds(after) else NoPlan()


Walker().plan(Query(Facts({"route": ()})))
Machine(
    Mode("travel", score=lambda facts: assert_type(facts[speed], float), goal=[at == "gate"], planner=Walker()),
    Mode("rest", score=hp, when=[seen, hurt], on=[On("potion", do=heal), After(hp, "travel")]),
    facts=[stock, route, target],
)

if result := Goap([walk]).solve({}, [at == "gate"]):
    assert_type(result.steps[0].name, str)
else:
    assert_type(result, NoPlan | OutOfBudget)

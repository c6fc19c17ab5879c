"""An alien's state machine.

A rule that the original applies on each update is a transition that may fire from one tick after the mode was
entered. Nothing runs on every tick: an alien decides only when a timer ends or what it senses changes.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from retinue import DONE, After, Context, Effect, Event, Every, Fact, Machine, Mode, On, Output, Step, When
from retinue.agents.alien.formulas import DARKNESS_ROLLS, ROLLS, is_dead, sees_through
from retinue.agents.alien.rules import AlienKind, Attack, Rules

awake, spots = Fact("awake", False), Fact("spots", False)
reachable = Fact("reachable", False)
"""To a flyer, the player is always reachable."""
point = Fact("point", 0)
darkness, player_point = Fact("darkness", 0, shared="world"), Fact("player_point", 0, shared="world")
routes, flying_routes = Fact("routes", None, shared="world"), Fact("flying_routes", None, shared="world")
alert = Fact("alert", None, shared="squad")
"""Where a team-mate last saw the player."""

hp, damage, pending = Fact("hp", 0, owned=True), Fact("damage", 0, owned=True), Fact("pending", 0, owned=True)
target = Fact("target", None, owned=True)
patience = Fact("patience", 0, owned=True)
"""How many more ticks of spotting the player it takes to react."""
response_began, followup_ends = Fact("response_began", 0, owned=True), Fact("followup_ends", 0, owned=True)
steady_until = Fact("steady_until", 0, owned=True)
"""The first tick in which a hit can stagger it again."""

_ROUTE_TRIES = 8
_MOST_PENDING = 255


def build_alien(kind: AlienKind, rules: Rules) -> Machine:
    """Spawn it with `hp=kind.hp`."""
    frame, take_hit = rules.attack.ticks_per_frame, partial(_take_hit, rules.attack)
    fighting_fit = Mode(
        "active",
        children=[_prowl(kind, rules), _response(kind, rules), _followup(kind)],
        on=[On("hit", do=take_hit), On("provoked", "response"), On("staggered", "take-damage"), On("lost", "prowl")],
    )
    take_damage = Mode(
        "take-damage",
        on_enter=lambda _: Step("face"),
        on=[After(kind.hurt_frames * frame, "prowl"), On("hit", do=_put_off_hit)],
    )
    asleep = Mode(
        "asleep", on=[When([awake], "active", do=lambda _: _be_patient(kind.reaction)), On("hit", do=_put_off_hit)]
    )
    vanish = After(kind.death_frames * frame, do=lambda _: Step("vanish"))
    remembered = [hp, damage, response_began, followup_ends, steady_until]
    return Machine(
        Mode("alive", children=[asleep, fighting_fit, take_damage], on=[On("killed", "die")]),
        Mode("die", on_enter=lambda _: Step("die"), on=[] if kind.leaves_corpse else [vanish]),
        facts=[*remembered, point, darkness, player_point, _routes_of(kind), reachable],
    )


def _prowl(kind: AlienKind, rules: Rules) -> Mode:
    draw_target, take_hit = partial(_draw_target, kind), partial(_take_hit, rules.attack)

    def react(context: Context) -> Iterator[Output]:
        yield patience.set(max(kind.reaction, 1))
        if not _passes_darkness_check(context):
            return
        if kind.response == "gun" or context.facts[reachable]:
            yield Event("provoked")
        else:
            yield from (Step("remember"), Event("recall"))

    eyes = [
        Mode("reacting", when=[spots], on=[After(patience, "reacting", do=react)]),
        Mode("unaware", on_enter=lambda _: _be_patient(kind.reaction)),
    ]
    alerted = alert != None  # noqa: E711
    roam = Mode(
        "roam",
        on_enter=lambda context: draw_target(context) if context.facts[target] is None else None,
        do=lambda context: Step("prowl", (context.facts[target],)),
        on=[
            On(DONE, "rally", when=[alerted]),
            On(DONE, "roam", do=draw_target),
            On("noise", "roam", when=[~alerted], do=lambda context: target.set(context.event and context.event.data)),
            When([alerted, alert != target], "roam", do=lambda _: target.set(alert)),
        ],
    )
    rally = Mode("rally", on=[When([alert != target], "roam", do=lambda _: target.set(alert))])
    legs = Mode("legs", children=[roam, rally], on=[On("recall", "roam", do=partial(_remember, kind))])
    return Mode(
        "prowl",
        children=[
            Mode("starting", on=[After(1, do=take_hit, when=[pending > 0]), After(1, "searching")]),
            Mode("searching", parallel=True, children=[legs, Mode("eyes", children=eyes)]),
        ],
    )


def _response(kind: AlienKind, rules: Rules) -> Mode:
    shared, is_gun = rules.attack, kind.response == "gun"
    cycle = (kind.attack_frames or shared.frames) * shared.ticks_per_frame
    firing_ticks = [frame * shared.ticks_per_frame for frame in kind.firing_frames or [shared.firing_frame]]
    is_hitscan = kind.bullet is not None and rules.bullets[kind.bullet].hitscan
    attacks_blind = not shared.needs_sight and not is_hitscan

    def begin(context: Context) -> Iterator[Output]:
        yield from (Step("aim") if is_gun else Step("charge"), _be_patient(0))
        if attacks_blind:
            yield response_began.set(context.tick)

    def attack(context: Context) -> Step:
        if is_hitscan:
            return Step("hitscan", (context.random.randrange(ROLLS),))
        return Step("fire" if is_gun else "bite")

    def give_up(context: Context) -> Iterator[Output]:
        if attacks_blind and ((context.tick - context.facts[response_began]) % cycle or cycle) in firing_ticks:
            yield attack(context)
        if is_gun:
            yield _be_patient(kind.followup_timeout)

    lose_player = After(1, "prowl", when=[~spots if is_gun else ~spots | ~reachable], do=give_up)
    carry_on = On("provoked", do=lambda _: None)  # it takes the event before its parent can start the response again
    return Mode(
        "response",
        on_enter=begin,
        on_exit=partial(_remember, kind),
        on=[lose_player] if shared.restarts_on_hit else [lose_player, carry_on],
        children=_attack_cycle(cycle, firing_ticks, attack, then="followup" if is_gun else "wind-up"),
    )


def _attack_cycle(length: int, firing_ticks: list[int], attack: Callable[[Context], Step], then: str) -> list[Mode]:
    """The wind-up lasts until the last attack. The recovery is the rest of the cycle, if there is any."""
    *earlier, last = firing_ticks
    timers = [After(tick, do=attack) for tick in earlier]
    if last == length:
        return [Mode("wind-up", on=[*timers, After(last, then, do=attack)])]
    return [
        Mode("wind-up", on=[*timers, After(last, "recovery", do=attack)]),
        Mode("recovery", on=[After(length - last, then)]),
    ]


def _followup(kind: AlienKind) -> Mode:
    timeout = max(kind.followup_timeout, 1)

    def provoke_if_lit(context: Context) -> Event | None:
        return Event("provoked") if context.facts[spots] and _passes_darkness_check(context) else None

    if kind.followup == "pause":
        return Mode("followup", on=[After(timeout, do=lambda context: provoke_if_lit(context) or Event("lost"))])

    def keep_timer(context: Context) -> Effect:
        return _be_patient(context.facts[followup_ends] - context.tick + 1)

    return Mode(
        "followup",
        on_enter=lambda context: [Step("approach"), followup_ends.set(context.tick + kind.followup_timeout)],
        on_exit=partial(_remember, kind),
        on=[After(1, "prowl", when=[~spots | ~reachable], do=keep_timer)],
        children=[
            Mode("closing", on=[After(timeout, "peering")]),
            Mode("peering", on_enter=provoke_if_lit, on=[Every(1, provoke_if_lit, when=[darkness < DARKNESS_ROLLS])]),
        ],
    )


def _be_patient(updates: int) -> Effect:
    """The update in which the player is first spotted counts as one."""
    return patience.set(max(updates - 1, 0))


def _passes_darkness_check(context: Context) -> bool:
    return sees_through(context.facts[darkness], context.random.randrange(DARKNESS_ROLLS))


def _routes_of(kind: AlienKind) -> Fact[Any]:
    return flying_routes if kind.flies else routes


def _remember(kind: AlienKind, context: Context) -> Effect:
    """With no route there, it will draw another target."""
    here, there = context.facts[point], context.facts[player_point]
    return target.set(there if here == there or context.facts[_routes_of(kind)][here][there] is not None else None)


def _draw_target(kind: AlienKind, context: Context) -> Effect:
    here = context.facts[point]
    hops = context.facts[_routes_of(kind)][here]
    first = context.random.randrange(len(hops))
    tries = [(first + step) % len(hops) for step in range(_ROUTE_TRIES)]
    return target.set(next((there for there in tries if there != here and hops[there] is not None), here))


def _with_new_hit(context: Context) -> int:
    return int(min(context.facts[pending] + (context.event.data if context.event else 0), _MOST_PENDING))


def _put_off_hit(context: Context) -> Effect:
    return pending.set(_with_new_hit(context))


def _take_hit(attack: Attack, context: Context) -> Iterator[Output]:
    total, cooldown = context.facts[damage] + _with_new_hit(context), attack.stagger_cooldown
    yield from (damage.set(total), pending.set(0), _be_patient(0))
    if is_dead(total, context.facts[hp]):
        yield from (hp.set(0), Event("killed"))
    elif context.random.randrange(4) or (cooldown and context.tick < context.facts[steady_until]):
        yield Event("provoked")
    else:
        if cooldown:
            yield steady_until.set(context.tick + cooldown)
        yield Event("staggered")

"""Drawing lots for a mode's targets and methods, once for each decision. An owned fact keeps the outcome."""

from collections.abc import Iterator

from msgspec.structs import replace

from retinue.deciding.avoiding import avoid, to_avoid
from retinue.deciding.claims import left_for, see_grants
from retinue.deciding.round import Round
from retinue.machines.nodes import Draw, Node
from retinue.model.expr import Column, Const, Expr, Op, Search
from retinue.model.lots import DRAWN, MethodLot, draw, entrants
from retinue.model.reads import Read, facts_among, read
from retinue.model.tables.finding import other_than, plain_search
from retinue.model.tables.offers import Survey
from retinue.model.values import Value
from retinue.model.view import View
from retinue.planners.results import NoPlan, Plan
from retinue.planners.task_tree import tasks_of
from retinue.state.entries.modes import Drew
from retinue.state.mind import Drawn, ModeInstance
from retinue.state.reservations import Claims

_MOST_REDRAWS = 8


def draw_for(round: Round, node: Node, context: ModeInstance) -> None:
    """Before it plans afresh. A plan that is only questioned keeps what was drawn for it."""
    decision = _decision(round, node)
    if node.draws and node.claims and node.solver is None:  # its steps claim at once, so it must know what is left
        see_grants(round)
    for each in node.draws:
        _note(round, each.fact, *_draw_target(round, node, each, decision))
    for fact, lot in node.method_lots.items():
        if context.unfinished is None:  # a task that is begun keeps its method
            _draw_order(round, fact, lot, decision)


def draws_around(round: Round, node: Node, refused: Claims) -> bool:
    """A thing may look free and yet be owed to another NPC. Whether it has drawn one in place of such a thing."""
    is_new = False
    for each in node.draws:
        owed = tuple([claim.thing for claim in refused if claim.ref.fact == each.find.table])
        if round.mind.facts[each.fact] in owed:
            thing, drawn = _draw_target(round, node, each, _decision(round, node), owed)
            if thing is not None:
                _note(round, each.fact, thing, drawn)
                is_new = True
    return is_new


def _decision(round: Round, node: Node) -> str:
    return f"{node.path}/{round.decision_of(node.path)}"


def _draw_target(
    round: Round, node: Node, each: Draw, decision: str, owed: tuple[Value, ...] = ()
) -> tuple[Value, Drawn]:
    shunned = tuple([thing for table, thing in to_avoid(round, node)[1] if table == each.find.table])
    scored = (shunned and _best(round, node, each, owed + shunned)) or _best(round, node, each, owed)
    among = entrants(each.lot, scored, last := _last(round, each.fact, decision))
    thing = draw(among, round.actor.stream(f"{decision}/{each.fact}")) if among else None
    return thing, Drawn(decision, last, tuple(among))


def _last(round: Round, fact: str, decision: str) -> Value:
    before = round.mind.draws.get(fact)
    if before is not None and (before.decision == decision or round.mind.facts[fact] is None):
        return before.last
    return round.mind.facts[fact]


def _note(round: Round, fact: str, value: Value, drawn: Drawn) -> None:
    if drawn != round.mind.draws.get(fact) or value != round.mind.facts[fact]:
        round.emit(Drew(fact, value, drawn))


def _draw_order(round: Round, fact: str, lot: MethodLot, decision: str) -> None:
    """If the first leads to no plan, the next has been drawn among the rest."""
    facts, chance, last = round.facts.apart(), round.actor.stream(f"{decision}/{fact}"), _last(round, fact, decision)
    left = scored = [(weight.evaluate(facts) or 0, name) for name, weight in lot.weights]
    order, used = [], last[0] if last else None
    while among := entrants(lot.lot, left, used):
        order.append(draw(among, chance))
        left = [pair for pair in left if pair[1] != order[-1]]
    order += [name for _, name in left]
    _note(round, fact, tuple(order), Drawn(decision, last, tuple(entrants(lot.lot, scored, used))))


def keep_methods(round: Round, node: Node, plan: Plan) -> None:
    """The method that the plan has used moves to the front, so that it is the one which is not repeated."""
    tasks = tasks_of(plan)
    for fact, lot in node.method_lots.items():
        order = round.mind.facts[fact]
        if used := next((task.method for task in tasks if task.name == lot.task and task.method in order), None):
            _note(round, fact, (used, *[name for name in order if name != used]), round.mind.draws[fact])


def _best(round: Round, node: Node, each: Draw, left_out: tuple[Value, ...]) -> list[tuple[float, Value]]:
    also = other_than(each.find.table, left_out)
    facts, count = left_for(round, node).apart(), each.lot.best + (not each.lot.repeat)
    if each.market is not None and (survey := Survey(each.market, facts, also)).is_sound:
        return [(offer.worth, offer.thing) for offer in survey.best(count)]
    find = each.find.but(where=each.find.where + also, limit=count)
    assert find.score is not None
    scored = [(find.score.about(find.table, Const(thing)).evaluate(facts), thing) for thing in find.evaluate(facts)]
    return [pair for pair in scored if pair[0] > 0]


def draws_again(round: Round, node: Node, context: ModeInstance, failed: NoPlan | Plan) -> bool:
    """What it drew gave no plan, or none in time, so it avoids that. Whether another is worth a try at once."""
    avoided, blamed, is_new = to_avoid(round, node)[1], facts_among(failed.reads or ()), False
    for each in () if isinstance(failed, NoPlan) and failed.mistake else node.draws:
        table, thing = each.find.table, round.mind.facts[each.fact]
        if thing is not None and (table in blamed or each.fact in blamed) and (table, thing) not in avoided:
            avoid(round, node, [(each.fact.removeprefix(DRAWN), (thing,))], ((table, thing),))
            is_new = True
    return is_new and context.stale < _MOST_REDRAWS and node.path in round.mind.active


def undrawn(round: Round, node: Node) -> list[Draw]:
    """Those for which there was nothing to draw."""
    return [each for each in node.draws if round.mind.facts[each.fact] is None]


def none_in_words(each: Draw) -> str:
    return f"none of the {each.find.matches_in_words()} that it could have scores above 0"


def is_for_no_thing(cause: Read) -> bool:
    """A planner's search for a target that was not drawn can never find one."""
    search = cause.ref
    return isinstance(search, Search) and Op("==", (Column(search.fact, "id"), Const(None))) in search.where


def wants_of(round: Round, node: Node) -> list[Read]:
    """What would give it something to draw: a thing of a kind that is worth having, or a need for another kind."""
    facts = round.facts.apart()
    questions = [question for each in undrawn(round, node) for question in _wants(each, facts)]
    return [read(question, None).renewed(facts) for question in questions]


def rivals_of_drawn(round: Round, node: Node) -> list[Read]:
    """Reads that move when there is something new among the best, for a mode whose drawn thing has failed."""
    facts = round.facts.apart()
    for each in node.draws:
        assert each.find.score is not None
        worthy = (*each.find.where, Op(">", (each.find.score, Const(0))))
        each.find.but(where=worthy, limit=each.lot.best + 1).evaluate(facts)
    return [read(ref, None).renewed(facts.apart()) for ref in facts.seen if isinstance(ref, Search)]


def _wants(each: Draw, facts: View) -> Iterator[Search | Expr]:
    if each.market is not None and (survey := Survey(each.market, facts)).is_sound:
        for kind in survey.kinds:
            if survey.worth(kind, 0) > 0:
                yield replace(survey.nearest_of(kind, 1), counts=True, origin=None)
            elif kind.worth.names:
                yield Op(">", (kind.worth.given((0,)), Const(0)))
    elif search := plain_search(facts, each.find.but(score=None), (), facts.rules_of(each.find.table), True, 1):
        yield search

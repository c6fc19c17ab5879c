"""What has changed in the world while an NPC was unloaded, and what has been kept for it."""

import pytest

from retinue import Action, Fact, Machine, Mode, Outcome, Param, Step, Things, open_runtime
from retinue.planners import Goap

trees, camps = Things("trees", at=(0.0, 0.0)), Things("camps", known_by="squad", at=(0.0, 0.0))
here, wood, called = Fact("here", (0.0, 0.0)), Fact("wood", 0), Fact("called", False)
target = Fact("target", None, shared="squad")
tree = Param("tree", among=trees, nearest=here)
TROOPER = Machine(Mode("attack", when=[target], do=[Step("march", (target,))]), Mode("wait", safe=True), facts=[camps])


def opened(**options):
    return open_runtime(workers="inline", strict=True, **options)


def fell(**options):
    return Action("fell", params=[tree], effects=[wood.add(1)], **options)


UNBROKEN = fell(uninterruptible=True, time_limit=50)
WORK = {
    "uninterruptible": {"goal": [wood >= 1], "planner": Goap([UNBROKEN])},
    "never reconsidered": {"goal": [wood >= 1], "planner": Goap([fell()]), "reconsider": False},
    "a search in do=": {"do": [Step("fell", (trees.nearest(here),))], "reconsider": False},
    "uninterruptible in do=": {"do": [UNBROKEN(trees.nearest(here))]},
}


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize("dropped", ["oak", "elm"])
def test_it_never_acts_on_a_thing_that_went_while_it_was_away(work, dropped):
    woodcutter = Machine(Mode("work", **WORK[work]))
    with opened() as ai:
        ai.put_many(trees, {"oak": {"at": (1, 0)}, "elm": {"at": (9, 0)}})
        ai.spawn("ada", woodcutter)
        assert ai.tick()[0].args == ("oak",)
        data = ai.unload("ada")
        ai.drop(trees, dropped)
        ai.tick()
        ai.load(data, woodcutter)
        given = [(str(command), command.resumed) for _ in range(4) for command in ai.tick()]
    assert given == [("ada: fell('elm')", False) if dropped == "oak" else ("ada: fell('oak')", True)]


def test_nor_does_it_go_on_with_a_step_that_was_left_to_finish():
    woodcutter = Machine(Mode("come", when=[called], do=[Action("run")]), Mode("work", **WORK["uninterruptible"]))
    with opened() as ai:
        ai.put(trees, "oak", at=(1, 0))
        ada = ai.spawn("ada", woodcutter)
        ai.tick()
        ada.observe(called=True)
        assert ai.tick() == []
        data = ai.unload("ada")
        ai.drop(trees, "oak")
        ai.load(data, woodcutter)
        assert [str(command) for _ in range(4) for command in ai.tick()] == ["ada: run"]


def test_a_squad_keeps_its_latest_facts_and_its_tables_while_its_members_are_away():
    with opened() as ai:
        for name in ("ada", "bo"):
            ai.spawn(name, TROOPER, squad="red")
        ai.share(target="the bridge", squad="red")
        ai.put(camps, 1, squad="red")
        ai.tick()
        data = ai.unload("ada")
        ai.share(target="the mill", squad="red")
        ai.unload("bo")
        ai.tick(), ai.tick()
        save = ai.save()
    with opened(save=save) as ai:
        ai.tick()
        ada = ai.load(data, TROOPER)
        assert (ada.facts[target], list(ada.facts[camps])) == ("the mill", [1])


def test_they_go_once_the_last_member_has_come_back_and_been_removed():
    with opened() as ai:
        ai.spawn("ada", TROOPER, squad="red")
        ai.share(target="the bridge", squad="red")
        ai.tick()
        ai.load(ai.unload("ada"), TROOPER).remove()
        for _ in range(3):
            for command in ai.tick():
                ai.report(command, Outcome.CANCELLED)
        assert ai.spawn("cy", TROOPER, squad="red").facts[target] is None


@pytest.mark.parametrize(
    ("there", "squad", "known"), [(None, None, "the bridge"), ("the mill", None, "the mill"), (None, "blue", None)]
)
def test_it_brings_its_squads_facts_to_a_runtime_that_has_none(there, squad, known):
    with opened() as ai:
        ai.spawn("ada", TROOPER, squad="red")
        ai.share(target="the bridge", squad="red")
        data = ai.unload("ada")
    with opened() as ai:
        if there:
            ai.share({target: there}, squad="red")
        assert ai.load(data, TROOPER, squad=squad).facts[target] == known

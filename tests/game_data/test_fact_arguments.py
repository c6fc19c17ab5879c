"""Facts, terms and searches as the arguments of a mode's own steps."""

from random import Random

import pytest

from retinue import Action, DefinitionError, Fact, Machine, Mode, Outcome, Param, Step, Things, open_runtime, replay

target, gold, here = Fact("target", "bob"), Fact("gold", 0), Fact("here", (0, 0))
rats = Things("rats", at=(0, 0))
attack = Action("attack")


def told(ai, report=True):
    commands = ai.tick()
    for command in commands:
        if report or command.cancel:
            ai.report(command, Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
    return [str(command).removeprefix("1: ") for command in commands]


def test_facts_terms_and_searches_stand_for_their_values():
    step = attack(target, gold + 1, rats.nearest(here), rats.within(9, of=here), (gold, "x"))
    with open_runtime(workers="inline", strict=True) as ai:
        ai.spawn(1, Machine(Mode("m", do=[step], on_enter=lambda _: Step("shout", (target,)))))
        ai.put_many(rats, {4: {"at": (3, 3)}, 5: {"at": (1, 1)}})
        assert told(ai) == ["shout('bob')", "attack('bob', 1, 5, (5, 4), (0, 'x'))"]


def test_a_new_target_repeats_only_what_was_done_for_the_old_one():
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn(1, Machine(Mode("m", do=[Step("draw"), Step("walk", (target,)), attack(target)])))
        assert told(ai) + told(ai) + told(ai, report=False) == ["draw", "walk('bob')", "attack('bob')"]
        npc.observe(target="cy")
        assert [said for _ in range(5) for said in told(ai)] == ["cancel attack('bob')", "walk('cy')", "attack('cy')"]


@pytest.mark.parametrize("owned", [True, False])
def test_a_later_step_has_the_value_that_an_earlier_one_made(owned):
    gold = Fact("gold", 0, owned=owned)
    earn = Action("earn", effects=[gold.add(5)])
    with open_runtime(workers="inline", strict=True) as ai:
        npc, said = ai.spawn(1, Machine(Mode("m", do=[earn(gold), earn(gold), Step("boast", (gold,))]))), []
        for _ in range(9):
            said += (now := told(ai))
            if now and not owned and "earn" in now[0]:
                npc.observe(gold=npc.facts[gold] + 5)
        assert said == ["earn(0)", "earn(5)", "boast(10)"]


@pytest.mark.parametrize("seed", range(20))
def test_no_command_carries_an_argument_that_has_moved(seed, tmp_path):
    chance, running, given = Random(seed), {}, 0
    earn = Action("earn", effects=[gold.add(1)])
    arguments = {"earn": gold, "walk": here, "aim": rats.nearest(here).at, "attack": target, "pay": gold * 2}
    steps = [earn(gold), *(Step(name, (operand,)) for name, operand in list(arguments.items())[1:])]
    machine = Machine(Mode("m", do=chance.sample(steps, len(steps)), loop=True))
    with open_runtime(tmp_path / "ai.db", workers="inline", strict=True) as ai:
        npc = ai.spawn(1, machine)
        for _ in range(150):
            spot = (chance.randrange(3), 0)
            if chance.random() < 0.25:
                npc.observe(chance.choice([{gold: chance.randrange(3)}, {here: spot}, {target: chance.choice("ab")}]))
            if chance.random() < 0.1:
                ai.put(rats, chance.randrange(2), at=spot)
            for command in ai.tick():
                running[command.id] = command
                if not command.cancel:
                    given += 1
                    kept = [rat.at for rat in ai.rows(rats).values() if command.name == "aim"]  # it need not be nearest
                    assert command.args[0] in (kept or [npc.facts[arguments[command.name]]])
            for command in [command for command in running.values() if chance.random() < 0.6]:
                npc.observe(gold=npc.facts[gold] + (command.name == "earn"))
                ai.report(running.pop(command.id), Outcome.CANCELLED if command.cancel else Outcome.SUCCEEDED)
    assert given > 10
    assert replay(tmp_path / "ai.db", machine).difference is None


def test_a_target_has_its_actions_rules():
    rat = Param("rat", among=rats)
    bite = Action("bite", params=[rat], claims=[rat])
    with open_runtime(workers="inline", strict=True) as ai:
        npc = ai.spawn(1, Machine(Mode("m", do=[bite(rats.nearest(here))])))
        ai.put_many(rats, {4: {"at": (3, 3)}, 5: {"at": (1, 1)}})
        assert told(ai, report=False) == ["bite(5)"]
        ai.drop(rats, 5)
        assert [said for _ in range(4) for said in told(ai, report=False)] == ["cancel bite(5)", "bite(4)"]
        assert npc.claims == ("rats[4]",)


@pytest.mark.parametrize("argument", [rats.at, Fact("stock", {})[Param("key", among=[1])]], ids=["column", "param"])
def test_an_argument_with_no_value_is_refused_at_once(argument):
    with pytest.raises(DefinitionError, match="mode 'm'"):
        Mode("m", do=[attack(argument)])


def test_a_repeated_step_has_the_value_of_the_moment():
    earn = Action("earn", effects=[gold.add(1)], verify=[gold >= 3], repeat=True)
    with open_runtime(workers="inline", strict=True) as ai:
        npc, said = ai.spawn(1, Machine(Mode("m", do=[earn(gold)]))), []
        for _ in range(30):
            said += (now := told(ai))
            npc.observe(gold=npc.facts[gold] + len(now))
        assert said == ["earn(0)", "earn(1)", "earn(2)"]

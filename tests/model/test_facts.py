from enum import Enum

import pytest

from retinue import Action, Check, DefinitionError, Fact, Facts, Param, predict

hp, seen, stock = Fact("hp", 100), Fact("seen", False), Fact("stock", {"wood": 0})
target, need = Fact("target", None), Fact("need", 0)
FACTS = {"hp": 40, "seen": True, "stock": {"wood": 3}, "target": None, "need": 3}


@pytest.mark.parametrize(
    ("condition", "holds", "words"),
    [
        (hp < 30, False, "hp < 30"),
        (hp >= 40, True, "hp >= 40"),
        (~seen, False, "not seen"),
        (~(hp == 40), False, "not (hp == 40)"),
        ((hp < 30) | seen, True, "(hp < 30 or seen)"),
        ((hp < 30) & seen, False, "(hp < 30 and seen)"),
        (stock["wood"] >= need, True, "stock['wood'] >= need"),
        (stock["iron"] == 0, True, "stock['iron'] == 0"),
        (need > stock["iron"], True, "need > stock['iron']"),
        (target > 3, False, "target > 3"),
        (Check("rich", lambda facts: facts[stock["wood"]] > 2), True, "rich"),
    ],
)
def test_conditions_evaluate_and_read_as_words(condition, holds, words):
    assert condition.holds(Facts(FACTS)) is holds
    assert str(condition) == words


def test_effects_all_read_the_facts_as_they_were():
    after = predict([hp.set(need), need.set(hp), stock["iron"].add(2)], Facts(FACTS))
    assert (after[hp], after[need], dict(after[stock])) == (3, 40, {"wood": 3, "iron": 2})
    assert FACTS["stock"] == {"wood": 3}


def test_a_missing_key_is_not_less_than_a_tuple():
    assert not (stock["cell"] < Fact("corner", (0, 1))).holds(Facts({"stock": {}, "corner": (0, 1)}))


def test_a_view_remembers_what_was_read():
    facts = Facts(FACTS)
    assert (facts["hp"], facts[stock["wood"]]) == (40, 3)
    assert list(map(str, facts.seen)) == ["hp", "stock['wood']"]


def test_an_enum_is_stored_as_its_value():
    stance = Enum("Stance", {"STAND": "stand", "CROUCH": "crouch"})
    fact = Fact("stance", stance.STAND, choices=stance)
    assert (fact == stance.CROUCH).holds(Facts({"stance": "crouch"}))


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: seen and hp < 30, r"write \[a, b\]"),
        (lambda: 1 < hp < 5, r"\[a > 1, a < 5\]"),
        (lambda: hp < 30 | seen, "bind tighter"),
        (lambda: hp == "full", "holds a number"),
        (lambda: seen.set(1), "True or False"),
        (lambda: hp["wood"], "no keys"),
        (lambda: Fact("stance", "stand", choices=["stand"]) == "sit", "one of"),
        (lambda: Fact("thing", object()), "cannot be stored"),
        (lambda: Action("a", effects=[hp == 3]), r"action 'a'.*fact.set\(value\)"),
        (lambda: Action("a", requires=[hp.set(3)]), "`hp = 3` is not a condition. It is an effect"),
        (lambda: Action("a", requires=[lambda facts: True]), "Check"),
        (lambda: Action("a", cost=-1), "0 or more"),
        (lambda: Action("a", effects=[hp.add(1), hp.set(2)]), "two effects on hp"),
        (lambda: Action("a", effects=[target.set(Param("who", ["x"]))]), r"params=\[...\]"),
        (lambda: Action("a", requires=[hp > 0, Fact("hp", 5) > 1]), "two different facts"),
        (lambda: Action("a", requires=[Fact("lit", 0) > 1, Fact("lit", False)]), "two different facts"),
    ],
)
def test_mistakes_are_named_where_they_are_written(mistake, says):
    with pytest.raises(DefinitionError, match=says):
        mistake()

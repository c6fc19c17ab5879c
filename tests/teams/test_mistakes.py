import pytest

from retinue import Action, DefinitionError, Joint, Machine, Mode, NpcError, Param, Role, UsageError
from tests.teams.yard import buyer, carry, helper, here, trade, yard

one = Role("one")


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: Role("r", needs=(3, 2)), "role 'r': its least of 3 is above its most of 2"),
        (lambda: Role("r", needs=0), "needs is a whole number above 0"),
        (lambda: Role("r", command="c", do=[Action("a")]), "choose one"),
        (lambda: Role("r", loop=True, command="go"), "loop= is for a role with"),
        (lambda: Joint("j", roles=[Role("r")])["r"].held, "held is for a post"),
        (lambda: Joint("j", roles=[]), "1 to 32 Roles"),
        (lambda: Joint("j", roles=[one, one]), "the same name"),
        (lambda: Joint("j", roles=[Role("r", needs=(0, 2))]), "it needs nobody"),
        (lambda: Joint("j", roles=[Role("r", after=[one])]), "which is not among its roles"),
        (lambda: Joint("j", roles=[Role("r", after=["s"]), Role("s", after=["r"])]), "its roles wait for each other"),
        (lambda: Joint("j", roles=[Role("r", do=[], loop=True), Role("s", after=["r"])]), "which never ends"),
        (lambda: Joint("j", roles=[Role("r", performs=[Action("a")])]), "must have the plan"),
        (lambda: Joint("j", roles=[Role("r", when=[Param("p", [1]) > 1])]), r"list it in params=\[...\]"),
        (lambda: Joint("j", roles=[one], within=3), "of= is the NPC's own fact"),
        (lambda: Joint("j", roles=[one], among="world"), 'among is "squad" or one of its parameters'),
        (lambda: Joint("j", roles=[one], enough=2), "it needs only 1"),
        (lambda: Joint("j", roles=[one], cooldown=10), "no cooldown; put it on the mode"),
        (lambda: carry["barer"], "no role 'barer'. Did you mean 'bearer'"),
        (lambda: Mode("m", joins=[Action("a")]), "joins= takes Joints"),
        (lambda: Mode("m", joins=[carry], do=[Action("a")]), "has only its roles for work"),
        (lambda: Machine(Mode("m", joins=[Joint("j", roles=[Role("r", tasks=[("t",)])])])), "but no planner="),
    ],
)
def test_a_mistake_in_a_definition_is_named(define, message):
    with pytest.raises(DefinitionError, match=message):
        define()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ai: ai.offer(trade), "no machine here can take the role 'buyer' of 'trade'"),
        (lambda ai: ai.offer(carry), "takes the arguments"),
        (lambda ai: ai.offer(carry("salt")), "offer takes a Joint and then its arguments"),
        (lambda ai: ai.offer(carry, "salt", near=(0, 0)), "only if, it has within="),
        (lambda ai: ai.offer(carry, "salt", among="bo"), "a list of NPCs' ids"),
        (lambda ai: ai.withdraw("carry#7"), "has made no offer"),
    ],
)
def test_a_mistake_in_an_offer_is_named(call, message):
    with yard() as (ai, _):
        ai.spawn("bo", helper)
        with pytest.raises(UsageError, match=message):
            call(ai)
        assert ai.offers == {}


def test_a_role_that_no_machine_can_take_is_an_error_of_the_npc_that_offers_it():
    with yard() as (ai, game):
        ai.spawn("ada", buyer, coins=1)
        with pytest.raises(NpcError, match="no machine can take the role 'seller'"):
            game.run(100)


def test_a_hook_that_gives_a_joint_action_must_list_it():
    talk = Joint("talk", roles=[one], within=3, of=here)
    for mode in (Mode("m", do=lambda ctx: [talk]), Mode("m", on_enter=lambda ctx: talk)):
        with yard() as (ai, game):
            ai.spawn("ada", Machine(mode))
            with pytest.raises(NpcError, match="talk"):
                game.run()

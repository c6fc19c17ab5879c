"""A plan's tree keeps the lifecycle that py_trees documents, and py_trees' tools work on it."""

import py_trees
import pytest
from py_trees.common import Access, Status

from retinue import Action, Fact, Machine, Mode, Outcome
from tests.kit import playing

alarm = Fact("alarm", False)
CHORES = Machine(Mode("flee", when=[alarm]), Mode("chores", do=[Action("sweep"), Action("wash")]))
BEGINNING = ["chores initialise", "sweep initialise", "sweep SUCCESS", "wash initialise"]


@pytest.fixture
async def diary(monkeypatch):
    async with playing() as (ai, game):
        npc = ai.spawn("sample", CHORES)
        await game.run()
        kinds, diary = {type(node) for node in npc.tree.iterate()}, []
    for kind in kinds:
        monkeypatch.setattr(kind, "initialise", lambda node: diary.append(f"{node.name} initialise"))
        monkeypatch.setattr(kind, "terminate", lambda node, status: diary.append(f"{node.name} {status.value}"))
    return diary


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize(
    ("end", "status"),
    [
        (lambda npc, game: game.finish("wash"), "SUCCESS"),
        (lambda npc, game: game.finish("wash", Outcome.FAILED), "FAILURE"),
        (lambda npc, game: npc.observe(alarm=True), "INVALID"),
        (lambda npc, game: npc.remove(), "INVALID"),
    ],
)
async def test_each_node_is_initialised_and_terminated_once(end, status, watched, diary):
    async with playing() as (ai, game):
        npc = ai.spawn("ada", CHORES)
        await game.run(2)
        tree = npc.tree if watched else None
        game.finish("sweep")
        await game.run(2)
        assert diary == BEGINNING
        end(npc, game)
        await game.run()
        ending = [line for line in diary[4:] if line != "sweep INVALID"]  # py_trees resets the finished leaves too
        assert ending[:2] == [f"wash {status}", f"chores {status}"]
        assert tree is None or tree.status is Status[status]


async def test_npcs_that_share_a_tree_each_see_it_through_its_lifecycle(diary):
    async with playing() as (ai, game):
        ai.spawn("ada", CHORES)
        await game.run()
        game.finish("sweep")
        await game.run()
        ai.spawn("bo", CHORES)
        await game.run()
        game.finish("sweep")
        await game.run()
        assert diary == BEGINNING * 2


async def test_visitors_and_blackboard_clients_work_and_ticking_it_by_hand_gives_no_command():
    async with playing() as (ai, game):
        npc = ai.spawn("ada", CHORES)
        await game.run()
        client = npc.tree.children[0].attach_blackboard_client()
        client.register_key("dust", Access.READ)
        tree, visitor = py_trees.trees.BehaviourTree(npc.tree), py_trees.visitors.SnapshotVisitor()
        tree.add_visitor(visitor)
        tree.setup()
        tree.tick()
        assert (visitor.visited[npc.tree.tip().id], visitor.visited_blackboard_keys) == (Status.RUNNING, {"/dust"})
        assert "/dust" in py_trees.display.dot_tree(npc.tree, with_blackboard_variables=True).to_string()
        assert [node.name for node in npc.tree.iterator] == ["sweep", "chores"]
        client.unregister()
        await game.run()
        assert game.started == ["sweep"]

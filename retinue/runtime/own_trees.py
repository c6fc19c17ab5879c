"""Users' own behaviour trees while they are modes' work: building, ticking, resting and stopping them."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from random import Random
from typing import Any

from msgspec.structs import replace
from py_trees import behaviours, composites, decorators
from py_trees.behaviour import Behaviour
from py_trees.common import Status

from retinue.deciding.round import Round
from retinue.machines.hooks import Context
from retinue.machines.nodes import Node
from retinue.model.actions import action_behind
from retinue.model.errors import UsageError
from retinue.model.reads import Read, reads_by_value
from retinue.model.steps import Call, with_values
from retinue.model.values import Value, freeze
from retinue.planners.validation import storable_step
from retinue.runtime.blackboards import Board
from retinue.runtime.logs import Faults
from retinue.runtime.loops.interrupts import call_game
from retinue.runtime.performers import Subtree
from retinue.state.entries.trees import Ticked
from retinue.state.mind import ModeInstance, TreePlace, TreeRun
from retinue.trees.commanding import Do

_STATELESS = frozenset(
    {composites.Sequence, composites.Selector, composites.Parallel, decorators.Inverter}
    | {behaviours.CheckBlackboardVariableExists, behaviours.CheckBlackboardVariableValue}
    | {behaviours.CheckBlackboardVariableValues, behaviours.CompareBlackboardVariables, behaviours.BlackboardToStatus}
    | {behaviours.WaitForBlackboardVariable, behaviours.WaitForBlackboardVariableValue}
    | {behaviours.Success, behaviours.Failure, behaviours.Running}
)
_WAITING_FOR_THE_CHILD = frozenset(
    {decorators.Repeat, decorators.Retry, decorators.ForEach, decorators.OneShot, decorators.Condition}
    | {decorators.FailureIsSuccess, decorators.FailureIsRunning, decorators.SuccessIsFailure}
    | {decorators.SuccessIsRunning, decorators.PassThrough, decorators.StatusToBlackboard}
)


class OwnTrees:
    """A tree lives for as long as its mode is active."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._trees: dict[int, dict[str, _Tree]] = {}

    def tick(self, round: Round, node: Node, active: ModeInstance) -> Ticked | None:
        actor, mind, path = round.actor, round.mind, node.path
        if actor.board is None:
            actor.board = Board(mind.blackboard or {}, round.chart.own_types)
        if (tree := self._trees.get(mind.instance, {}).get(path)) is None or tree.node is not node:
            self.stop(mind.instance, path)  # it is from before a reload
            tree = self._trees.setdefault(mind.instance, {})[path] = _Tree(round, node)
        if not tree.is_due(round, run := active.running_tree):
            return None
        try:
            ticked = tree.tick(round, run)
        except Exception as error:
            self._faults.note(mind.npc, round.tick, f"the tree of {path}", error)
            self.stop(mind.instance, path)
            ticked = Ticked(path, TreePlace(), failure=f"its tree raised {type(error).__name__}", raised=True)
        noted, erased = actor.board.changes_from(mind.blackboard or {})
        ticked = replace(ticked, noted=noted, erased=erased)
        is_news = run is None or ticked != Ticked(path, run.place, tuple(sorted(run.errands)))
        # What cannot be stored is one of the game's objects, which may change at any time.
        if is_news or any((mind.blackboard or {}).get(key, ()) is None for key in actor.board.keys_read):
            tree.rests = False
        if not tree.rests:
            round.wake_at(round.tick + 1)
        return ticked if is_news else None

    def root_of(self, instance: int, path: str) -> Behaviour | None:
        tree = self._trees.get(instance, {}).get(path)
        return tree.subtree.root if tree and tree.subtree else None

    def stop(self, instance: int, path: str | None = None) -> None:
        trees = self._trees.get(instance, {})
        for tree in [trees.pop(at) for at in list(trees) if path in (None, at)]:
            try:
                tree.stop()
            except Exception as error:
                self._faults.note(tree.context.npc, tree.context.tick, f"the tree of {tree.node.path}", error)
        if not trees:
            self._trees.pop(instance, None)

    def close(self) -> None:
        for instance in list(self._trees):
            self.stop(instance)


class _Tree:
    """It stands in for the round behind its context. A replay skips the tree, so it must leave the round alone."""

    def __init__(self, round: Round, node: Node) -> None:
        self.node, self.rests = node, False
        self.subtree: Subtree | None = None
        self._actor, self._board = round.actor, round.actor.board
        self._registers: tuple[dict[str, Any], dict[Any, str]] = {}, {}
        self._ticked = self._began = -1
        self._reads: list[Read] = []
        self._notes: dict[str, Value] | None = None
        self._random: Random | None = None
        self.context = Context(round, round.mind.npc, node.path)
        self.context._round = self  # type: ignore[assignment]

    @property
    def random(self) -> Random:
        if self._random is None:
            self._random = self._actor.stream(f"{self.node.path}/tree/{self._ticked}")
        return self._random

    def ask_world(self, question: str, args: tuple[object, ...]) -> Value:
        return freeze(self._actor.environment.oracle(self._actor.mind, question, freeze(args)))

    def is_due(self, round: Round, run: TreeRun | None) -> bool:
        """Once in a tick or, if it rests, when something has changed. It starts at most once in a tick."""
        if run is not None and self.rests:
            is_reported = any(errand.outcome is not None for errand in run.errands.values())
            is_noted = round.mind.blackboard is not self._notes
            return is_reported or is_noted or any(read.moved(round.facts) for read in self._reads)
        return round.has_reached((self._began if run is None else self._ticked) + 1)

    def tick(self, round: Round, run: TreeRun | None) -> Ticked:
        facts = self.context.facts = self._board.facts = round.facts.apart()
        self.context.tick = self._ticked = round.tick
        self._board.chart, self._board.keys_read = round.chart, set()
        self._notes, self._random = round.mind.blackboard, None
        self._began = round.tick if run is None else self._began
        with self._using_board():
            visited = call_game(self._tick_nodes, run)
        self._reads = reads_by_value(facts.seen, round.facts, {})
        self.rests = all(map(_changes_nothing_by_itself, visited))
        return self._outcome(round)

    def stop(self) -> None:
        if self.subtree is not None:
            with self._using_board():
                call_game(self.subtree.shut_down, self.subtree.root.status is Status.RUNNING)

    def _using_board(self) -> AbstractContextManager[None]:
        return self._board.in_use(*self._registers)  # type: ignore[no-any-return]

    def _tick_nodes(self, run: TreeRun | None) -> list[Behaviour]:
        """Returns the behaviours that were ticked."""
        is_new, notes = self.subtree is None, self._board.notes.copy()
        subtree = self.subtree or self._build()
        nodes, passed = list(subtree.root.iterate()), {}
        if is_new and run is not None:
            self._board.notes |= notes  # over any first values that building it has set
            passed = self._resume(nodes, run)
        elif run is None and subtree.root.status is Status.RUNNING:  # its mode has failed for another reason
            subtree.root.stop(Status.INVALID)
        leaves = [node for node in nodes if isinstance(node, Do)]
        for leaf in leaves:
            if run is not None and leaf._errand in run.errands:
                leaf.outcome, leaf.feedback_message = (
                    run.errands[leaf._errand].outcome,
                    run.errands[leaf._errand].reason,
                )
        for node, status in passed.items():
            vars(node)["tick"] = partial(_pass_over, node, status)
        try:
            return [node for node in subtree.root.tick() if node not in passed]
        finally:
            for node in passed:
                del vars(node)["tick"]
            for leaf in leaves:
                leaf._is_resuming = False

    def _build(self) -> Subtree:
        assert self.node.mode.tree is not None
        if not isinstance(root := self.node.mode.tree.make_root(self.context), Behaviour):
            raise UsageError(f"a Tree's function returns a py_trees behaviour, not {root!r:.80}")
        if root.status is not Status.INVALID:
            raise UsageError(
                f"{root.name!r} has been ticked already; a Tree's function builds new behaviours each time"
            )
        self.subtree = Subtree(root)
        self.subtree.set_up()
        return self.subtree

    def _resume(self, nodes: list[Behaviour], run: TreeRun) -> dict[Behaviour, Status]:
        """Leaves take their open commands back. Returns the behaviours that had finished, and are not to run again."""
        if run.place.shape != _shape_of(nodes):
            return {}
        for at, node in enumerate(nodes):
            if isinstance(node, Do) and at in run.errands:
                node._errand, node._is_resuming = at, True
        if not self._board.notes.keys() >= (self._actor.mind.blackboard or {}).keys():
            return {}  # one of them may have made a note that could not be stored
        return {nodes[at]: Status.SUCCESS if succeeded else Status.FAILURE for at, succeeded in run.place.passed}

    def _outcome(self, round: Round) -> Ticked:
        assert self.subtree is not None
        root, path = self.subtree.root, self.node.path
        if root.status is Status.SUCCESS:
            return Ticked(path, TreePlace(), succeeded=True)
        if root.status is not Status.RUNNING:
            tip, reads = root.tip() or root, reads_by_value(self._board.facts.seen, round.facts, round.chart.facts)
            if isinstance(tip, Do):  # that a number drifts is no reason to give a command that has failed again
                reads = [read for read in reads if not read.is_of_a_measure]
            failure = f"its tree failed at {tip.name}" + (f": {tip.feedback_message}" if tip.feedback_message else "")
            return Ticked(path, TreePlace(), failure=freeze(failure), reads=tuple(reads))
        nodes = list(root.iterate())
        waiting = {at: node for at, node in enumerate(nodes) if isinstance(node, Do) and node.status is Status.RUNNING}
        kept = sorted(leaf._errand for leaf in waiting.values() if leaf._errand is not None)
        begun, open_ended = list[tuple[int, Call]](), []
        for at, leaf in waiting.items():
            if leaf._errand is None:
                leaf._errand = (
                    max(*kept, len(nodes)) + 1 + at if at in kept else at
                )  # if the tree has changed its shape
                step = storable_step(with_values(leaf._wanted, round.facts.apart()), round.chart.facts)
                begun.append((leaf._errand, step.call))
                action = action_behind(leaf._wanted) or self.node.mode.actions.get(step.name)
                if action is not None and action._rules.open_ended:
                    open_ended.append(leaf._errand)
        return Ticked(path, _place_in(nodes), tuple(kept), tuple(begun), open_ended=tuple(open_ended))


def _pass_over(node: Behaviour, status: Status) -> Iterator[Behaviour]:
    node.status = status
    yield node


def _changes_nothing_by_itself(node: Behaviour) -> bool:
    """Whether another tick would find it the same, unless the blackboard changes or a command ends."""
    if type(node) in _WAITING_FOR_THE_CHILD:
        return node.children[0].status is Status.RUNNING
    return type(node) in _STATELESS or (type(node).update is Do.update and node.status is Status.RUNNING)


def _shape_of(nodes: list[Behaviour]) -> int:
    return zlib.crc32(repr([(type(node).__name__, node.name, len(node.children)) for node in nodes]).encode())


def _place_in(nodes: list[Behaviour]) -> TreePlace:
    running = [node for node in nodes if node.status is Status.RUNNING]
    passed = {child: succeeded for node in running for child, succeeded in _finished_children(node)}
    tips = [node for node in running if not any(child.status is Status.RUNNING for child in node.children)]
    return TreePlace(
        _shape_of(nodes),
        tuple([(at, passed[node]) for at, node in enumerate(nodes) if node in passed]),
        freeze([node.name for node in tips]),
    )


def _finished_children(node: Behaviour) -> Iterator[tuple[Behaviour, bool]]:
    """Those that a running composite will not tick again, each with whether it succeeded."""
    if isinstance(node, composites.Parallel) and node.policy.synchronise:
        yield from ((child, True) for child in node.children if child.status is Status.SUCCESS)
    elif isinstance(node, composites.Sequence | composites.Selector) and node.memory:
        for child in node.children:
            if child.status is Status.RUNNING:
                return
            yield child, isinstance(node, composites.Sequence)

"""An earlier plan's tree as a guide: which tasks are finished or begun, and how new subtasks line up with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from retinue.model.values import Value
from retinue.planners.htn.decomposition import Kind, Node, describe, walk
from retinue.planners.htn.language import Domain, Function, Multigoal, name_of
from retinue.planners.htn.later import Later
from retinue.planners.htn.search import Ancestry, Branch, Directive, Search, Todo, Trace
from retinue.planners.htn.state_facts import stored

_ENDS_KEPT = 4
"""Of a recursion that is under way, so many of the outermost and of the innermost tasks are always remembered."""


@dataclass(frozen=True, slots=True)
class Done(Directive):
    """Stands for a subtask that is not done again."""

    node: Node

    def follow(self, search: Search, ancestry: Ancestry, todo: Todo, trace: Trace) -> Branch:
        search.budget_left += 1
        return todo, search.note(self.node.task, self, ancestry, trace)


def fits(root: Node, domain: Domain) -> bool:
    """Whether the domain still has its methods and operators. Those that have changed places get their new ranks."""
    for _, node in walk(root):
        if node.kind is Kind.STEP and node.task[0] not in domain.operators:
            return False
        if node.method is not None:
            names = list(map(name_of, methods_named(node.task[0], domain)))
            if node.method not in names:
                return False
            if names[node.rank : node.rank + 1] != [node.method]:
                node.rank = names.index(node.method)
    return True


def methods_named(name: Value, domain: Domain) -> Sequence[Function]:
    return domain.task_methods.get(name) or domain.unigoal_methods.get(name) or domain.multigoal_methods


def mark_progress(root: Node, done: int, under_way: bool) -> list[Node]:
    """Returns the tasks that are begun and not finished, from the root down."""
    nodes = [root, *(node for _, node in walk(root))]
    deferring: set[Node] = set()
    for node in reversed(nodes):
        if node.kind is Kind.DEFERRED or not deferring.isdisjoint(node.children):
            deferring.add(node)
        has_started = node.kind is Kind.DONE or bool(node.notes.undo) or any(child.is_begun for child in node.children)
        node.is_begun = node.kind is not Kind.DEFERRED and (has_started or node.start < done + under_way)
        node.is_finished = node.is_begun and node.end <= done and node not in deferring
    first_deferred = next((node for node in nodes if node.kind is Kind.DEFERRED), None)
    for node in nodes:
        node.is_reached = node.is_later and node.start <= done and (node.kind is Kind.TASK or node is first_deferred)
    begun = [root] if root.is_begun and not root.is_finished else []
    while begun and (child := _open_child(begun[-1])):
        begun.append(child)
    return _without_recursion(begun)


def _open_child(node: Node) -> Node | None:
    return next((c for c in node.children if c.kind is Kind.TASK and c.is_begun and not c.is_finished), None)


def _without_recursion(begun: list[Node]) -> list[Node]:
    """Cut out the tasks that only wait for a deeper one of their own kind, so that an endless one takes no room."""
    deepest = {(node.task[:1], node.rank): node for node in begun}
    kept = begun[:_ENDS_KEPT]
    for at in range(_ENDS_KEPT, len(begun)):
        node, inner = begun[at], begun[at + 1] if at + _ENDS_KEPT < len(begun) else None
        is_idle = inner is node.children[-1] and deepest[node.task[:1], node.rank] is not node
        if inner is None or not is_idle or not (inner.is_exact or inner.task == node.task):
            kept.append(node)
            continue
        siblings = kept[-1].children
        siblings[siblings.index(node)] = inner
        inner.notes.alias, inner.is_later = node.notes.alias or node.task, node.is_later
        inner.is_reached = inner.is_later
    return kept


def finished_among(node: Node) -> int:
    return next((at for at, child in enumerate(node.children) if not child.is_finished), len(node.children))


def matches(node: Node, item: Any) -> bool:
    """Whether it is the task that the node stands for. A deferred one's arguments are settled when it is reached."""
    if isinstance(item, Later) and has_facts(item):
        return is_namesake(node, item)
    task = item.task if isinstance(item, Later) else item
    if node.kind is Kind.STEP:
        return isinstance(task, tuple | list) and stored(task) == node.task
    return described(task) == (node.notes.alias or node.task)


def has_facts(later: Later) -> bool:
    return not describe(later.task)[1]


def is_namesake(node: Node, item: Any) -> bool:
    return described(item)[:1] == (node.notes.alias or node.task)[:1]


def described(item: Any) -> tuple[Value, ...]:
    task = item.task if isinstance(item, Later) else item
    return describe(task)[0] if isinstance(task, tuple | list | Multigoal) else ()


def are_alike(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return list(map(described, one)) == list(map(described, other))


def skippable(node: Node, subtasks: Sequence[Any], is_same_method: bool) -> int:
    """How many of these subtasks are done already."""
    children, finished = node.children, finished_among(node)
    has_same_rest = len(subtasks) == len(children) and all(map(matches, children[finished:], subtasks[finished:]))
    test = is_namesake if is_same_method and has_same_rest else matches
    pairs = zip(children[:finished], subtasks, strict=False)
    return next((at for at, pair in enumerate(pairs) if not test(*pair)), min(finished, len(subtasks)))


def counterparts(node: Node, subtasks: Sequence[Any], done: int) -> Iterator[Node | None]:
    """For each subtask after the first `done`, the unfinished child that it takes over from."""
    left = node.children[finished_among(node) :] if done == finished_among(node) else []
    at = 0
    for item in subtasks[done:]:
        child = left[at] if at < len(left) else None
        if child is not None and not is_namesake(child, item):
            child = None
        at += child is not None
        yield child


def items_of(node: Node) -> list[Any] | None:
    """Its subtasks as they were stored, if those that are left can be had that way."""
    if not all(child.is_exact or child.is_finished for child in node.children):
        return None
    tasks = [(child.notes.alias or child.task, child.is_later) for child in node.children]
    return [Later(task) if is_later else task for task, is_later in tasks]


def with_spent_things(node: Node, subtasks: Sequence[Any]) -> Sequence[Any]:
    """A method that is run again picks another thing for one that the plan has used up. That is no change of mind."""
    if not node.notes.spent or len(subtasks) != len(node.children):
        return subtasks
    pairs = [
        list(zip(child.task, item, strict=True)) if type(item) is tuple and len(item) == len(child.task) else None
        for child, item in zip(node.children, subtasks, strict=True)
    ]
    swaps = [
        pair
        for child, parts in zip(node.children, pairs, strict=True)
        for pair in (parts or ())[1:]
        if child.is_begun and pair[0] in node.notes.spent
    ]
    return [
        item if parts is None else tuple([old if (old, new) in swaps else new for old, new in parts])
        for item, parts in zip(subtasks, pairs, strict=True)
    ]

"""A plan's decomposition as users read it."""

from typing import Literal, NamedTuple

from retinue.model.values import Value, call_label
from retinue.planners.htn.decomposition import NodeKind, unpack
from retinue.planners.results import Plan

_LONGEST_LABEL = 80


class PlannedTask(NamedTuple):
    """One task or step in the tree behind a plan."""

    depth: int
    name: str
    args: tuple[Value, ...]
    """One that is large, or no plain data, stands as a description in angle brackets."""
    method: str | None
    """The name of the one that was chosen."""
    steps: range
    """The indices of its steps in the plan."""
    kind: Literal["task", "step", "done", "later"]
    """One that is "done" was finished under an earlier plan, and one for "later" has yet to be planned."""

    def __str__(self) -> str:
        return " ".join(caption_of(self))


def caption_of(task: PlannedTask) -> list[str]:
    call = call_label(task.name, task.args)
    call = call if len(call) <= _LONGEST_LABEL else f"{call[:_LONGEST_LABEL]}..."
    return [call] if task.method in (None, "<lambda>") else [call, f"by {task.method}"]


_KINDS: dict[NodeKind, Literal["task", "step", "done", "later"]] = {
    NodeKind.TASK: "task",
    NodeKind.STEP: "step",
    NodeKind.DONE: "done",
    NodeKind.LATER: "later",
}


def tasks_of(plan: Plan) -> list[PlannedTask]:
    """The tasks and steps of a plan that an `Htn` made, each before its subtasks. Any other plan has none."""
    if not plan.decomposition or (tree := unpack(plan)) is None:
        return []
    try:
        tasks = [
            PlannedTask(depth, str(n.task[0]), tuple(n.task[1:]), n.method, range(n.start, n.end), _KINDS[n.kind])
            for depth, n in tree[0].walk()
        ]
    except (TypeError, LookupError):  # another planner's data, which looked like ours
        return []
    order = [task.steps for task in tasks if task.kind == "step"]
    return tasks if order == [range(at, at + 1) for at in range(len(plan.steps))] else []


class TaskTree:
    """The same, linked, so that the way to a step is found without going through the plan again."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.tasks = plan, tasks_of(plan)
        self.parents: list[int | None] = []
        self._steps: list[tuple[int, int]] = []
        """For each step, its place among the tasks, and that of the outermost task around it."""
        path: list[int] = []
        for at, task in enumerate(self.tasks):
            del path[task.depth :]
            self.parents.append(path[-1] if path else None)
            path.append(at)
            if task.kind == "step":
                self._steps.append((at, path[0]))

    def way_to(self, step: int, most: int) -> list[str]:
        """The tasks around a step, outermost first. Of more than `most`, those after the first are left out."""
        if step >= len(self._steps):
            return []
        (at, outermost), way = self._steps[step], list[str]()
        depth = self.tasks[at].depth
        while (parent := self.parents[at]) is not None and len(way) < (most if depth <= most else most - 2):
            way.insert(0, str(self.tasks[at := parent]))
        return way if depth <= most else [str(self.tasks[outermost]), f"{depth - len(way) - 1} more", *way]

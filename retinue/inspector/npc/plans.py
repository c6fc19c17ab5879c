"""A mode's plan as the page draws it: its steps, under their tasks and methods if an HTN made it."""

from bisect import bisect_right
from typing import Any

from retinue.deciding.why import Explainer
from retinue.model.text import number_in_words
from retinue.planners.task_tree import caption_of
from retinue.state.mind import ModeInstance, Phase

_ROWS_SHOWN = 100


def plan_view(path: str, active: ModeInstance, explainer: Explainer) -> dict[str, Any]:
    """A row is its depth, its words, its kind, and the range of its steps. Of a long plan, it has the current page."""
    view: dict[str, Any] = {"mode": path, "phase": active.phase.value, "rows": []}
    if (plan := active.plan) is None or active.phase not in (Phase.EXECUTING, Phase.WAITING):
        return view
    if tasks := explainer.tree(path, plan).tasks:
        current = max(bisect_right(tasks, active.index, key=lambda task: task.steps.start) - 1, 0)
        first = current - current % _ROWS_SHOWN
        page = tasks[first : first + _ROWS_SHOWN]
        rows = [(task.depth, caption_of(task), task.kind, task.steps.start, task.steps.stop) for task in page]
    else:
        first = active.index - active.index % _ROWS_SHOWN
        steps = enumerate(plan.steps[first : first + _ROWS_SHOWN], first)
        rows = [(0, [str(step)], "step", at, at + 1) for at, step in steps]
    left_out = {"before": first, "after": (len(tasks) or len(plan.steps)) - first - len(rows)}
    return view | {"rows": rows, "cost": number_in_words(plan.cost) if plan.cost else "", **left_out}

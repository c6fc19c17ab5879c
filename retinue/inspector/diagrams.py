"""Machines and plan trees as Mermaid or DOT. Names go only into escaped labels, never into the syntax."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from retinue import Machine, Step
from retinue.machines.machine import chart_of
from retinue.machines.outline import Outline
from retinue.model.errors import UsageError
from retinue.model.text import printable
from retinue.planners.results import Plan
from retinue.planners.task_tree import TaskTree, caption_of

Language = Literal["mermaid", "dot"]
_ACTIVE, _DONE = "#ffd98a", "#bfe6c4"


class _Mermaid:
    opening, closing, end_group = "flowchart TB", "", "end"

    def label(self, lines: Sequence[str]) -> str:
        escaped = (
            "".join(c if c.isalnum() or c in " _.,:=" else f"#{ord(c)};" for c in printable(line)) for line in lines
        )
        return f'"{"<br>".join(escaped)}"'

    def node(self, name: str, lines: Sequence[str], fill: str | None) -> str:
        return f"{name}[{self.label(lines)}]" + (f"; style {name} fill:{fill},color:#000" if fill else "")

    def group(self, name: str, lines: Sequence[str]) -> str:
        return f"subgraph {name}[{self.label([', '.join(lines)])}]"

    def edge(self, start: str, end: str, text: str) -> str:
        return f"{start} -->{f'|{self.label([text])}|' if text else ''} {end}"


class _Dot(_Mermaid):
    opening, closing, end_group = "digraph { node [shape=box]", "}", "}"

    def label(self, lines: Sequence[str]) -> str:
        escaped = (printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    def node(self, name: str, lines: Sequence[str], fill: str | None) -> str:
        return f"{name} [label={self.label(lines)}" + (f', style=filled, fillcolor="{fill}"]' if fill else "]")

    def group(self, name: str, lines: Sequence[str]) -> str:
        return f"subgraph cluster_{name} {{ {name} [label={self.label(lines)}, shape=plain]"

    def edge(self, start: str, end: str, text: str) -> str:
        return f"{start} -> {end} [label={self.label([text])}]"


def draw_machine(machine: Machine | Outline, language: Language = "mermaid", active: Collection[str] = ()) -> str:
    """Siblings are numbered by priority. `active`, such as `npc.modes`, is highlighted."""
    pen, outline = _pen(language), chart_of(machine).outline if isinstance(machine, Machine) else machine
    names = {mode.path: f"m{at}" for at, mode in enumerate(outline.modes)}

    def level(parent: str, indent: str) -> Iterator[str]:
        for rank, mode in enumerate(outline.children_of(parent), 1):
            name, caption = names[mode.path], [f"{rank}: {mode.name}", *mode.description]
            if outline.children_of(mode.path):
                yield indent + pen.group(name, caption)
                yield from level(mode.path, f"{indent}  ")
                yield indent + pen.end_group
            else:
                yield indent + pen.node(name, caption, _ACTIVE if mode.path in active else None)

    edges = [
        f"  {pen.edge(names[mode.path], names[target], trigger)}"
        for mode in outline.modes
        for trigger, target in mode.transitions
        if target is not None
    ]
    return "\n".join([pen.opening, *level("", "  "), *edges, pen.closing]).strip()


def draw_plan(steps: Sequence[Step] | Plan, language: Language = "mermaid", current: int | None = None) -> str:
    """A plan's tree, with the tasks and methods of a whole `Plan`. The steps before `current` are shown as done."""
    pen, tree = _pen(language), TaskTree(steps if isinstance(steps, Plan) else Plan(steps))
    plan, lines = tree.plan, [pen.node("plan", ["sequence"], None)]

    def add(name: str, caption: list[str], fill: str | None, parent: int | None) -> None:
        lines.extend([pen.node(name, caption, fill), pen.edge("plan" if parent is None else f"t{parent}", name, "")])

    def add_step(at: int, parent: int | None) -> None:
        add(f"s{at}", [f"{at + 1}: {plan.steps[at]}"], _fill(range(at, at + 1), current), parent)

    for at in range(0 if tree.tasks else len(plan.steps)):
        add_step(at, None)
    for at, (task, parent) in enumerate(zip(tree.tasks, tree.parents, strict=True)):
        if task.kind == "step":
            add_step(task.steps.start, parent)
            continue
        caption = caption_of(task) + [task.kind] * (task.kind != "task")
        fill = _DONE if task.kind == "done" else None if task.kind == "later" else _fill(task.steps, current)
        add(f"t{at}", caption, fill, parent)
    return "\n".join([pen.opening, *(f"  {line}" for line in lines), pen.closing]).strip()


def _fill(steps: range, current: int | None) -> str | None:
    return None if current is None or steps.start > current else _ACTIVE if current in steps else _DONE


def _pen(language: str) -> _Mermaid:
    if language not in ("mermaid", "dot"):
        raise UsageError(f'a diagram is in "mermaid" or "dot", not {language!r}')
    return _Mermaid() if language == "mermaid" else _Dot()

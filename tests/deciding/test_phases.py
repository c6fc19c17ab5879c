"""The table of phases: the manual's diagram is drawn from it, games keep to it, and a breach is named."""

from retinue import Action, Machine, Mode, Phase, open_runtime
from retinue.deciding.round import PHASES
from retinue.state.entries.plans import Adopted
from tests.kit import ROOT


def diagram():
    lines = ["stateDiagram-v2", "  [*] --> READY: entered"]
    for phase, moves in PHASES.items():
        events = {}
        for entry, after in moves.items():
            events.setdefault(after, []).append(entry.__struct_config__.tag)
        lines += [f"  {phase.name} --> {after.name}: {', '.join(names)}" for after, names in events.items()]
    return "\n".join(lines)


def test_the_manuals_diagram_is_drawn_from_the_table():
    assert PHASES.keys() == set(Phase)
    assert f"```mermaid\n{diagram()}\n```" in (ROOT / "docs/decisions.md").read_text(), f"paste this:\n{diagram()}"


def test_an_illegal_change_names_the_phase_and_the_event(monkeypatch):
    monkeypatch.delitem(PHASES[Phase.READY], Adopted)
    with open_runtime(workers="inline") as ai:
        ai.spawn("ada", Machine(Mode("work", do=[Action("dig")])))
        assert ai.tick() == []
        [fault] = [entry for entry in ai.decided[0].entries if entry.kind == "faulted"]
    assert "ada: work is READY, where `adopted` cannot happen" in fault.error

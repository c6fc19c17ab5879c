"""Draws the manual's chart: python benchmarks/run.py crowd --json | python benchmarks/chart.py docs/crowd.png"""

import json
import sys

from matplotlib.figure import Figure

SIDES = {"other": ("glued libraries, event-driven", "#9aa0a6"), "ours": ("Retinue", "#1f6fb2")}


def draw(rows):
    figure = Figure(figsize=(9, 2.4), layout="constrained")
    for axes, crowd in zip(figure.subplots(1, 2), ("1,000 NPCs", "10,000 NPCs"), strict=True):
        for place, (side, (name, colour)) in enumerate(SIDES.items()):
            figures = [rows[f"{crowd}: {measure} tick"][side] for measure in ("median", "p99")]
            bars = axes.barh([place * 0.4, 1 + place * 0.4], figures, 0.36, color=colour, label=name)
            axes.bar_label(bars, [f"{ms:,.{int(ms < 10)}f} ms" for ms in figures], padding=3)
        axes.set(title=f"A tick, with {crowd}", xticks=[], yticks=[0.2, 1.2], yticklabels=["median", "p99"])
        axes.invert_yaxis()
        axes.margins(x=0.2)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    return figure


if __name__ == "__main__":
    draw({row["case"]: row for row in json.load(sys.stdin)}).savefig(sys.argv[1], dpi=110)

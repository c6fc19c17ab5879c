"""A planner's reasons as tables, with the winners marked and what each loser lacked.

Rows that begin with the same field share a table. If that field is `stage`, each stage has its own. A row with
`chosen=True` is a winner. A loser's `lacks` says why it lost; without one, its `score` is set against the winner's.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeAlias

from retinue.inspector.tracks import value_in_words
from retinue.model.values import Value
from retinue.planners.results import Plan

Row: TypeAlias = Mapping[Value, Value]

_ROWS_SHOWN = 500
_TARGET_FIELDS = ("step", "target", "chosen", "considered")
"""Those of the rows that `Goap` gives."""
_VERDICTS = ("chosen", "dropped", "passed over")


def reasons_view(tick: int, plan: Plan) -> dict[str, Any]:
    groups: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in plan.reasons[:_ROWS_SHOWN]:
        fields = {name: value for name, value in row.items() if name != "tag"}
        first = next(iter(fields), "")
        groups[str(first), str(fields.pop("stage")) if first == "stage" else ""].append(fields)
    tables = [_table(stage, rows) for (_, stage), rows in groups.items()]
    return {
        "tick": tick,
        "tables": sorted(tables, key=lambda table: not table["contest"]),
        "more": max(len(plan.reasons) - _ROWS_SHOWN, 0),
    }


def _table(stage: str, rows: list[Row]) -> dict[str, Any]:
    """In a contest, a row's flags and what it lacks make up its verdict. Otherwise they are columns like any other."""
    winners = [row for row in rows if row.get("chosen") is True]
    is_contest = bool(winners) or any("lacks" in row for row in rows)
    fields = [(name, value) for row in rows for name, value in row.items()]
    columns = list(dict.fromkeys(name for name, value in fields if not (is_contest and _is_verdict(name, value))))
    return {
        "title": "targets considered" if tuple(columns) == _TARGET_FIELDS else stage,
        "contest": is_contest,
        "columns": list(map(str, columns)),
        "rows": [
            {
                "cells": [_cell(row[name]) if name in row else "" for name in columns],
                "chosen": row.get("chosen") is True,
                "verdict": _verdict(row, winners) if is_contest else "",
            }
            for row in rows
        ],
    }


def _is_verdict(name: Value, value: Value) -> bool:
    return name == "lacks" or (name == "chosen" and value is False) or (value is True and name in _VERDICTS)


def _verdict(row: Row, winners: list[Row]) -> str:
    if row.get("chosen") is True:
        return "chosen"
    word = next((name for name in _VERDICTS if row.get(name) is True), "")
    cause = f"lacks {row['lacks']}" if row.get("lacks") else _margin(row, winners)
    return ": ".join(filter(None, [word, cause]))


def _margin(row: Row, winners: list[Row]) -> str:
    scores = [winner["score"] for winner in winners if type(winner.get("score")) in (int, float)]
    if not scores or type(score := row.get("score")) not in (int, float):
        return ""
    gap = min(scores) - score
    return f"scored {abs(gap):g} {'less' if gap > 0 else 'more'}" if gap else "scored the same"


def _cell(value: Value) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {item}" for key, item in value.items()) or "none"
    return value if isinstance(value, str) else value_in_words(value)

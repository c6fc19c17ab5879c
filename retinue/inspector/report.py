"""The page as one HTML document, with its style and script inside and, for an offline report, its answers too."""

import gzip
import math
import os
from base64 import b64encode
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.resources import files
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from retinue.inspector.archive import Archive
from retinue.inspector.close_up import Change, CloseUp, changes_in, touched_by
from retinue.inspector.findings import Ranking
from retinue.inspector.frames import FrameIndex
from retinue.inspector.gauges import Gauges
from retinue.inspector.history import Roll
from retinue.inspector.names import npc_name, npc_of
from retinue.inspector.plans import Purposes
from retinue.inspector.playback import Playback
from retinue.inspector.survey import Survey
from retinue.journal.lock import check_is_no_side_file
from retinue.model.commands import NpcId
from retinue.model.errors import UsageError, suggest
from retinue.runtime.replay import Machines, chart_for

MOST_MOMENTS = 50_000
MOST_LOOKS = 500_000
"""NPCs in full, times ticks."""
MOST_EXPLAINED = 10
"""NPCs whose plans are justified."""
MOST_READINGS = 5_000
"""For the plots, of all the NPCs together."""
MOST_SEGMENTS = 300_000
MOST_INTERVALS = 300_000
MOST_FRAME_BYTES = 16_000_000
"""As stored in the journal. They take far less in the page."""
_WORTH = ("thing", "table", "squad", "mode", "action", "kind")
"""The kinds of subject, in the order in which they get room."""
_DOCTYPE = b"<!doctype html"
_REMEDY = "Narrow the ticks with --from and --to, or use --serve."


def page_with(recording: object | None) -> str:
    """With no recording, it asks the server from which it came."""
    folder = files(__package__).joinpath("page")
    modules = {
        file.name: f"data:text/javascript;base64,{b64encode(file.read_bytes()).decode()}"
        for file in sorted(folder.joinpath("script").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    return Template(folder.joinpath("page.html").read_text("utf-8")).substitute(
        css=folder.joinpath("page.css").read_text("utf-8"),
        modules=_as_script({"imports": modules}),
        recording=_as_script(recording),
    )


def _as_script(data: object) -> str:
    return msgspec.json.encode(data).decode().replace("<", "\\u003c")  # so that nothing can end the element


def write_report(
    file: str | PathLike[str],
    page: str | PathLike[str],
    *,
    npcs: Collection[NpcId] = (),
    start: int | None = None,
    end: int | None = None,
    machines: Machines | None = None,
) -> list[str]:
    """Write a page that works offline. Returns notes on what was left out, which the page has too.

    page: a new file, or an HTML page to replace.
    npcs: these are shown in full, whatever else must go.
    machines: the game's, as for `replay`. With them, the page says what each step of a GOAP plan is for.
    """
    with _explained(page):
        _check_may_replace(Path(page), Path(file))
    report = _Report(Archive(file), start, end, machines)
    html = page_with(report.record(npcs))
    with _explained(page):
        Path(page).write_text(html, encoding="utf-8")
    return report.notes


@contextmanager
def _explained(page: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{page} cannot be written: {error.strerror}") from None


def _check_may_replace(page: Path, journal: Path) -> None:
    """Only a page may be replaced. A game may wrap its saves in anything, so they cannot be told from other files."""
    check_is_no_side_file(Path(os.path.realpath(page)))
    if not page.is_file():
        return
    if journal.exists() and page.samefile(journal):
        raise UsageError("the page would overwrite the journal; give -o another name")
    with page.open("rb") as file:
        beginning = file.read(len(_DOCTYPE)).lower()
    if beginning not in (b"", _DOCTYPE):
        raise UsageError(f"the page would overwrite {page}, which is not a page; give -o another name")


class _Report:
    def __init__(self, archive: Archive, start: int | None, end: int | None, machines: Machines | None) -> None:
        self.notes: list[str] = []
        self._archive, self._extent, self._machines = archive, archive.extent_with(), machines
        self._start = max(start or 0, self._extent.first_tick)
        self._end = self._extent.last_tick if end is None else min(end, self._extent.last_tick)
        if self._start > self._end:
            raise UsageError(f"{archive.name} has none of those ticks")
        # From the tick before, so that the first tick's own decisions are read.
        self._mark = self._extent.mark_by(self._start - 1)
        self._survey = Survey(archive, self._mark, self._start)

    def record(self, wanted: Collection[NpcId]) -> dict[str, Any]:
        survey = self._survey
        for _ in survey.until(self._start - 1):
            pass
        survey.moments.clear()
        survey.reports = 0
        for _ in survey.until(self._end):
            pass
        survey.forget_before(self._start)
        if not survey.timelines:
            raise UsageError(f"{self._archive.name} has no NPCs in those ticks")
        for npc in wanted:
            if npc_name(npc) not in survey.timelines:
                hint = suggest(npc, map(npc_of, survey.timelines))
                raise UsageError(f"there is no NPC {npc!r} in those ticks. {hint}")
        names = list(map(npc_name, wanted))
        ranked = survey.ranked_findings()
        opening = self._opening(names, ranked)
        chosen = self._choose(names, opening["npc"], ranked)
        answers = self._close_ups(chosen, chosen[: max(len(names), MOST_EXPLAINED)]) | self._subjects()
        answers |= {"frames": _packed(self._frames()), "timelines": _packed(self._timelines(chosen))}
        answers |= {"roster": _packed(list(survey.timelines)), "subjects": _packed(list(survey.subjects()))}
        answers |= {f"findings:{kind}": _packed(survey.all_findings(kind, ranked)) for kind in ranked}
        span = {"first": self._start, "last": self._end, "opening": opening, "notes": self.notes}
        return {"overview": survey.overview(ranked) | span, "answers": answers}

    def _opening(self, wanted: list[str], ranked: Ranking) -> dict[str, Any]:
        """The worst finding, of the NPCs asked for if there are any. Failing that, somebody who does something."""
        # How long a search took depends on the computer, so it does not decide this.
        found = (finding for kind, of_kind in ranked.items() if kind != "slow" for finding in of_kind)
        if worst := next((finding for finding in found if not wanted or finding.npc in wanted), None):
            return {"npc": worst.npc, "tick": worst.tick, "subject": worst.subject}
        npc = wanted[0] if wanted else self._survey.busiest(among_present=False) or ""
        return {"npc": npc, "tick": max(self._survey.timelines[npc][0][0], self._start)}

    def _choose(self, wanted: list[str], opening: str, ranked: Ranking) -> list[str]:
        """Those asked for, then the worst of each kind of trouble in turn, then the rest."""
        survey, chosen, moments = self._survey, dict.fromkeys([*wanted, opening]), 0
        troubled = [finding.npc for rank in zip_longest(*ranked.values()) for finding in rank if finding]
        most = MOST_LOOKS // (self._end - self._mark.tick + 1)
        for npc in dict.fromkeys([*chosen, *troubled, *survey.timelines]):
            moments += survey.moments[npc] + survey.reports
            if npc not in chosen and (moments > MOST_MOMENTS or len(chosen) >= most):
                break
            chosen[npc] = None
        if len(chosen) < len(survey.timelines):
            shown = f"{len(chosen):,} of {len(survey.timelines):,} NPCs are shown in full."
            self.notes.append(f"{shown} Ask for others with --npc ID. {_REMEDY}")
        return list(chosen)

    def _close_ups(self, names: list[str], explained: list[str]) -> dict[str, str]:
        npcs = dict.fromkeys(map(npc_of, names))
        playback, roll = Playback(self._archive, self._mark, npcs), Roll(self._archive, self._extent.marks[0])
        close_ups = [CloseUp(npc, playback, self._start, roll) for npc in npcs]
        stride = math.ceil(len(npcs) * (self._end - self._start + 1) / MOST_READINGS)
        gauges = [Gauges(npc, playback, self._start, stride) for npc in npcs]
        changes: dict[NpcId, list[Change]] = defaultdict(list)
        purposes = {
            npc: Purposes(npc, chart_for(self._machines, npc), playback, self._start)
            for npc in map(npc_of, explained)
            if self._machines is not None
        }
        for played in playback.until(self._end):
            is_touched, tick = touched_by(played, playback), played.batch.tick
            for close_up in close_ups:
                close_up.look(is_touched)
            for its_gauges in gauges:
                its_gauges.look()
            for of_npc in purposes.values():
                of_npc.look(played.records)
            for record in played.records if tick >= self._start else ():
                changes[record.npc] += changes_in(tick, record)
        answers = {f"purposes:{npc_name(npc)}": _packed(of_npc.track) for npc, of_npc in purposes.items()}
        for name, close_up in zip(names, close_ups, strict=True):
            chapter = close_up.chapter(self._start, self._end)
            answers[f"npc:{name}"] = _packed(chapter | {"changes": changes[close_up.npc]})
        return answers | {f"gauges:{npc_name(its.npc)}": _packed(its.chapter(self._start, self._end)) for its in gauges}

    def _subjects(self) -> dict[str, str]:
        survey, answers, room, left_out = self._survey, {}, MOST_INTERVALS, 0
        others = (subject for subject in survey.subjects() if not subject.startswith("npc:"))
        for subject in sorted(others, key=lambda subject: _WORTH.index(subject.partition(":")[0])):
            intervals = survey.intervals.of.get(subject, [])
            thing = survey.inventory.describe(subject, self._start, self._end, 0) if room > 0 else {}
            if (size := 1 + len(intervals) + len(thing.get("versions", ()))) > room:
                left_out += 1
            else:
                room -= size
                answers[subject] = _packed({"intervals": intervals, "whole": True, "isKnown": True, **thing})
        if left_out:
            self.notes.append(f"The history of {left_out:,} things, modes or actions is left out. {_REMEDY}")
        return answers

    def _frames(self) -> dict[str, Any]:
        frames = FrameIndex(self._archive)
        refs = frames.refs(self._extent, self._start, self._end)
        if (stride := math.ceil(sum(ref.size for ref in refs) / MOST_FRAME_BYTES) or 1) > 1:
            self.notes.append(f"The map has one in {stride} of the recorded frames. {_REMEDY}")
        return frames.view(refs[::stride])

    def _timelines(self, chosen: list[str]) -> list[tuple[str, object]]:
        """Every NPC's name, in order, with its timeline if there is room."""
        timelines, kept, room = self._survey.timelines, {}, MOST_SEGMENTS
        for at, npc in enumerate(dict.fromkeys([*chosen, *timelines])):
            if (room := room - len(timelines[npc])) < 0 and at >= len(chosen):
                self.notes.append(f"{len(timelines) - at:,} NPCs have no timeline. {_REMEDY}")
                break
            kept[npc] = timelines[npc]
        return [(npc, kept.get(npc, [])) for npc in timelines]


def _packed(answer: object) -> str:
    """The page unpacks an answer only when it is asked for."""
    return b64encode(gzip.compress(msgspec.json.encode(answer), compresslevel=6, mtime=0)).decode()

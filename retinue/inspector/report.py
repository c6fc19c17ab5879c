"""The HTML report: one page, with its data inside, that works offline."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from importlib.resources import files
from itertools import chain, takewhile, zip_longest
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from retinue.deciding.round import apply_batch
from retinue.deciding.shared import SharedFacts
from retinue.inspector.moments import CloseUp, Texts
from retinue.inspector.survey import Finding, Survey
from retinue.journal.pictures import unpack_frame, unpack_shapes
from retinue.journal.reader import Reader
from retinue.machines.outline import ModeOutline, Outline
from retinue.model.errors import UsageError, suggest
from retinue.model.npc_ids import NpcId
from retinue.state.crowd import Batch, Crowd
from retinue.state.inputs import Defined, Lapsed, Loaded, Observed, Pictured, Shared, Spawned, Unloaded

MOST_MOMENTS = 30_000
MOST_SEGMENTS = 300_000
MOST_FRAME_BYTES = 1_500_000
"""As stored, compressed."""
_FINDINGS_OF_A_KIND = 50


def write_report(
    file: str | PathLike[str],
    page: str | PathLike[str],
    *,
    npcs: Collection[NpcId] = (),
    start: int | None = None,
    end: int | None = None,
) -> list[str]:
    """`npcs` are shown in full whatever else must go. Returns notes on what was left out, which the page has too."""
    if Path(page).exists() and Path(file).exists() and Path(page).samefile(file):
        raise UsageError("the page would overwrite the journal; give -o another name")
    with Reader.open(file) as reader:
        report = _Report(reader, start, end)
        data = report.gather(npcs)
    html, css, js = (
        files(__package__).joinpath("page", f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    json = msgspec.json.encode(data).decode().replace("<", "\\u003c")  # so that nothing can end its script
    try:
        Path(page).write_text(Template(html).substitute(css=css, js=js, data=json), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{page} cannot be written: {error.strerror}") from None
    return report.notes


class _Report:
    def __init__(self, reader: Reader, start: int | None, end: int | None) -> None:
        self.notes: list[str] = []
        self._reader, self._start, self._end = reader, start or 0, end
        self._texts = Texts()
        self._outlines: dict[str, Outline] = {}

    def gather(self, wanted: Collection[NpcId]) -> dict[str, Any]:
        crowd, batches = self._open()
        survey = Survey(crowd, max(self._start, crowd.tick + 1))
        for batch in batches:
            survey.take(batch)
        if not survey.lives:
            raise UsageError(f"{self._reader.name} has no NPCs in those ticks")
        if (stranger := next((npc for npc in wanted if npc not in survey.lives), None)) is not None:
            raise UsageError(f"there is no NPC {stranger!r} in those ticks. {suggest(stranger, survey.lives)}")
        self._end = survey.last_tick  # the game may write on between the two passes
        kinds: dict[str, list[Finding]] = defaultdict(list)
        for finding in survey.findings():
            kinds[finding.kind].append(finding)
        close_ups = {npc: CloseUp(self._texts) for npc in self._choose(survey, kinds, wanted)}
        crowd, frames = self._look_closely(close_ups, self._choose_frames(survey))
        return {
            "title": crowd.game.removeprefix("scenario ") or "a game",
            "seed": str(crowd.seed),
            "ticks": [survey.first_tick, survey.last_tick],
            "findings": {
                kind: {"count": len(found), "worst": [f._asdict() for f in found[:_FINDINGS_OF_A_KIND]]}
                for kind, found in kinds.items()
            },
            "npcs": self._timelines(survey, close_ups),
            "machines": {key: [self._mode(mode) for mode in outline.modes] for key, outline in self._outlines.items()},
            **frames,
            "notes": self.notes,
            "texts": list(self._texts.numbers),
        }

    def _open(self) -> tuple[Crowd, Iterator[Batch]]:
        """The crowd just before the first tick that is wanted, and the batches from there."""
        reader = self._reader
        if (start := reader.checkpoint(latest=True, by=self._start - 1) or reader.checkpoint(latest=False)) is None:
            raise UsageError(f"{reader.name} is empty")
        crowd, serial = start
        batches = takewhile(lambda batch: self._end is None or batch.tick <= self._end, reader.batches(serial))
        for batch in batches:
            if batch.tick >= self._start:
                return crowd, chain([batch], batches)
            apply_batch(crowd, batch)
        raise UsageError(f"{reader.name} has none of those ticks")

    def _choose(self, survey: Survey, kinds: dict[str, list[Finding]], wanted: Collection[NpcId]) -> list[NpcId]:
        """Those asked for, then the worst of each kind of trouble in turn, then the rest."""
        troubled = [finding for rank in zip_longest(*kinds.values()) for finding in rank if finding]
        chosen: list[NpcId] = []
        moments = 0
        for npc in dict.fromkeys([*wanted, *(finding.npc for finding in troubled), *survey.lives]):
            moments += survey.lives[npc].moments
            if chosen and moments > MOST_MOMENTS and npc not in wanted:
                break
            chosen.append(npc)
        if len(chosen) < len(survey.lives):
            self.notes.append(
                f"{len(chosen):,} of {len(survey.lives):,} NPCs are shown in full. "
                "Ask for others with --npc ID, or for fewer ticks with --from and --to."
            )
        return chosen

    def _choose_frames(self, survey: Survey) -> set[int]:
        stride = math.ceil(sum(size for _, size in survey.frames) / MOST_FRAME_BYTES) or 1
        if stride > 1:
            self.notes.append(
                f"The map has one in {stride} of the recorded frames. Fewer ticks (--from, --to) give more."
            )
        return {tick for tick, _ in survey.frames[::stride]}

    def _look_closely(self, close_ups: dict[NpcId, CloseUp], frame_ticks: set[int]) -> tuple[Crowd, dict[str, Any]]:
        crowd, batches = self._open()
        shared, frames = SharedFacts(crowd), {}
        backdrops: dict[bytes, int] = {}
        self._outlines |= crowd.outlines
        for number, batch in enumerate(batches):
            for item in batch.inputs:
                leaving = crowd.minds[item.instance] if isinstance(item, Unloaded) else None
                crowd.take(item)
                if isinstance(item, Defined):
                    self._outlines[item.key] = item.outline
                elif isinstance(item, Lapsed | Loaded | Unloaded):
                    shared.queues.update(leaving or crowd.minds[item.instance])
            decided = {record.npc: (crowd.minds[record.instance], record.entries) for record in batch.records}
            apply_batch(crowd, msgspec.structs.replace(batch, inputs=[]))
            for mind, _ in decided.values():
                shared.queues.update(mind)
            told = {item.instance for item in batch.inputs if isinstance(item, Observed | Spawned)}
            everyone = not number or any(isinstance(item, Shared) for item in batch.inputs)
            for npc, close_up in close_ups.items():
                if npc in decided:
                    close_up.capture(crowd, shared, *decided[npc])
                elif (instance := crowd.instances.get(npc)) and (everyone or instance in told):
                    close_up.capture(crowd, shared, crowd.minds[instance], [])
            for item in batch.inputs if batch.tick in frame_ticks else ():
                if isinstance(item, Pictured):
                    backdrop = backdrops.setdefault(crowd.backdrop, len(backdrops))
                    frame = msgspec.structs.asdict(unpack_frame(item.frame))
                    frames[batch.tick] = frame | {"tick": batch.tick, "backdrop": backdrop}
        return crowd, {"frames": list(frames.values()), "backdrops": [unpack_shapes(packed) for packed in backdrops]}

    def _timelines(self, survey: Survey, close_ups: dict[NpcId, CloseUp]) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        segments = 0
        for npc in dict.fromkeys([*close_ups, *survey.lives]):
            timeline = survey.lives[npc].timeline
            if (segments := segments + len(timeline)) > MOST_SEGMENTS and npc not in close_ups:
                self.notes.append(
                    f"{len(survey.lives) - len(rows):,} NPCs have no timeline. Ask for them with --npc ID."
                )
                break
            rows.append(
                {"id": npc, "timeline": [part for tick, mode in timeline for part in (tick, self._texts(mode))]}
            )
            if npc in close_ups:
                rows[-1] |= {"moments": close_ups[npc].moments, "discards": close_ups[npc].discards}
        order = {npc: at for at, npc in enumerate(survey.lives)}
        return sorted(rows, key=lambda row: order[row["id"]])

    def _mode(self, mode: ModeOutline) -> dict[str, Any]:
        return {"path": self._texts(mode.path), "about": ", ".join(mode.description)}

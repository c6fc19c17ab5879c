"""A journal that may still be growing, and the answers to the served page's questions about it."""

import time
from collections.abc import Callable, Iterator
from heapq import nsmallest
from os import PathLike
from typing import Any
from uuid import uuid4

from retinue.inspector.archive import Archive, Extent
from retinue.inspector.close_up import CloseUp, changes_after, touched_by
from retinue.inspector.frames import FrameIndex
from retinue.inspector.gauges import Gauges
from retinue.inspector.history import Roll, has_npc, why_plan
from retinue.inspector.names import npc_of
from retinue.inspector.playback import Playback
from retinue.inspector.survey import Survey
from retinue.inspector.tracks import Track
from retinue.journal.lock import state_of_game
from retinue.model.commands import unknown_npc
from retinue.model.errors import JournalError, UsageError
from retinue.runtime.replay import Machines

_MOST_FOUND = 200
_HISTORY_AROUND = 200
_LONGEST_STRETCH, _LONGEST_PLOT = 1_000, 4_000
_READINGS = 125
_NEAR_TICKS, _CATCH_UP_SECONDS = 100, 0.2


class Follower:
    """Only the survey needs the whole journal. Every other answer is read from the nearest checkpoint."""

    def __init__(self, file: str | PathLike[str], machines: Callable[[], Machines] | None = None) -> None:
        self._archive, self._machines = Archive(file), machines
        self._game: _Game | None = None
        self._trouble = ""
        self._archive.extent()  # a file that is no journal is refused at once

    def read_on(self, seconds: float) -> bool:
        """Take the survey further. Returns whether there is more to read."""
        try:
            game = self._current()
            has_more, self._trouble = game is not None and game.read_on(time.monotonic() + seconds), ""
        except JournalError as error:
            has_more, self._trouble = False, f"The findings and histories stop short: {error}."
        return has_more

    def overview(self) -> dict[str, Any]:
        game = self._known()
        extent, survey = game.extent, game.survey
        if 0 < extent.last_tick - survey.tick <= _NEAR_TICKS:  # so that a page that follows has all of the last tick
            self.read_on(_CATCH_UP_SECONDS)
        return survey.overview(survey.ranked_findings()) | {
            "game": game.id,
            "read": min(survey.tick, extent.last_tick),
            "first": extent.first_tick,
            "last": extent.last_tick,
            "serial": extent.last_serial,
            "state": state_of_game(self._archive.path),
            "surveyed": survey.playback.serial,
            "opening": {"npc": survey.busiest(among_present=True)},
            "notes": [self._trouble] if self._trouble else [],
        }

    def findings(self, kind: str) -> list[dict[str, Any]]:
        survey = self._known().survey
        return survey.all_findings(kind, survey.ranked_findings())

    def roster(self) -> list[str]:
        return list(self._known().survey.timelines)

    def timelines(self, start: int, count: int) -> list[tuple[str, Track]]:
        """Of so many NPCs, from that place in the roster."""
        return list(self._known().survey.timelines.items())[start : start + count]

    def search(self, text: str) -> list[str]:
        """The shortest names that have the text, which include any that is the text."""
        sought = text.lower()
        found = (subject for subject in self._known().survey.subjects() if sought in subject.partition(":")[2].lower())
        return nsmallest(_MOST_FOUND, found, key=lambda subject: len(subject.partition(":")[2]))

    def subject(self, subject: str, role: str, start: int, end: int) -> dict[str, Any]:
        survey = self._known().survey
        thing = survey.inventory.describe(subject, start, end, _HISTORY_AROUND)
        known = {"isKnown": subject in survey.intervals.of or bool(thing) or subject in survey.subjects()}
        return survey.intervals.around(subject, role, start, end, _HISTORY_AROUND) | thing | known

    def npc(self, npc: str, start: int, end: int) -> dict[str, Any]:
        game = self._known()
        return game.chapter(npc, *game.within(start, end))

    def gauges(self, npc: str, start: int, end: int) -> dict[str, Any]:
        """The longer the stretch, the further apart are the readings."""
        game = self._known()
        return game.gauges(npc, *game.within(start, end, _LONGEST_PLOT), max((end - start + 1) // _READINGS, 1))

    def frames(self, start: int, end: int) -> list[int]:
        """The ticks of the frames that are shown in that stretch."""
        game = self._known()
        return [ref.tick for ref in game.frames.refs(game.extent, *game.within(start, end))]

    def frame(self, tick: int) -> dict[str, Any]:
        if tick > (game := self._known()).extent.last_tick:
            raise UsageError(f"{self._archive.name} ends at tick {game.extent.last_tick}")
        return game.frames.view(game.frames.refs(game.extent, tick, tick))

    def changes(self, npc: str, after: int) -> dict[str, Any]:
        """`after` is the `serial` of the last answer, or 0."""
        if npc not in (known := self._known().survey.timelines) and not has_npc(self._archive.path, npc_of(npc)):
            raise unknown_npc(npc_of(npc), map(npc_of, known))
        changes, serial = changes_after(self._archive, npc_of(npc), max(after, self._known().extent.marks[0].serial))
        return {"changes": changes, "serial": serial}

    def why_plan(self, npc: str, tick: int, action: str) -> str:
        if self._machines is None:
            raise UsageError("this needs the game's machines, and the server was given none")
        if (game := self._known()).machines is None:
            game.machines = self._machines()
        return why_plan(self._archive.path, npc_of(npc), game.machines, action or None, tick)

    def _known(self) -> "_Game":
        if (game := self._current()) is None:
            raise UsageError(f"{self._archive.name} has no ticks yet")
        return game

    def _current(self) -> "_Game | None":
        if (extent := self._archive.extent()) is None or extent.last_tick == 0:
            self._game = None
        elif self._game is None or not self._game.goes_on_as(extent):
            self._game = _Game(self._archive, extent)
        return self._game


class _Game:
    """What has been read of one game. Another may take its place under the same file name."""

    def __init__(self, archive: Archive, extent: Extent) -> None:
        self.id = uuid4().hex
        """When it changes, a page drops the answers that it has kept."""
        self._archive, self.extent = archive, extent
        self._landmarks = self._landmarks_in(extent)
        self.machines: Machines | None = None
        self.survey = Survey(archive, extent.marks[0], extent.first_tick)
        self.frames = FrameIndex(archive)
        self._roll = Roll(archive, extent.marks[0])
        self._surveying: Iterator[None] | None = None
        self._cursor: tuple[Playback, CloseUp] | None = None
        self._plotting: tuple[Playback, Gauges] | None = None

    def goes_on_as(self, extent: Extent) -> bool:
        """False if the file has another game now, or has dropped ticks that the survey has yet to read."""
        oldest = extent.marks[0]
        if self.survey.playback.serial < oldest.serial:
            return False
        if any(self._archive.landmark(at) != was for at, was in self._landmarks.items() if at > oldest.serial):
            return False
        if oldest != self.extent.marks[0]:
            self.survey.forget_before(extent.first_tick)
            self._roll = Roll(self._archive, oldest)
        if extent != self.extent:
            self._landmarks = self._landmarks_in(extent)
        self.extent = extent
        return True

    def _landmarks_in(self, extent: Extent) -> dict[int, object]:
        """The last batch alone will not do: a quiet tick is the same in any game."""
        serials = {min(extent.marks[0].serial + 1, extent.last_serial), extent.last_serial}
        return {serial: self._archive.landmark(serial) for serial in serials}

    def read_on(self, deadline: float) -> bool:
        surveying, self._surveying = self._surveying or self.survey.until(None), None
        for _ in surveying:
            if time.monotonic() >= deadline:
                self._surveying = surveying  # it has a page of batches in hand
                return True
        return False

    def within(self, start: int, end: int, longest: int = _LONGEST_STRETCH) -> tuple[int, int]:
        first, last = self.extent.first_tick, self.extent.last_tick
        if start > last or end < max(start, first) or end - start > longest:
            raise UsageError(f"ask for {longest:,} ticks at most, between {first} and {last}")
        return max(start, first), min(end, last)

    def chapter(self, name: str, start: int, end: int) -> dict[str, Any]:
        """It goes on from the last answer if that is the shorter way, as it is when the page plays or follows."""
        npc, mark, cursor = npc_of(name), self.extent.mark_by(start - 1), self._cursor
        self._cursor = None  # an error would leave it half way through a batch
        if cursor and cursor[1].npc == npc and cursor[1].start <= start and cursor[0].serial >= mark.serial:
            playback, close_up = cursor
            close_up.skip_to(start)
        else:
            playback = Playback(self._archive, mark, {npc})
            close_up = CloseUp(npc, playback, start, self._roll)
        for played in playback.until(end):
            close_up.look(touched_by(played, playback))
        self._cursor = playback, close_up
        return close_up.chapter(start, end)

    def gauges(self, name: str, start: int, end: int, stride: int) -> dict[str, Any]:
        """It too goes on from the last answer, if it can."""
        npc, mark, last = npc_of(name), self.extent.mark_by(start - 1), self._plotting
        self._plotting = None
        if not self._roll.has(npc):
            raise unknown_npc(npc, map(npc_of, self.survey.timelines))
        if (
            last
            and (last[1].npc, last[1].stride) == (npc, stride)
            and last[1].start <= start
            and last[0].serial >= mark.serial
        ):
            playback, gauges = last
            gauges.skip_to(start)
        else:
            playback = Playback(self._archive, mark, {npc})
            gauges = Gauges(npc, playback, start, stride)
        for _ in playback.until(end):
            gauges.look()
        self._plotting = playback, gauges
        return gauges.chapter(start, end)

"""The frames that a game recorded.

A game records a frame between two ticks, and the later one stores it. It shows the world as the earlier tick left it,
with that tick's commands carried out, so it is dated by the earlier.
"""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from msgspec.structs import asdict

from retinue.inspector.names import npc_subject
from retinue.inspector.reading.archive import Archive, Extent, tag_of
from retinue.journal.codec import unpack_frame, unpack_shapes
from retinue.journal.reader import Mark
from retinue.model.frames import Shape
from retinue.state.inputs import Pictured


class Shot(NamedTuple):
    """Where to find one frame."""

    tick: int
    serial: int
    size: int
    backdrop: bytes


@dataclass(slots=True)
class _Reel:
    """The shots from one checkpoint on, as far as they have been looked for."""

    serial: int
    tick: int
    backdrop: bytes
    had_frames: bool
    """Whether any was recorded before the checkpoint."""
    shots: list[Shot] = field(default_factory=list)


class Album:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._reels: dict[Mark, _Reel] = {}

    def shots(self, extent: Extent, start: int, end: int) -> list[Shot]:
        """Those that are shown in these ticks. So the first may be from earlier."""
        self._reels = {mark: reel for mark, reel in self._reels.items() if mark in extent.marks}
        shots: list[Shot] = []
        for mark, following in reversed(list(zip_longest(extent.marks, extent.marks[1:]))):
            if mark.tick <= end:
                until = end if following is None else min(end, following.tick - 1)
                reel = self._reel(mark, until)
                shots[:0] = [shot for shot in reel.shots if shot.tick <= until]
                if (shots and shots[0].tick <= start) or not reel.had_frames:
                    break
        return shots[max(bisect_right(shots, start, key=lambda shot: shot.tick) - 1, 0) :]

    def view(self, shots: Iterable[Shot]) -> dict[str, Any]:
        """Most shapes stay from one frame to the next, so each is given once, and frames list them by number."""
        numbers: dict[Shape, int] = {}
        backdrops: dict[bytes, int] = {}

        def numbered(shapes: list[Shape]) -> list[int]:
            return [numbers.setdefault(shape, len(numbers)) for shape in shapes]

        frames = []
        for shot in shots:
            frame = unpack_frame(self._pictures_in(self._archive.batch(shot.serial))[1][-1].frame)
            words = {"caption": frame.caption, "legend": list(frame.legend.items())}
            shapes = {"backdrop": backdrops.setdefault(shot.backdrop, len(backdrops)), "shapes": numbered(frame.shapes)}
            frames.append((shot.tick, {"width": frame.width, "height": frame.height, **words, **shapes}))
        return {
            "frames": frames,
            "backdrops": [numbered(unpack_shapes(packed)) for packed in backdrops],
            "shapes": list(map(_shape_view, numbers)),
        }

    def _reel(self, mark: Mark, until: int) -> _Reel:
        if mark not in self._reels:
            backdrop = self._archive.decode(self._archive.checkpoint(mark)["backdrop"], bytes)
            self._reels[mark] = _Reel(mark.serial, mark.tick - 1, backdrop, had_frames=bool(backdrop))
        reel = self._reels[mark]
        for serial, body in self._archive.batches(reel.serial) if reel.tick < until else ():
            tick, pictures = self._pictures_in(body)
            reel.serial, reel.tick = serial, tick - 1
            for picture in pictures:
                reel.backdrop = reel.backdrop if picture.backdrop is None else picture.backdrop
            if pictures:
                reel.shots.append(Shot(reel.tick, serial, len(pictures[-1].frame), reel.backdrop))
            if reel.tick >= until:
                break
        return reel

    def _pictures_in(self, body: bytes) -> tuple[int, list[Pictured]]:
        return self._archive.inputs_in(body, Pictured)


def _shape_view(shape: Shape) -> dict[str, Any]:
    view = asdict(shape) | {"kind": tag_of(shape)}
    npc, thing = view.pop("npc", None), view.pop("thing", None)
    subjects = [npc_subject(npc)] * (npc is not None) + [f"thing:{thing}"] * (thing is not None)
    return view | {"subjects": subjects} if subjects else view

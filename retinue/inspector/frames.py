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

from retinue.inspector.archive import Archive, Extent
from retinue.inspector.names import npc_subject
from retinue.journal.codec import unpack_frame, unpack_shapes
from retinue.journal.reader import Mark
from retinue.model.frames import Shape
from retinue.state.inputs import Pictured


class FrameRef(NamedTuple):
    """Where to find one frame."""

    tick: int
    serial: int
    size: int
    backdrop: bytes


@dataclass(slots=True)
class _Stretch:
    """The frames from one checkpoint on, as far as they have been looked for."""

    serial: int
    tick: int
    backdrop: bytes
    had_frames: bool
    """Whether any was recorded before the checkpoint."""
    refs: list[FrameRef] = field(default_factory=list)


class FrameIndex:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._stretches: dict[Mark, _Stretch] = {}

    def refs(self, extent: Extent, start: int, end: int) -> list[FrameRef]:
        """Those that are shown in these ticks. So the first may be from earlier."""
        self._stretches = {mark: stretch for mark, stretch in self._stretches.items() if mark in extent.marks}
        refs: list[FrameRef] = []
        for mark, following in reversed(list(zip_longest(extent.marks, extent.marks[1:]))):
            if mark.tick <= end:
                until = end if following is None else min(end, following.tick - 1)
                stretch = self._stretch(mark, until)
                refs[:0] = [ref for ref in stretch.refs if ref.tick <= until]
                if (refs and refs[0].tick <= start) or not stretch.had_frames:
                    break
        return refs[max(bisect_right(refs, start, key=lambda ref: ref.tick) - 1, 0) :]

    def view(self, refs: Iterable[FrameRef]) -> dict[str, Any]:
        """Most shapes stay from one frame to the next, so each is given once, and frames list them by number."""
        numbers: dict[Shape, int] = {}
        backdrops: dict[bytes, int] = {}

        def numbered(shapes: list[Shape]) -> list[int]:
            return [numbers.setdefault(shape, len(numbers)) for shape in shapes]

        frames = []
        for ref in refs:
            _, pictures = self._archive.inputs_in(self._archive.batch(ref.serial), Pictured)
            frame = unpack_frame(pictures[-1].frame)
            words = {"caption": frame.caption, "legend": list(frame.legend.items())}
            shapes = {"backdrop": backdrops.setdefault(ref.backdrop, len(backdrops)), "shapes": numbered(frame.shapes)}
            frames.append((ref.tick, {"width": frame.width, "height": frame.height, **words, **shapes}))
        return {
            "frames": frames,
            "backdrops": [numbered(unpack_shapes(packed)) for packed in backdrops],
            "shapes": list(map(_shape_view, numbers)),
        }

    def _stretch(self, mark: Mark, until: int) -> _Stretch:
        if mark not in self._stretches:
            backdrop = self._archive.decode(self._archive.checkpoint(mark)["backdrop"], bytes)
            self._stretches[mark] = _Stretch(mark.serial, mark.tick - 1, backdrop, had_frames=bool(backdrop))
        stretch = self._stretches[mark]
        for serial, body in self._archive.batches(stretch.serial) if stretch.tick < until else ():
            tick, pictures = self._archive.inputs_in(body, Pictured)
            stretch.serial, stretch.tick = serial, tick - 1
            for picture in pictures:
                stretch.backdrop = stretch.backdrop if picture.backdrop is None else picture.backdrop
            if pictures:
                stretch.refs.append(FrameRef(stretch.tick, serial, len(pictures[-1].frame), stretch.backdrop))
            if stretch.tick >= until:
                break
        return stretch


def _shape_view(shape: Shape) -> dict[str, Any]:
    view = asdict(shape) | {"kind": shape.__struct_config__.tag}
    npc, thing = view.pop("npc", None), view.pop("thing", None)
    subjects = [npc_subject(npc)] * (npc is not None) + [f"thing:{thing}"] * (thing is not None)
    return view | {"subjects": subjects} if subjects else view

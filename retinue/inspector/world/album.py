"""The frames that a game recorded.

A game records a frame between two ticks, and the later one stores it. It shows the world as the earlier tick left it,
with that tick's commands carried out, so it is dated by the earlier.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import asdict

from retinue.inspector.names import npc_subject
from retinue.inspector.reading.archive import Archive, Extent, tag_of
from retinue.journal.pictures import unpack_frame, unpack_shapes
from retinue.journal.reader import Mark
from retinue.model.frames import Shape
from retinue.state.inputs import Pictured


class Shot(NamedTuple):
    tick: int
    frame: bytes
    backdrop: bytes


class Album:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._last_before: dict[Mark, Shot | None] = {}

    def shots(self, extent: Extent, start: int, end: int) -> Iterator[Shot]:
        """Those that are shown in these ticks. So the first may be from earlier."""
        mark = extent.mark_by(start)
        opening, later = None, self._shots_from(mark, end)
        following = []
        for shot in later:
            if shot.tick > start:
                following.append(shot)
                break
            opening = shot
        if opening := opening or self._shot_before(extent, mark):
            yield opening
        yield from following
        yield from later

    def _shot_before(self, extent: Extent, mark: Mark) -> Shot | None:
        known = self._last_before = {at: shot for at, shot in self._last_before.items() if at in extent.marks}
        shot, later = None, mark
        for earlier in reversed(extent.marks[: extent.marks.index(mark)]):
            if later in known or not self._backdrop_at(later):  # the first frame of all brings a backdrop
                shot = known.get(later)
                break
            if found := list(self._shots_from(earlier, later.tick - 1)):
                shot = found[-1]
                break
            later = earlier
        known[mark] = shot
        return shot

    def _shots_from(self, mark: Mark, end: int) -> Iterator[Shot]:
        backdrop = self._backdrop_at(mark)
        for _, body in self._archive.batches(mark.serial):
            tick, pictures = self._archive.inputs_in(body, Pictured)
            if tick - 1 > end:
                return
            for picture in pictures:
                assert isinstance(picture, Pictured)
                backdrop = backdrop if picture.backdrop is None else picture.backdrop
                yield Shot(tick - 1, picture.frame, backdrop)

    def _backdrop_at(self, mark: Mark) -> bytes:
        return self._archive.decode(self._archive.checkpoint(mark)["backdrop"], bytes)


def frames_view(shots: Iterable[Shot]) -> dict[str, Any]:
    """Most shapes stay from one frame to the next, so each is given once, and frames list them by number."""
    numbers: dict[Shape, int] = {}
    backdrops: dict[bytes, int] = {}

    def numbered(shapes: list[Shape]) -> list[int]:
        return [numbers.setdefault(shape, len(numbers)) for shape in shapes]

    frames = []
    for shot in shots:
        frame, backdrop = unpack_frame(shot.frame), backdrops.setdefault(shot.backdrop, len(backdrops))
        words = {"caption": frame.caption, "legend": list(frame.legend.items())}
        shapes = {"backdrop": backdrop, "shapes": numbered(frame.shapes)}
        frames.append((shot.tick, {"width": frame.width, "height": frame.height, **words, **shapes}))
    return {
        "frames": frames,
        "backdrops": [numbered(unpack_shapes(packed)) for packed in backdrops],
        "shapes": list(map(_shape_view, numbers)),
    }


def _shape_view(shape: Shape) -> dict[str, Any]:
    view = asdict(shape) | {"kind": tag_of(shape)}
    npc, thing = view.pop("npc", None), view.pop("thing", None)
    subjects = [npc_subject(npc)] * (npc is not None) + [f"thing:{thing}"] * (thing is not None)
    return view | {"subjects": subjects} if subjects else view

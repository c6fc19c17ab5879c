"""Registered data, and finding out which of it nothing needs any more."""

from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from itertools import chain
from weakref import ref

from retinue.model.packing import pack
from retinue.model.values import STATIC_NAME, Keep, Static, freeze
from retinue.runtime.intake import Intake
from retinue.state.crowd import Crowd
from retinue.state.inputs import Registered

LOOK_EVERY = 500
_MINDS_FOR_EACH = 500
"""A look may read every mind, so a larger crowd lets more data be registered between two."""


class Statics:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._crowd = intake, intake.scheduler.crowd
        self._held: dict[str, ref[Static]] = {}
        """Not a `WeakValueDictionary`, in whose callback a Ctrl-C would be lost."""
        self._inherited = set(self._crowd.statics)
        """What was loaded. The game may have stored the names, so these stay until it registers something new."""
        self._look_at = 0
        self._inner_names: dict[str, set[str]] = {}

    def register(self, data: object) -> str:
        self._intake.check_thread()
        frozen = freeze(data, Keep.NONE)
        name = f"static:{sha256(pack(frozen)).hexdigest()[:32]}"
        handle = self.handle(name)
        self._inherited.discard(name)
        if name not in self._crowd.statics:
            self._inherited.clear()
            self._intake.feed(Registered(name, frozen))
        return handle

    def handle(self, name: str) -> Static:
        if (held := self._held.get(name)) is None or (handle := held()) is None:
            self._held[name] = ref(handle := Static(name), partial(self._held.pop, name))
        return handle

    def named_in(self, stored: object) -> list[str]:
        """The data that it names, and that such data names in turn."""
        statics = self._crowd.statics
        names = sorted(_names_in(stored) & statics.keys()) if statics else []
        for name in names:  # which grows meanwhile
            names += sorted((self._names_inside(self._crowd, name) & statics.keys()).difference(names))
        return names

    def is_due(self, tick: int) -> bool:
        return len(self._crowd.statics) > self._look_at or tick % LOOK_EVERY == 0

    def unused(self, crowd: Crowd) -> tuple[str, ...]:
        """What the game does not hold, and nothing that is stored names."""
        unused = crowd.statics.keys() - self._held.keys() - self._inherited
        kept = [name for name in crowd.statics if name not in unused]
        for names in self._mentions(crowd, kept) if unused else ():
            kept += unused & names
            unused -= names
            if not unused:
                break
        self._inner_names = {name: self._inner_names[name] for name in kept if name in self._inner_names}
        self._look_at = len(kept) * 5 // 4 + 2 + len(crowd.minds) // _MINDS_FOR_EACH
        return tuple(sorted(unused))

    def _mentions(self, crowd: Crowd, kept: list[str]) -> Iterator[set[str]]:
        for part in chain([crowd.shared, crowd.outbox, crowd.outlines], crowd.minds.values(), _stored_apart(crowd)):
            yield _names_in(part)
        for name in kept:  # which grows meanwhile, as data may name other data
            yield self._names_inside(crowd, name)

    def _names_inside(self, crowd: Crowd, name: str) -> set[str]:
        if name not in self._inner_names:
            self._inner_names[name] = _names_in(crowd.statics[name])
        return self._inner_names[name]


def _stored_apart(crowd: Crowd) -> Iterator[object]:
    yield crowd.tables.stored()
    yield crowd.pinned.stored()


def _names_in(stored: object) -> set[str]:
    return set(STATIC_NAME.findall(pack(stored).decode("latin-1")))

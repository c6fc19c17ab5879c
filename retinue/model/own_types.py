"""Finding the game's classes by their tags: to give values back as themselves, and to follow a patch to an enum."""

from collections.abc import Iterable
from contextvars import ContextVar
from enum import Enum
from itertools import chain, repeat
from operator import is_
from typing import Any

from retinue.model.kinds import Entries, Items, Kind, Member, Misfit, Parts, Record, classes_in, is_own_class, kind_held
from retinue.model.tagged import Tagged, label_of, tagged
from retinue.model.values import Keyed, Value, freeze

GONE: Any = object()
"""In place of a member that its enum no longer has."""
COPY: ContextVar[object] = ContextVar("retinue copy", default=None)
"""A worker's copy of the game's code, while it runs. Its enums and records have this as `__retinue_copy__`."""
PLAIN = frozenset({type(None), bool, int, float, str})


class OwnTypes:
    """The classes that a machine names come first. Any other is looked for among those that the program has defined."""

    def __init__(self, kinds: Iterable[Kind | None] = (), examples: Iterable[Tagged] = ()) -> None:
        self._kinds = classes_in(*kinds)
        named = [*(value.cls for value in examples if value.cls), *self._kinds]
        self._named = {label_of(cls): cls for cls in named}
        self._defined: dict[int, type | None] = {}

    def revive(self, value: Value) -> Any:
        """With the game's own objects for the tagged values in it. One whose class is not to be found stays plain."""
        if type(value) is tuple:
            items = value if PLAIN.issuperset(map(type, value)) else tuple(map(self.revive, value))
            return value if items is value or all(map(is_, items, value)) else items
        if type(value) is Keyed:
            return Keyed({self.revive(key): self.revive(item) for key, item in value.items()})
        if not isinstance(value, Tagged):
            return value
        if value.tag.member is None:
            plain = self.revive(value.plain)
            return kind.revive(plain) if (kind := self._kind_of(value, value.cls)) else plain
        try:
            return kind.build(value) if (kind := self._kind_of(value, value.cls)) else value.plain
        except Misfit:
            return None

    def renew(self, value: Value, kind: Kind | None, lost: list[str]) -> Value:
        """A stored value with each member as its enum now has it, or `GONE`. `lost` gains the names that are gone.

        A dict loses such an entry, and a list of members such an item. In any other tuple it becomes None.
        """
        if isinstance(value, Tagged) and value.tag.member is None:
            items = self.renew(value.plain, kind or self._kind_of(value), lost)
            return items if items is GONE else tagged(items, value.tag)
        if isinstance(kind, Member) or isinstance(value, Tagged):
            return self._renew_member(value, kind if isinstance(kind, Member) else self._kind_of(value), lost)
        if type(value) is tuple:
            return self._renew_items(value, kind, lost)
        if type(value) is not Keyed:
            return value
        of_key, of_entry = (kind.key, kind.entry) if isinstance(kind, Entries) else (None, None)
        pairs = ((self.renew(key, of_key, lost), self.renew(entry, of_entry, lost)) for key, entry in value.items())
        return Keyed({key: entry for key, entry in pairs if key is not GONE and entry is not GONE})

    def _renew_member(self, value: Value, kind: Kind | None, lost: list[str]) -> Value:
        try:
            return value if kind is None or value is None else freeze(kind.build(value))
        except Misfit as error:
            lost.append(str(error))
            return GONE

    def _renew_items(self, value: tuple[Value, ...], kind: Kind | None, lost: list[str]) -> Value:
        if isinstance(kind, Items):
            return tuple([new for item in value if (new := self.renew(item, kind.item, lost)) is not GONE])
        kinds = kind.fields.values() if isinstance(kind, Record) else kind.parts if isinstance(kind, Parts) else ()
        items = [self.renew(item, its, lost) for item, its in zip(value, chain(kinds, repeat(None)), strict=False)]
        if not isinstance(kind, Record):
            return tuple([None if item is GONE else item for item in items])
        try:
            named = zip(kind.fields, items, strict=False)
            return tuple([freeze(kind.default_of(name, value)) if item is GONE else item for name, item in named])
        except Misfit:
            return GONE

    def _kind_of(self, value: Tagged, made_by: type | None = None) -> Kind | None:
        label = value.tag.label
        if (cls := self._named.get(label) or made_by) is None or _is_foreign(cls):
            if label not in self._defined:
                found = _subclasses(object if value.tag.member is None else Enum)
                same = [cls for cls in found if is_own_class(cls) and label_of(cls) == label and not _is_foreign(cls)]
                self._defined[label] = same[-1] if same else None  # a reload defines it anew
            cls = self._defined[label]
        if cls is not None and cls not in self._kinds:
            self._kinds[cls] = kind_held(cls)
        return None if cls is None else self._kinds[cls]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return OwnTypes, ()


def _is_foreign(cls: type) -> bool:
    """Workers copy the game's classes, names and all, and those on threads do so in the game's own process."""
    return vars(cls).get("__retinue_copy__") not in (None, COPY.get())


def _subclasses(base: type) -> Iterable[type]:
    """At any depth. Those of one class come in the order in which they were defined."""
    found, waiting = dict[int, type](), [base]
    for cls in waiting:
        if id(cls) not in found:
            found[id(cls)] = cls
            waiting += type.__subclasses__(cls)
    return found.values()

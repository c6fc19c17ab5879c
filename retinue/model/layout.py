"""The columns of a table of things."""

from msgspec import Struct

from retinue.model.values import Value

CLAIMS, SEEN_AT, FIRST_FIELD = 0, 1, 2
"""A row holds the claims on a thing, the tick at which it was last seen, and then its fields."""


class Layout(Struct, frozen=True, array_like=True, dict=True, cache_hash=True):
    """What is stored about a table beside its rows."""

    fields: tuple[str, ...]
    defaults: tuple[Value, ...]
    position: str | None = None
    forget_after: int | None = None

    def __post_init__(self) -> None:
        self.__dict__["columns"] = {field: at for at, field in enumerate(("seen_at", *self.fields), SEEN_AT)}

    @property
    def columns(self) -> dict[str, int]:
        columns: dict[str, int] = self.__dict__["columns"]
        return columns

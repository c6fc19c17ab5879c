"""A picture of the world, as shapes and labels that any viewer can draw. Units are the scenario's own; y runs down."""

from typing import TypeAlias

from msgspec import Struct

from retinue.model.commands import NpcId


class _Shape(Struct, frozen=True, array_like=True):
    pass


class Box(_Shape, frozen=True, tag="box"):
    """A filled rectangle, from its top left corner."""

    x: float
    y: float
    width: float
    height: float
    colour: str
    """As in CSS: "#rrggbb" or a name."""
    thing: str | None = None
    """What a click on it shows in the inspector, by its name there: "items[17]", "well" or "bed[2] of squad red"."""


class Dot(_Shape, frozen=True, tag="dot"):
    """A filled circle."""

    x: float
    y: float
    radius: float
    colour: str
    npc: NpcId | None = None
    """Whose mode and plan to show on hover."""
    thing: str | None = None
    """As for a `Box`."""


class Line(_Shape, frozen=True, tag="line"):
    """A straight line between two points."""

    start: tuple[float, float]
    end: tuple[float, float]
    colour: str


class Polygon(_Shape, frozen=True, tag="polygon"):
    """A filled shape with straight sides."""

    corners: tuple[tuple[float, float], ...]
    colour: str
    thing: str | None = None
    """As for a `Box`."""


class Label(_Shape, frozen=True, tag="label"):
    """Centred on its point. A viewer leaves it out when `size`, its height, would be too small to read."""

    x: float
    y: float
    text: str
    size: float
    colour: str = "#e8e6df"


Shape: TypeAlias = Box | Dot | Line | Polygon | Label
"""Anything that a `Frame` can hold."""


class Frame(Struct, frozen=True):
    """One picture of a world that is `width` by `height`."""

    width: float
    height: float
    shapes: list[Shape]
    """Later shapes cover earlier ones."""
    caption: str = ""
    legend: dict[str, str] = {}
    """What each colour means, by its meaning."""
    keys: str = ""
    """A line of help on the scenario's own keys."""
    backdrop: list[Shape] = []
    """Shapes under the others. Give the same list in every frame, and it is drawn and stored once."""

"""Where a shared fact is stored: with the world, or with a squad."""

from collections.abc import Mapping

from retinue.model.declarations import Declaration
from retinue.model.values import Value
from retinue.state.mind import Mind

WORLD = "world"


def squad_scope(squad: str) -> str:
    return f"squad {squad}"


def scope_of(declaration: Declaration, mind: Mind) -> str:
    return WORLD if declaration.shared == WORLD else squad_scope(mind.squad)


def shared_value(declaration: Declaration, values: Mapping[str, Value]) -> Value:
    """The default stands in for a fact that was never shared, or that a patch has given another type."""
    value = values.get(declaration.name, declaration.default)
    return value if declaration.is_like_default(value) else declaration.default

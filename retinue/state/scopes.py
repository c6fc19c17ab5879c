"""Where a shared fact or a table is stored: with the world, a squad or one NPC."""

from collections.abc import Mapping

from retinue.model.declarations import Declaration
from retinue.model.values import Value
from retinue.state.mind import Mind

WORLD = "world"


def squad_scope(squad: str) -> str:
    return f"squad {squad}"


def npc_scope(mind: Mind) -> str:
    return f"npc {mind.instance}"


def scope_of(declaration: Declaration, mind: Mind) -> str:
    return scope_for(declaration.shared, mind)


def scope_for(known_by: str | None, mind: Mind) -> str:
    return WORLD if known_by == WORLD else squad_scope(mind.squad) if known_by == "squad" else npc_scope(mind)


def shared_value(declaration: Declaration, values: Mapping[str, Value]) -> Value:
    """The default stands in for a fact that was never shared, or that a patch has given another type."""
    value = values.get(declaration.name, declaration.default)
    return value if declaration.is_like_default(value) else declaration.default


def scopes_in_reach(mind: Mind) -> tuple[str, ...]:
    return WORLD, squad_scope(mind.squad), npc_scope(mind)

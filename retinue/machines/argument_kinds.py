"""Which arguments of a machine's commands are the game's own types."""

from collections.abc import Iterable, Iterator

from retinue.machines.modes import Mode
from retinue.model.errors import DefinitionError
from retinue.model.kinds import Kind, Kinds
from retinue.model.view import kind_of


def argument_kinds(modes: Iterable[Mode]) -> dict[str, Kinds]:
    """By the command's name, for those that have any."""
    found: dict[str, dict[int, Kind]] = {}
    for name, kinds in (signature for mode in modes for signature in _signatures(mode)):
        for at, kind in enumerate(kinds):
            if kind is not None and found.setdefault(name, {}).setdefault(at, kind) != kind:
                raise DefinitionError(
                    f"argument {at + 1} of {name!r} has two different types; give each of the two steps its own name"
                )
    return {name: tuple(map(kinds.get, range(max(kinds) + 1))) for name, kinds in found.items()}


def _signatures(mode: Mode) -> Iterator[tuple[str, Kinds]]:
    for action in mode.actions.values():
        yield action.name, action._kinds
    for step in mode.steps if mode.operands else ():
        yield step.name, tuple(map(kind_of, step.args))

"""Giving commands their arguments as the game's own types. The journal keeps the plain data."""

from collections.abc import Mapping

from msgspec.structs import replace

from retinue.machines.chart import Chart
from retinue.model.commands import Command
from retinue.model.kinds import Kinds, revived
from retinue.state.crowd import Crowd
from retinue.state.entries.steps import issuer_of


class Arguments:
    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self.kinds: dict[int, Mapping[str, Kinds]] = {}
        """By instance, of the NPCs that have any. A removed NPC's last commands still need them."""
        self._removed: list[int] = []

    def learn(self, instance: int, chart: Chart) -> None:
        if chart.argument_kinds:
            self.kinds[instance] = chart.argument_kinds
        else:
            self.kinds.pop(instance, None)

    def note_removed(self, instance: int) -> None:
        if instance in self.kinds:
            self._removed.append(instance)

    def revive(self, commands: list[Command]) -> list[Command]:
        given = [self._revived(command) if command.args else command for command in commands]
        for instance in self._removed:
            if instance not in self._crowd.minds:
                del self.kinds[instance]
        self._removed = [instance for instance in self._removed if instance in self.kinds]
        return given

    def _revived(self, command: Command) -> Command:
        kinds = self.kinds.get(issuer_of(command.id), {}).get(command.name)
        return replace(command, args=revived(kinds, command.args)) if kinds else command

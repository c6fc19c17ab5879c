"""`retinue run --reload`: giving the NPCs new machines whenever a scenario's code is saved."""

import importlib
import sys
import time
import traceback
from pathlib import Path
from types import ModuleType

from retinue import Machine, RetinueError, Runtime, UsageError
from retinue.cli.loading import find_scenario
from retinue.datafiles import Source
from retinue.machines.machine import chart_of
from retinue.model.text import printable
from retinue.scenarios import Scenario
from retinue.scenarios.playing import options_in

_LOOK_SECONDS = 0.2


class Watcher:
    """The world runs on in the code with which it started. A second one, in the new code, only supplies machines."""

    def __init__(self, reference: str, kind: type[Scenario], npcs: int | None, source: Source | None) -> None:
        self._reference = reference
        self._options = kind.default_npcs if npcs is None else npcs, source
        """As the user gave them. A scenario's own `npcs` may be another number, such as that of a file's units."""
        self._folder = Path(sys.modules[kind.__module__].__file__ or "").resolve().parent
        self._saved = _times_of(self._modules())
        self._next_look = 0.0
        self._newest: Scenario | None = None
        self._served = 0
        """NPCs of a later instance were spawned by the old world, with its machines."""

    def look(self, game: Scenario, ai: Runtime) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + _LOOK_SECONDS
        latest = max((npc.instance for npc in ai.npcs.values()), default=0)
        has_changed = self._saved != (saved := {file: _time_of(file) for file in self._saved})
        if has_changed or (self._newest is not None and latest > self._served):
            self._saved, self._served = saved, latest
            try:
                newest = self._rebuilt(game, ai, has_changed)
                ai.reload(lambda npc: _with_same_tables(ai.npcs[npc].machine, newest.machine_for(npc)))
            except Exception as error:
                print(printable(f"tick {ai.now}: not reloaded: {_in_words(error, self._folder)}"), file=sys.stderr)
            else:
                self._newest = newest
                print(f"tick {ai.now}: reloaded", file=sys.stderr)

    def _rebuilt(self, game: Scenario, ai: Runtime, has_changed: bool) -> Scenario:
        kind = self._imported_again() if has_changed or self._newest is None else type(self._newest)
        npcs, source = options_in(ai.game_state) if ai.game_state else self._options
        rebuilt = kind(game.seed, npcs, *([source] if source else []))
        rebuilt.load(game.dump())
        return rebuilt

    def _imported_again(self) -> type[Scenario]:
        old = self._modules()
        for name, module in old.items():
            del sys.modules[name]
            if cached := getattr(module, "__cached__", None):  # it goes by whole seconds, and could pass for fresh
                Path(cached).unlink(missing_ok=True)
        importlib.invalidate_caches()
        try:
            return find_scenario(self._reference)[0]
        except Exception:
            sys.modules.update(old)
            raise
        finally:
            self._saved = _times_of(self._modules()) | self._saved

    def _modules(self) -> dict[str, ModuleType]:
        """Those that were imported from the scenario's folder, but not from an environment inside it."""
        files = {name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}
        return {
            name: sys.modules[name]
            for name, file in files.items()
            if file and name != "__main__" and _is_the_games(Path(file).resolve(), self._folder)
        }


def _is_the_games(file: Path, folder: Path) -> bool:
    library = Path(__file__).resolve().parents[1]
    if folder.is_relative_to(library):
        return file.is_relative_to(folder)
    return (
        file.is_file()
        and file.is_relative_to(folder)
        and not (file.is_relative_to(library) or file.is_relative_to(sys.prefix))
    )


def _times_of(modules: dict[str, ModuleType]) -> dict[Path, int | None]:
    return {(file := Path(module.__file__ or "")): _time_of(file) for module in modules.values()}


def _time_of(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:  # an editor is replacing it
        return None


def _with_same_tables(old: Machine, new: Machine) -> Machine:
    before = {declaration.name: declaration.table for declaration in chart_of(old).tables}
    for declaration in chart_of(new).tables:
        if (rules := before.get(declaration.name)) and declaration.table and rules.layout != declaration.table.layout:
            raise UsageError(f"the table {declaration.name!r} has changed, and the world needs a restart for that")
    return new


def _in_words(error: Exception, folder: Path) -> str:
    """With the last line of the game's own code on the way to its cause."""
    while isinstance(error.__cause__, Exception):
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{f.filename}, line {f.lineno}: " for f in frames if _is_the_games(Path(f.filename).resolve(), folder)]
    return f"{''.join(places[-1:])}{'' if isinstance(error, RetinueError) else f'{type(error).__name__}: '}{error}"

"""`retinue inspect --serve`."""

import contextlib
import sys
from functools import cache
from pathlib import Path

import psutil

from retinue import UsageError
from retinue.cli.loading import find_machines
from retinue.inspector.following import Follower
from retinue.model.text import printable


def serve_journal(file: Path, port: int, game: str | None) -> None:
    """Until Ctrl-C."""
    try:
        from retinue.inspector.server import LOOPBACK, listen, server_for
    except ModuleNotFoundError as error:
        raise UsageError(f'--serve needs {error.name}; in Retinue\'s folder, run: pip install ".[serve]"') from None
    machines = cache(lambda: find_machines(file, game))
    follower = Follower(file, machines)
    if game is not None:  # a mistake in it is found now
        machines()
    with listen(port) as listening, contextlib.suppress(KeyboardInterrupt):
        _give_way()
        address = f"http://{LOOPBACK}:{listening.getsockname()[1]}/"
        print(printable(f"following {file} at {address} until Ctrl-C"), flush=True)
        server_for(follower).run([listening])


def _give_way() -> None:
    """When the processors are all busy, the game goes first."""
    process = psutil.Process()
    process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else max(process.nice(), 10))

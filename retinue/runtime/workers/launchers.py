"""What a worker asks of its process, and which way of starting one suits this system."""

import sys
from typing import Protocol

from retinue.runtime.workers.child import Preparing, Reply
from retinue.runtime.workers.forking import ForkLauncher
from retinue.runtime.workers.spawning import SpawnLauncher

CAN_FORK = sys.platform == "linux"
"""Windows has no fork, and macOS's own libraries may crash after one."""


class Process(Protocol):
    """One thread drives it, and any may end it. `EOFError` or `OSError` means that it is lost."""

    def await_ready(self) -> None: ...

    def send(self, message: object) -> None: ...

    def receive(self, seconds: float | None) -> Reply | Preparing | None:
        """None if nothing has come in that time."""

    def nudge(self) -> None: ...

    def end(self) -> None:
        """With the programs that its planners have started."""


class Launcher(Protocol):
    """Its processes end with the game, however that ends."""

    def warm_up(self) -> None:
        """Begin, without waiting, whatever can be done before the first launch."""

    def launch(self, cache_size: int, is_express: bool) -> Process: ...

    def close(self) -> None: ...


def make_launcher() -> Launcher:
    is_packaged = getattr(sys, "frozen", False)  # then there is no interpreter to run a fork server
    return ForkLauncher() if CAN_FORK and not is_packaged else SpawnLauncher(is_packaged)

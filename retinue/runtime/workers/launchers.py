"""Starting worker processes, and the game's end of the lines to each. `child.py` is the other end.

The game itself is never forked, and its program is never run again. Nor is `multiprocessing` used to start anything:
it would do one or the other, and would count our processes among the game's own.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import psutil

from retinue.forks import kept_from_children
from retinue.runtime.workers import child, reaper
from retinue.runtime.workers.child import Channel, Preparing, Reply, Role, Setup, Sockets
from retinue.runtime.workers.overtime import CpuUse
from retinue.runtime.workers.reaper import kill_tree

CAN_FORK = sys.platform == "linux"
"""Windows has no fork, and macOS's own libraries may crash after one."""

_PYTHONS_NAME = re.compile(r"(platform-)?python[\d.]*([dtw]*|_d|-dbg)(\.exe)?", re.IGNORECASE)
_FLAGS = {
    "bytes_warning": "b",
    "dont_write_bytecode": "B",
    "ignore_environment": "E",
    "isolated": "I",
    "no_site": "S",
    "no_user_site": "s",
    "optimize": "O",
    "safe_path": "P",
    "verbose": "v",
}
_PREAMBLE = "import sys; sys.path[:] = sys.argv[3:]; import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
_DYING_SECONDS, _ASKING_SECONDS = 1, 10
_MOST_PRINTED = 1 << 20
"""More bytes than a socket holds, so that one read takes all that was printed before a message."""


def _folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # it has been deleted
        return os.curdir


_FIRST_FOLDER = _folder()
"""What "" in `sys.path` meant when the game imported its modules."""


def has_python() -> bool:
    """Whether `sys.executable` is a Python like this one. In an engine or a packaged game, it may be the game."""
    if getattr(sys, "frozen", False) or not _is_python(sys.executable):
        return False
    with contextlib.suppress(psutil.Error):
        if _is_python(psutil.Process().exe()):
            return True
    # An embedded interpreter takes the first Python on the PATH for itself, whatever its version.
    asking = [sys.executable, "-I", "-S", "-c", "import sys; print(sys.implementation.cache_tag)"]
    try:
        done = subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASKING_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.stdout.strip() == sys.implementation.cache_tag.encode()


def _is_python(file: str | None) -> bool:
    return bool(file and os.access(file, os.X_OK) and _PYTHONS_NAME.fullmatch(Path(os.path.realpath(file)).name))


def can_launch() -> bool:
    return _packaged_flag() is not None or has_python()


def _packaged_flag() -> str | None:
    """Our hook for PyInstaller leaves it. Given that, the game's file runs `child.main` in place of the game."""
    return getattr(sys, "_retinue_worker_flag", None)


def _start(role: Role, ends: Iterable[socket.socket]) -> "subprocess.Popen[bytes]":
    handles = [end.fileno() for end in ends]
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL}
    if sys.__stdout__ is None or sys.__stderr__ is None:  # a game with no console has none to hand down
        options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        options["startupinfo"] = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
    else:
        options["pass_fds"] = handles
    return subprocess.Popen(_command(role, ",".join(map(str, handles))), **options)


def _command(role: Role, handles: str) -> list[str]:
    if (flag := _packaged_flag()) is not None:
        return [sys.executable, flag, role, handles]
    program = f"from {child.__name__} import main; main(*sys.argv[1:3])"
    if role == "reaper":
        program = f"import runpy; runpy.run_path({reaper.__file__!r}, run_name='__main__')"
    return [sys.executable, *_interpreter_flags(), "-c", f"{_PREAMBLE}; {program}", role, handles, *_import_path()]


def _interpreter_flags() -> list[str]:
    flags = [f"-{letter * count}" for name, letter in _FLAGS.items() if (count := getattr(sys.flags, name))]
    flags += [f"-W{option}" for option in sys.warnoptions]
    return flags + [f"-X{name}" if value is True else f"-X{name}={value}" for name, value in sys._xoptions.items()]


def _import_path() -> list[str]:
    return [folder or _FIRST_FOLDER for folder in sys.path if isinstance(folder, str)]


def _socket_pair(ours: contextlib.ExitStack, theirs: contextlib.ExitStack) -> tuple[socket.socket, socket.socket]:
    """Each end is closed with its stack."""
    first, second = socket.socketpair()
    for end in (ours.enter_context(first), theirs.enter_context(second)):
        end.setblocking(True)  # whatever the game's default timeout
        if sys.platform == "win32":  # where they are TCP
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return first, second


def _kill(popen: "subprocess.Popen[bytes]") -> None:
    if popen.poll() is None:
        with contextlib.suppress(psutil.Error):
            kill_tree(psutil.Process(popen.pid))
    popen.wait()


class Launcher:
    """Its processes end with the game, however that ends.

    One of them, the *keeper*, sees to that when its socket to the game closes. It is the fork server or the reaper.
    """

    def __init__(self) -> None:
        self._forks = CAN_FORK
        self._lock, self._printing = threading.RLock(), threading.RLock()
        self._keeper: subprocess.Popen[bytes] | None = None
        self._processes: weakref.WeakSet[Process] = weakref.WeakSet()
        self._closed = False
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(kept_from_children(self._let_go, self._lock, self._printing))

    def warm_up(self) -> None:
        """Begin, without waiting, whatever can be done before the first launch."""
        with self._lock, contextlib.suppress(OSError):  # `launch` will try again, and that is reported
            self._start_keeper()

    def launch(self, cache_size: int, is_express: bool) -> "Process":
        inherited = (_folder(), dict(os.environ), _import_path(), sys.argv, sys.getrecursionlimit())
        with self._lock, contextlib.ExitStack() as on_failure, contextlib.ExitStack() as once_sent:
            if self._closed:
                raise EOFError
            if self._keeper is None or self._keeper.poll() is not None:
                self._end_keeper()
                self._start_keeper()
            ours, theirs = zip(*(_socket_pair(on_failure, once_sent) for _ in Sockets._fields), strict=True)
            popen = None if self._forks else _start("worker", theirs)
            with contextlib.suppress(ConnectionError):  # if the keeper has just died, the next launch replaces it
                if popen is None:
                    socket.send_fds(self._to_keeper, [b"+"], [end.fileno() for end in theirs])
                else:
                    self._to_keeper.sendall(b"%d\n" % popen.pid)
            process = Process(Sockets(*ours), Setup(*inherited, cache_size, is_express), popen, self._printing)
            self._processes.add(process)
            on_failure.pop_all()
        return process

    def close(self) -> None:
        with self._exits, self._lock:
            self._closed = True
            self._end_keeper()

    def _start_keeper(self) -> None:
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as once_sent:
            self._to_keeper, theirs = _socket_pair(on_failure, once_sent)
            self._keeper = _start("fork-server" if self._forks else "reaper", [theirs])
            on_failure.pop_all()

    def _end_keeper(self) -> None:
        if (keeper := self._keeper) is not None:
            self._keeper = None
            _kill(keeper)
            self._to_keeper.close()

    def _let_go(self) -> None:
        if self._keeper is not None:
            self._to_keeper.close()
        for process in self._processes:
            process.disconnect()


class Process:
    """One thread drives it, and any may end it. `EOFError` or `OSError` means that it is lost."""

    def __init__(
        self, ends: Sockets, setup: Setup, popen: "subprocess.Popen[bytes] | None", printing: threading.RLock
    ) -> None:
        self._ends, self._setup, self._popen = ends, setup, popen
        self._channel = Channel(ends.channel)
        self._process: psutil.Process | None = None
        self._printing = printing
        self._streams = {ends.stdout: _Stream(ends.stdout, "stdout"), ends.stderr: _Stream(ends.stderr, "stderr")}
        self._driving = threading.Lock()
        """Held while the sockets are in use, so that they are not closed under the thread that drives it."""

    def await_ready(self) -> None:
        with self._driving:
            self._process = psutil.Process(self._channel.recv())
        self.send(self._setup)
        self.receive(None)

    def send(self, message: object) -> None:
        with self._driving:
            self._channel.send(message)

    def receive(self, seconds: float | None) -> Reply | Preparing | None:
        """None if nothing has come in that time. What the worker printed before a message is printed before it."""
        with self._driving:
            if self._ends.channel.fileno() < 0:
                raise EOFError("the process ended")
            return self._channel.recv() if self._await_message(seconds) else None

    def _await_message(self, seconds: float | None) -> bool:
        deadline = time.monotonic() + (seconds or 0)
        while ready := wait([self._ends.channel, *self._streams], seconds):
            has_message = self._ends.channel in ready
            for end, stream in self._streams.items():
                if end in ready or (has_message and stream.unfinished_line):
                    with self._printing:
                        stream.pass_on(to_the_end=has_message)
            if has_message or (seconds is not None and (seconds := deadline - time.monotonic()) <= 0):
                return has_message
        return False

    def cpu_use(self) -> CpuUse | None:
        if self._process is not None:
            with contextlib.suppress(psutil.Error):
                # Only Linux tells a process that wants a core from one that sleeps.
                wants_more = psutil.LINUX and self._process.status() == psutil.STATUS_RUNNING
                times = self._process.cpu_times()
                return CpuUse(times.user + times.system, wants_more)
        return None

    def nudge(self) -> None:
        assert self._process is not None
        if sys.platform == "win32":
            self._ends.nudges.sendall(b"!")
        else:
            with contextlib.suppress(psutil.NoSuchProcess):  # the next `receive` says so
                self._process.send_signal(signal.SIGINT)

    def end(self) -> None:
        """With the programs that its planners have started."""
        if self._popen is not None:
            _kill(self._popen)
        elif self._process is not None and self._process.is_running():
            kill_tree(self._process)
            with contextlib.suppress(psutil.Error):
                self._process.wait(_DYING_SECONDS)
        with contextlib.suppress(OSError):
            self._ends.channel.shutdown(socket.SHUT_RDWR)  # a fork that is still starting ends by itself on this
        with self._driving, self._printing:  # so no thread of ours is printing when the interpreter exits
            for stream in self._streams.values():
                stream.pass_on(to_the_end=True)
            self.disconnect()

    def disconnect(self) -> None:
        for end in self._ends:
            end.close()


class _Stream:
    """What a worker prints, on its way to the game's `sys.stdout` or `sys.stderr`, in whole lines."""

    def __init__(self, end: socket.socket, name: str) -> None:
        end.setblocking(False)
        self._end, self._name = end, name
        self.unfinished_line = bytearray()

    def pass_on(self, to_the_end: bool) -> None:
        printed, searched = self.unfinished_line, len(self.unfinished_line)
        with contextlib.suppress(OSError):
            printed += self._end.recv(_MOST_PRINTED)
        size = len(printed) if to_the_end or len(printed) > _MOST_PRINTED else printed.rfind(b"\n", searched) + 1
        text = printed[:size].decode(errors="replace")
        del printed[:size]
        if text and (stream := getattr(sys, self._name)) is not None:
            encoding = getattr(stream, "encoding", None) or "utf-8"
            with contextlib.suppress(OSError, ValueError):  # a stream that is closed or broken is no fault of a worker
                stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
                stream.flush()

"""What a worker process imports, what it takes from the game, and what a planner may do in it."""

import multiprocessing
import os
import socket
import subprocess
import sys
import time

import psutil
import pytest

import retinue
from retinue import DefinitionError, Machine, Mode, NpcError, Step, open_runtime
from retinue.pddl import Engine
from retinue.planners import Plan
from retinue.runtime.workers import launchers
from tests.kit import ROOT, python

forked_only = pytest.mark.skipif(not launchers.CAN_FORK, reason="this system has no fork server")


@pytest.fixture(params={launchers.CAN_FORK, False}, ids=lambda can_fork: "forked" if can_fork else "spawned")
def can_fork(request, monkeypatch):
    monkeypatch.setattr(launchers, "CAN_FORK", request.param)
    return request.param


def asking(question):
    class Asker:  # a local class is sent by value, so no worker imports this module
        def plan(self, query):
            return Plan([Step("answer", (question(),))])

    return Machine(Mode("ask", tasks=[("ask",)], planner=Asker()))


def answer_to(question, ai):
    ai.spawn(len(ai.npcs), asking(question))
    (command,) = ai.tick()
    return command.args[0]


def one_worker(**options):
    return open_runtime(worker_count=1, lockstep=True, plan_delay=0, strict=True, **options)


def test_a_worker_imports_only_what_planning_needs(can_fork):
    def modules():
        from retinue import Action, Fact, Machine, Mode, Things  # noqa: F401 (as a game's module of actions does)

        return tuple(sys.modules)

    with one_worker() as ai:
        imported = set(answer_to(modules, ai))
    heavy = {"trio", "rich", "structlog", "typer", "py_trees", "sqlite3", "asyncio", "pytest"}
    heavy |= {f"retinue.{part}" for part in ("journal", "deciding", "trees", "state.mind", "runtime.runtime")}
    assert ("retinue.planners" in imported, imported & heavy) == (True, set())


def test_names_that_are_imported_on_use_are_like_the_others():
    program = """
import retinue
assert set(retinue.__all__) <= set(dir(retinue))
from retinue import *
print(open_runtime.__name__)
"""
    assert python("-c", program).stdout == "open_runtime\n"
    with pytest.raises(AttributeError, match="no attribute 'open_runtme'"):
        retinue.open_runtme  # noqa: B018


def test_the_time_that_a_planners_module_takes_to_import_is_not_the_querys(tmp_path, monkeypatch, caplog):
    (tmp_path / "slow_to_import.py").write_text(
        f"import os, threading, time\ntime.sleep(1.5 * (os.getpid() != {os.getpid()}))\n"
        "LOCK = threading.Lock()\ndef question(): return 42 + LOCK.locked()"  # only an import can give a worker that
    )
    monkeypatch.syspath_prepend(tmp_path)
    with one_worker(query_seconds=1) as ai:
        assert answer_to(__import__("slow_to_import").question, ai) == 42
    assert "timed out" not in caplog.text


def test_a_planner_can_run_a_program_and_read_its_status(can_fork):
    with one_worker() as ai:
        assert answer_to(lambda: subprocess.call([sys.executable, "-c", "exit(7)"]), ai) == 7


def test_a_replacement_starts_in_the_games_present_folder_and_environment(can_fork, tmp_path, monkeypatch):
    with one_worker() as ai:
        first = answer_to(lambda: os.getpid(), ai)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("LEVEL", "crypt")
        monkeypatch.syspath_prepend("mods")
        psutil.Process(first).kill()
        found = answer_to(lambda: (os.getcwd(), os.environ["LEVEL"], sys.path[0]), ai)
    assert found == (str(tmp_path.resolve()), "crypt", "mods")


@forked_only
def test_a_fork_server_that_was_killed_is_started_again():
    with one_worker() as ai:
        worker, server = map(psutil.Process, answer_to(lambda: (os.getpid(), os.getppid()), ai))
        server.kill()
        worker.kill()
        assert answer_to(lambda: os.getppid(), ai) not in (server.pid, os.getpid())


@forked_only
def test_the_games_default_socket_timeout_does_not_reach_the_workers():
    socket.setdefaulttimeout(1e-6)
    try:
        with one_worker() as ai:
            assert answer_to(lambda: "x" * 1_000_000, ai) == "x" * 1_000_000
    finally:
        socket.setdefaulttimeout(None)


FLAGGED_GAME = """
import sys, warnings
from retinue import Machine, Mode, Step, open_runtime
from retinue.planners import Plan
from retinue.runtime.workers import launchers

class Asker:
    def plan(self, query):
        limits = sys.get_int_max_str_digits(), sys.getrecursionlimit()
        return Plan([Step("answer", (repr((sys.flags, sys.warnoptions, sys._xoptions, limits)),))])

launchers.CAN_FORK = sys.argv[1] == "True"
sys.setrecursionlimit(4321)
for workers in ("inline", "process"):
    with open_runtime(workers=workers, worker_count=1, lockstep=True, plan_delay=0, strict=True) as ai:
        ai.spawn("ada", Machine(Mode("ask", tasks=[("ask",)], planner=Asker())))
        print(*ai.tick()[0].args)
"""


@pytest.mark.parametrize(
    "flags", ["-B -OO -X utf8 -X int_max_str_digits=700 -X mine -W error::UserWarning", "-I -bb -X dev -W error"]
)
def test_a_worker_has_the_games_interpreter_flags(flags, can_fork):
    done = python(*flags.split(), "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r}){FLAGGED_GAME}", can_fork)
    inline, in_a_worker = done.stdout.splitlines()
    assert (in_a_worker, done.stderr) == (inline, "")


def test_what_a_planner_prints_reaches_the_games_streams_before_its_plan(can_fork, capsys):
    def chatter():
        print(*range(50_000), sep="\n")
        print("曹操", file=sys.stderr)
        print("with no end of line", end="")

    with one_worker() as ai:
        answer_to(chatter, ai)
        assert capsys.readouterr() == ("".join(f"{n}\n" for n in range(50_000)) + "with no end of line", "曹操\n")


def test_a_planners_last_words_are_printed(can_fork, capsys):
    with one_worker() as ai, pytest.raises(NpcError, match="its worker died"):
        answer_to(lambda: print("about to crash", end=";") or os._exit(1), ai)
    assert capsys.readouterr().out == "about to crash;" * 3


def test_a_planner_that_never_stops_printing_holds_up_no_other(monkeypatch):
    def babble():
        while True:
            print("la")

    monkeypatch.setattr(sys, "stdout", None)
    with open_runtime(worker_count=1, query_seconds=600) as ai:
        ai.spawn("babbler", asking(babble)), ai.spawn("ada", asking(lambda: 42))
        while not (commands := ai.tick()):
            time.sleep(0.002)
    assert commands[0].args == (42,)


def test_workers_are_not_among_the_games_own_processes(can_fork):
    with one_worker():
        assert multiprocessing.active_children() == []


def a_program(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return str(file)


@pytest.mark.skipif(os.name != "posix", reason="shell scripts stand in for programs")
@pytest.mark.parametrize("host", ["no executable", "an empty one", "the game", "another Python", "another packager"])
def test_with_no_python_to_start_it_plans_on_threads_and_says_so_once(host, tmp_path, monkeypatch, caplog):
    game = a_program(tmp_path / "game", f"touch {tmp_path}/started")
    another = a_program(tmp_path / "python3", "echo cpython-27")
    executables = {"no executable": None, "an empty one": "", "the game": game, "another Python": another}
    monkeypatch.setattr(psutil.Process, "exe", lambda _: game)
    monkeypatch.setattr(sys, "executable", executables.get(host, sys.executable))
    monkeypatch.setattr(sys, "frozen", host == "another packager", raising=False)
    with one_worker() as ai:
        assert {answer_to(lambda: os.getpid(), ai) for _ in range(3)} == {os.getpid()}
    with one_worker(workers="thread"):
        [warning] = caplog.messages
    assert "planners run on threads" in warning
    with pytest.raises(DefinitionError, match="needs a Python to start"):
        Engine("fast-downward", [])
    assert not (tmp_path / "started").exists()


def test_an_engine_that_names_a_python_like_its_own_keeps_worker_processes(monkeypatch, caplog):
    monkeypatch.setattr(psutil.Process, "exe", lambda _: "game")
    with one_worker() as ai:
        assert (answer_to(lambda: os.getpid(), ai) != os.getpid(), caplog.messages) == (True, [])

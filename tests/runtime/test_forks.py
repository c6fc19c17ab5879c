"""A game that forks while its runtime is open. Each game is a program of its own, so that pytest is never forked."""

import os
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from retinue import open_runtime, read_log
from tests.kit import python
from tests.runtime.test_endings import is_alive, on_each_system

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

PROLOGUE = """
import asyncio, gc, multiprocessing, os, signal, sys, threading, time, warnings
import trio
from retinue import *
from retinue.planners import Goap

warnings.simplefilter("error")
warnings.filterwarnings("ignore", ".*is multi-threaded")  # from Python 3.12, at every fork beside any thread
signal.signal(signal.SIGINT, signal.default_int_handler)
forking = multiprocessing.get_context("fork")
fed = Fact("fed", False)
diner = Machine(Mode("lunch", goal=[fed], planner=Goap([Action("eat", effects=[fed.set(True)])])))
OPTIONS = {"lockstep": True, "plan_delay": 0, "plan_cache": 0, "worker_count": 1, "strict": True}

def in_a_child(function, *args):
    (child := forking.Process(target=function, args=args)).start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0

def play_plainly(journal, meanwhile=lambda ai: None):
    with open_runtime(journal, **OPTIONS) as ai:
        for npc in ("before", "after"):
            ai.spawn(npc, diner)
            print(journal, *ai.tick(), flush=True)
            npc == "before" and meanwhile(ai)

async def play_async(journal, meanwhile=lambda ai: None):
    async with open_runtime(journal, **OPTIONS) as ai:
        for npc in ("before", "after"):
            ai.spawn(npc, diner)
            print(journal, *await ai.tick(), flush=True)
            npc == "before" and meanwhile(ai)

PLAY = {
    "plain": play_plainly,
    "trio": lambda *args: trio.run(play_async, *args),
    "asyncio": lambda *args: asyncio.run(play_async(*args)),
}
"""
in_each_loop = pytest.mark.parametrize("loop", ["plain", "trio", "asyncio"])


def lines_of(program, folder, system=""):
    done = python("-c", system + PROLOGUE + textwrap.dedent(program), cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def played(journal, *meanwhile):
    return [f"{journal} before: eat", *meanwhile, f"{journal} after: eat"]


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


@in_each_loop
def test_a_child_opens_a_runtime_of_any_kind(loop, tmp_path):
    program = f"""
    def child(kind):
        gc.collect()
        PLAY[kind](kind, lambda ai: gc.collect())
    PLAY[{loop!r}]("parent", lambda ai: [in_a_child(child, kind) for kind in PLAY])
    """
    assert lines_of(program, tmp_path) == played("parent", *played("plain"), *played("trio"), *played("asyncio"))
    assert files_in(tmp_path) == ["asyncio", "parent", "plain", "trio"]


@on_each_system
def test_the_workers_of_a_pool_open_runtimes_and_fork_again(system, tmp_path):
    program = """
    def simulate(journal):
        play_plainly(journal, lambda ai: os.wait() if os.fork() else os._exit(0))
    def use_a_pool(ai):
        with forking.Pool(1, maxtasksperchild=1) as pool:  # the second is forked by a thread of the pool's
            pool.map(simulate, "ab", 1)
    play_plainly("parent", use_a_pool)
    """
    assert lines_of(program, tmp_path, system) == played("parent", *played("a"), *played("b"))


@in_each_loop
def test_a_child_that_is_forked_inside_a_tick_plays_and_has_its_signals(loop, tmp_path):
    program = f"""
    def child():
        play_plainly("child")
        assert signal.getsignal(signal.SIGTERM) is print
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler or {loop == "asyncio"}  # which has its own
    signal.signal(signal.SIGTERM, print)
    def add_a_forker(ai):
        ai.spawn("forker", Machine(Mode("fork", on_enter=lambda _: in_a_child(child))))
    PLAY[{loop!r}]("parent", add_a_forker)
    """
    assert lines_of(program, tmp_path) == played("parent", *played("child"))


@in_each_loop
@on_each_system
def test_a_child_that_exits_through_the_parents_block_leaves_its_runtime_whole(loop, system, tmp_path):
    program = f"""
    def fork(ai):
        if not (child := os.fork()):
            print("the child exits")
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), *sorted(os.listdir()), flush=True)
    PLAY[{loop!r}]("a", fork)
    """
    assert lines_of(program, tmp_path, system) == played("a", "the child exits", "7 a a-lock a-shm a-wal")
    assert ({decision.npc for decision in read_log(tmp_path / "a")}, files_in(tmp_path)) == ({"before", "after"}, ["a"])


@pytest.mark.parametrize(("ending", "status", "says"), [("1 / 0", 1, "ZeroDivisionError"), ("pass", 0, "cannot go on")])
def test_a_child_ends_where_it_leaves_its_parents_async_block_and_says_why(ending, status, says, tmp_path):
    program = f"""
async def main():
    async with open_runtime(workers="inline"):
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        else:
            {ending}
    print("after the block")
trio.run(main)
"""
    done = python("-c", PROLOGUE + program)
    assert (done.stdout, says in done.stderr) == (f"{status}\nafter the block\n", True)


def test_a_child_that_outlives_its_parents_runtime_does_not_write_to_the_journal(tmp_path):
    program = """
    ai = open_runtime("a", **OPTIONS).open()
    ai.spawn("ada", diner)  # closing would store this
    waits, wakes = os.pipe()
    if child := os.fork():
        ai.remove("ada"), ai.tick(), ai.close()
        before = open("a", "rb", 0)
        with before:
            stored = before.read()
            os.write(wakes, b"!"), os.waitpid(child, 0), before.seek(0)
            print(before.read() == stored, os.listdir())
    else:
        os.read(waits, 1)
    """
    assert lines_of(program, tmp_path) == ["True ['a']"]


def test_a_child_may_read_and_save_its_parents_runtime_and_is_refused_all_else(tmp_path):
    program = """
    def child(ai):
        npc = ai.npcs["before"]
        for call in (
            ai.tick, ai.decisions, ai.reload, npc.remove, npc.suspend, lambda: npc.observe(fed=True),
            lambda: npc.send("hello"), lambda: ai.spawn("new", diner), lambda: ai.unload("before"),
            lambda: ai.report("1.2.0", Outcome.SUCCEEDED), lambda: ai.observe(fed, ["before"], [True]),
        ):
            try:
                print("allowed:", call())
            except UsageError as error:
                assert "was forked from the one that opened the runtime" in str(error), error
        ai.close()
        with open_runtime(save=ai.save(), **OPTIONS) as own:
            print(npc.mode, own.spawn("before", diner).mode, *own.tick())
    play_plainly("a", lambda ai: in_a_child(child, ai))
    """
    [_, said, _] = lines_of(program, tmp_path)
    assert said.startswith("lunch lunch before: eat")


def test_a_child_reads_the_parents_journal_and_takes_it_over_once_it_is_closed(tmp_path):
    program = """
    def child(parent):
        try:
            open_runtime("a", resume=True).open()
        except JournalError as error:
            print(error)
        back_up("a", "copy")
        parent.send("copied"), parent.recv()
        for journal in ("copy", "a"):
            with open_runtime(journal, resume=True, workers="inline") as ai:
                print(ai.now, *ai.dormant)
    ours, theirs = forking.Pipe()
    helper = forking.Process(target=child, args=(theirs,))
    play_plainly("a", lambda ai: (helper.start(), ours.recv()))
    ours.send("closed"), helper.join()
    """
    assert set(lines_of(program, tmp_path)) == {
        *played("a"),
        "the journal a is in use by another runtime",
        "1 before",
        "2 before after",
    }
    assert files_in(tmp_path) == ["a", "copy"]


@on_each_system
def test_a_child_keeps_neither_the_journal_nor_the_workers_of_a_killed_game(system, tmp_path):
    program = """
def fork(ai):
    if not (child := os.fork()):
        input()
        os._exit(0)
    print(child, flush=True)
    time.sleep(600)
play_plainly("a", fork)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", system + PROLOGUE + program], cwd=tmp_path, **pipes) as game:
        game.stdout.readline()
        child = psutil.Process(int(game.stdout.readline()))
        workers = [process for process in game.children(recursive=True) if process != child]
        assert len(workers) == 2
        game.kill(), game.wait()
        with open_runtime(tmp_path / "a", resume=True, workers="inline") as ai:
            assert ai.dormant == ("before",)
        deadline = time.monotonic() + 30
        while any(map(is_alive, workers)) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert ([*filter(is_alive, workers)], is_alive(child), files_in(tmp_path)) == ([], True, ["a"])
        print(file=game.stdin, flush=True)


def test_another_thread_may_fork_at_any_moment_of_a_busy_game(tmp_path):
    program = """
    def child(journal):
        with open_runtime(journal, workers="inline") as ai:
            ai.spawn("ada", diner), ai.tick()
    def fork_often():
        for number in range(25):
            in_a_child(child, f"child-{number}")
    with open_runtime("a", workers="inline") as ai:
        (thread := threading.Thread(target=fork_often)).start()
        while thread.is_alive():
            ai.tick(os.urandom(200_000))
        ticks = ai.now
    with open_runtime("a", workers="inline") as ai:
        print(ai.now == ticks, len(os.listdir()))
    """
    assert lines_of(program, tmp_path) == ["True 29"]

"""Ctrl-C, programs that end with a runtime open, and other systems as far as they can be simulated."""

import gc
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import trio

from retinue import Action, After, Check, Fact, Machine, Mode, On, Outcome, Step, open_runtime
from retinue.planners import Goap
from tests.interrupted_game import LOOPS, interrupt
from tests.kit import python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they send POSIX signals")


@pytest.fixture(autouse=True)
def pythons_own_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("loop", LOOPS)
def test_real_interrupts_at_random_moments(loop):
    assert interrupt(loop, 40) == {"whole": 40}


def test_a_paused_game_gets_ctrl_c_at_once_and_its_handler_back():
    with open_runtime(workers="inline") as ai:
        ai.tick()
        with pytest.raises(KeyboardInterrupt):
            ctrl_c()
        assert (ai.tick(), ai.now) == ([], 2)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("what", ["registered data", "a plan's tree"])
def test_ctrl_c_is_not_lost_while_something_is_freed(what):
    def strike(frame, event, _):
        """In a weak dictionary's callback, which would swallow it, or else in the game's next frame."""
        if event == "call" and frame.f_code.co_name in ("remove", "next_frame"):
            sys.setprofile(None)
            ctrl_c()

    def next_frame():
        pass

    def free():
        sys.setprofile(strike)
        (names.clear if what == "registered data" else ai.reload)()
        next_frame()

    with open_runtime(workers="inline") as ai:
        names = [ai.register([1, 2])]
        ai.spawn("ada", Machine(Mode("m", do=[Step("walk"), Step("rest")])))
        ai.tick()
        gc.collect()
        with pytest.raises(KeyboardInterrupt):
            free()


@pytest.mark.parametrize("where", ["hook", "check", "exit"])
def test_a_save_after_an_interrupt_in_the_games_own_code_is_the_last_whole_tick(where):
    laps, armed = Fact("laps", 0, owned=True), [True]

    def strike(*_):
        if armed and armed.pop():
            sys.exit() if where == "exit" else ctrl_c()
        return () if where != "check" else True

    trap = (
        After(3, do=lambda _: Step("rest"), when=[Check("trap", strike)]) if where == "check" else After(3, do=strike)
    )
    run = Action("run", effects=[laps.add(1)])
    machine = Machine(Mode("race", do=[run], loop=True, on=[trap, On("cheer", do=lambda _: Step("wave"))]))
    with open_runtime(workers="inline") as ai:
        npc = ai.spawn("ada", machine)
        for _ in range(3):
            ai.report(*ai.tick(), Outcome.SUCCEEDED)
        npc.send("cheer")
        with pytest.raises((KeyboardInterrupt, SystemExit)):
            ai.tick()
        save = ai.save()
    with open_runtime(save=save, workers="inline") as ai:
        npc = ai.spawn("ada", machine)
        assert (ai.now, npc.facts["laps"]) == (3, 2)
        assert [command.name for command in ai.tick() if command.name != "rest"] == ["wave", "run"]
        assert (ai.now, npc.facts["laps"]) == (4, 3)


def test_a_tick_that_is_interrupted_in_an_inline_planner_or_in_retinue_is_finished_by_the_next_call():
    fed, strikes = Fact("fed", False), [ctrl_c]

    class Loud:
        def __getattr__(self, level):
            return lambda *_, **__: strikes and strikes.pop()()

    for logger in (None, Loud()):
        strikes[:] = [ctrl_c]
        cost = 1 if logger else lambda _: (strikes and strikes.pop()()) or 1
        diner = Machine(Mode("lunch", goal=[fed], planner=Goap([Action("eat", effects=[fed.set(True)], cost=cost)])))
        with open_runtime(workers="inline", logger=logger) as ai:
            ai.spawn("ada", diner)
            with pytest.raises(KeyboardInterrupt):
                ai.tick()
            assert (list(map(str, ai.tick())), ai.now) == (["ada: eat"], 1)


def test_ctrl_c_in_an_actions_coroutine_reaches_the_games_loop():
    async def main():
        async def dig(command):
            ctrl_c()

        async with open_runtime(workers="inline") as ai:
            ai.perform("dig", dig)
            ai.spawn("ada", Machine(Mode("work", do=[Action("dig")])))
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                await ai.tick()
                await ai.tick()
            return ai.save()

    assert trio.run(main)


PROLOGUE = """
import asyncio, os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
from retinue import *
from retinue.planners import Goap
fed = Fact("fed", False)
diner = Machine(Mode("lunch", goal=[fed], planner=Goap([Action("eat", effects=[fed.set(True)])])))
"""
PROGRAMS = {
    "entered by hand": """
ai = open_runtime("a.db").__enter__()
ai.spawn("ada", diner)
""",
    "opened, with exit handlers of the game's on either side": """
import atexit
atexit.register(lambda: (ai.save(), ai.close()))
ai = open_runtime("a.db", lockstep=True).open()
atexit.register(lambda: (ai.spawn("ada", diner), ai.tick(), ai.tick()))
""",
    "opened by a thread that has ended": """
def play():
    global ai
    (ai := open_runtime("a.db").open()).spawn("ada", diner)
(thread := threading.Thread(target=play)).start()
thread.join()
""",
    "on a daemon thread": """
def play():
    with open_runtime("a.db") as ai:
        ai.spawn("ada", diner)
        while True:
            ai.tick()
            ticked.set()
ticked = threading.Event()
threading.Thread(target=play, daemon=True).start()
ticked.wait()
""",
    "on a thread that outlives the main one": """
def play():
    with open_runtime("a.db", workers="inline") as ai:
        opened.set()
        threading.main_thread().join()
        for _ in range(300):
            ai.tick()
        ai.spawn("ada", diner)
opened = threading.Event()
threading.Thread(target=play).start()
opened.wait()
""",
    "in an asyncio loop that Ctrl-C stops": """
async def play():
    async with open_runtime("a.db") as ai:
        ai.spawn("ada", diner)
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            await ai.tick()
            await asyncio.sleep(0.005)
try:
    asyncio.new_event_loop().run_until_complete(play())
except KeyboardInterrupt:
    pass
""",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_ends_and_loses_nothing(program, tmp_path):
    done = python("-X", "dev", "-c", PROLOGUE + PROGRAMS[program], cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    with open_runtime(tmp_path / "a.db", resume=True, workers="inline") as ai:
        assert ai.dormant == ("ada",)


STUCK = """
import subprocess

class Stuck:
    def plan(self, query):
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
        print("planning", flush=True)
        sum(range(10**14))  # one C call, which heeds no signal and lets no thread run

with open_runtime(query_seconds=99) as ai:
    ai.spawn("g", Machine(Mode("think", tasks=[("think",)], planner=Stuck())))
    ai.tick()
    input()
print("closed", flush=True)
input()
"""


on_each_system = pytest.mark.parametrize(
    "system",
    ["", "from retinue.runtime.workers import launchers; launchers.CAN_FORK = False"],
    ids=["this system", "one that cannot fork"],
)


@on_each_system
@pytest.mark.parametrize("end", ["killed", "closed"])
def test_no_worker_and_no_program_of_a_planner_outlives_the_game(end, system):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "-c", system + PROLOGUE + STUCK], **pipes) as game:
        assert game.stdout.readline() == "planning\n"
        others = game.children(recursive=True)
        assert len(others) >= 4
        game.kill() if end == "killed" else print(file=game.stdin, flush=True)
        deadline = time.monotonic() + 30
        while (others := list(filter(is_alive, others))) and time.monotonic() < deadline:
            time.sleep(0.02)
        for process in [*others, *[game] * (end == "closed")]:
            process.kill()
    assert others == []


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@on_each_system
def test_a_program_with_no_console_plays_on_worker_processes(system):
    program = """
with open_runtime(lockstep=True) as ai:
    ai.spawn("ada", diner)
    os.write(1, repr((ai.tick(), ai.tick()[0].name, sys.stdout, sys.stderr)).encode())
"""
    assert (
        python("-c", f"import sys; sys.stdout = sys.stderr = None\n{system}{PROLOGUE}{program}").stdout
        == "([], 'eat', None, None)"
    )


@on_each_system
def test_a_worker_that_dies_while_importing_is_an_error(system, tmp_path):
    (tmp_path / "msgspec.py").write_text("import os; os._exit(1)")
    program = f"""
sys.path.insert(0, {str(tmp_path)!r})
with open_runtime(worker_count=1):
    pass
"""
    assert "a planner worker could not start" in python("-c", system + PROLOGUE + program).stderr


def test_a_traceback_from_a_worker_names_the_users_file(tmp_path):
    program = """
eat = Action("eat", effects=[fed.set(True)], cost=lambda facts: 1 / 0)
with open_runtime(lockstep=True) as ai:
    ai.spawn("ada", Machine(Mode("lunch", goal=[fed], planner=Goap([eat]))))
    ai.tick(), ai.tick()
"""
    (tmp_path / "my_game.py").write_text(PROLOGUE + program)
    assert f'{os.sep}my_game.py", line 9, in <lambda>' in python(tmp_path / "my_game.py").stderr

"""Play the README's program as it is installed, in a forked child, and as a PyInstaller build.

Run it in an empty folder, with a Python that has Retinue's wheel and PyInstaller.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

README = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
PROGRAM, COMMANDS = (re.search(rf"^```{kind}\n(.*?)^```", README, re.S | re.M)[1] for kind in ("python", "text"))

FORKING = """
import multiprocessing, runpy, sys
from retinue import open_runtime

with open_runtime("parent.db") as ai:
    ai.tick()
    child = multiprocessing.get_context("fork").Process(target=runpy.run_path, args=("readme.py",))
    child.start()
    child.join()
    ai.tick()
sys.exit(child.exitcode)
"""

# One build serves twice: with no argument it is the README's program and no more.
ON_REQUEST = """
import os, sys
if sys.argv[1:]:
    from retinue.agents.alien import load_rules
    from retinue.inspector import write_report
    from retinue.runtime.workers import launchers

    def cost(facts, game=os.getpid()):
        print("in the game" if os.getpid() == game else "in a worker")
        return 1

    launchers.CAN_FORK = sys.argv[1] == "forked"
    planner = Goap([Action("win", effects=[won.set(True)], cost=cost)])
    with open_runtime("built.db", resume=False, lockstep=True, strict=True) as ai:
        ai.spawn("ada", Machine(Mode("fight", goal=[won], planner=planner)))
        ai.tick(), ai.tick()
    load_rules()
    write_report("built.db", "built.html")
"""


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, ""), done
    return done.stdout


def check(what, printed, expected):
    assert printed == expected, f"{what} printed {printed!r}"
    print(f"{what}: as expected")


Path("readme.py").write_text(PROGRAM, encoding="utf-8")
check("from the wheel", output_of(sys.executable, "readme.py"), COMMANDS)
check("in a forked child", output_of(sys.executable, "-c", FORKING), COMMANDS)

Path("game.py").write_text(f'print("the window opens", flush=True)\n{PROGRAM}{ON_REQUEST}', encoding="utf-8")
environment = os.environ | {"PYINSTALLER_CONFIG_DIR": os.path.abspath("cache")}
build = subprocess.run(
    [sys.executable, "-m", "PyInstaller", "game.py"], env=environment, capture_output=True, text=True
)
assert build.returncode == 0, build.stderr
check("built", output_of("dist/game/game"), once := f"the window opens\n{COMMANDS}")
for workers in ("forked", "spawned"):
    lines = output_of("dist/game/game", workers).removeprefix(once).splitlines()
    check(f"built, with data files and {workers} workers", set(lines), {"in a worker"})

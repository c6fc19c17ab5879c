"""Memory, saves and checkpoints follow what is alive."""

import copy
import gc
import json
import weakref
from concurrent.futures import ThreadPoolExecutor

import py_trees
import pytest
from py_trees.common import Access, Status

from retinue import Action, After, Event, Every, Fact, Ledger, Machine, Mode, Outcome, Step, open_runtime, replay
from retinue.inspector import write_report
from retinue.planners import Goap, Plan
from tests.inspector.kit import recorded
from tests.kit import entries, playing

level, gold, target = Fact("level", None), Fact("gold", 0), Fact("target", None, shared="squad")


class Cartographer:
    facts = (level,)

    def plan(self, query):
        return Plan([Step("go", (query.facts[level]["name"], len(query.facts.statics)))])


explorer = Machine(Mode("explore", tasks=[("go",)], planner=Cartographer(), loop=True))


def level_named(name):
    return {"name": name, "tiles": f"the tiles of {name}"}


@pytest.mark.parametrize("workers", ["inline", "process", "executor"])
async def test_a_map_that_nothing_names_leaves_the_game_the_workers_and_the_save(workers, tmp_path):
    with ThreadPoolExecutor(1) as executor:
        async with playing(tmp_path / "a.db", workers=executor if workers == "executor" else workers) as (ai, game):
            game.script("go")
            npc = ai.spawn("ada", explorer)
            for number in range(40):
                npc.observe(level=ai.register(level_named(number)))
                await game.run(3)
            seen, known = zip(*(command.args for _, command in game.orders), strict=True)
            assert (set(seen), ai.save().count(b"the tiles of")) == (set(range(40)), 1)
            assert max(known) <= 5
    assert replay(tmp_path / "a.db", explorer).difference is None


async def test_maps_that_the_game_a_machine_or_other_data_holds_are_kept():
    async with playing() as (ai, game):
        game.script("go")
        held = copy.deepcopy([ai.register(level_named("held"))])
        npc = ai.spawn("ada", explorer, level=ai.register(level_named("read back")))
        held.append(npc.facts["level"])
        index = ai.register({"inner": [ai.register(level_named("inner"))]})
        effect = level.set(ai.register(level_named("in an effect")))
        for number in range(20):
            npc.observe(level=ai.register(level_named(number)))
            await game.run(30)
        for handle, name in zip([*held, effect.value] * 2, ["held", "read back", "in an effect"] * 2, strict=True):
            npc.observe(level=handle)
            await game.run(4)
            assert game.orders[-1][1].args[0] == name
        assert (b"the tiles of inner" in ai.save(), index.startswith("static:")) == (True, True)


async def test_names_stored_with_the_world_work_after_a_load_and_a_dropped_one_is_an_error(caplog):
    async with playing() as (ai, game):
        handles = [ai.register(level_named(name)) for name in "ab"]
        save = ai.save(json.dumps(handles).encode())
    async with playing(save=save, strict=False) as (ai, game):
        game.script("go")
        first, second = json.loads(ai.game_state)
        npc = ai.spawn("ada", explorer, level=first)
        await game.run(600)
        npc.observe(level=second)
        await game.run(4)
        assert (game.orders[-1][1].args[0], caplog.text) == ("b", "")
        ai.register(level_named("c"))
        await game.run(500)
        npc.observe(level=first)
        await game.run(4)
    assert "is no longer registered" in caplog.text


async def test_squads_outlines_ledger_lines_and_machines_go_with_their_npcs(tmp_path):
    async with playing(tmp_path / "a.db") as (ai, _):
        ledger, sizes, machines = Ledger(ai.report), [], weakref.WeakSet()
        for wave in range(100, 120):
            for number in range(10):
                work = Mode("work", when=[gold < wave * 10 + number], do=[Action("dig")], on=[After(10**9, "work")])
                machines.add(machine := Machine(work, facts=[target]))
                ai.spawn(f"{wave} {number}", machine, squad=f"{wave} {number}")
                ai.share(target="the bridge", squad=f"{wave} {number}")
            for command in ledger.admit(await ai.tick())[::2]:  # the others are never reported
                ledger.report(command, Outcome.SUCCEEDED)
            for npc in list(ai.npcs):
                ai.remove(npc)
            for _ in range(33):
                ledger.admit(await ai.tick())
            sizes.append(len(ai.save()) + len(ledger.save()))
        gc.collect()
        assert (max(sizes) < sizes[0] + 20, len(machines) <= 2) == (True, True)
    write_report(tmp_path / "a.db", tmp_path / "a.html")
    assert "gold < 1000" in str(recorded(tmp_path / "a.html"))


@pytest.mark.parametrize(
    ("calls", "kept"),
    [("remove tick", False), ("join tick", False), ("remove", True), ("remove share tick", True), ("tick", True)],
)
def test_a_squads_facts_go_with_its_last_member_unless_they_were_shared_since(calls, kept):
    trooper = Machine(Mode("idle"), facts=[target])
    with open_runtime(workers="inline") as ai:
        ai.share({target: "the bridge"}, squad="red")
        ai.tick()
        old = ai.spawn("old", trooper, squad="red")
        for call in calls.split():
            {
                "remove": old.remove,
                "join": lambda: old.join("blue"),
                "share": lambda: ai.share(target="the bridge", squad="red"),
                "tick": lambda: [ai.tick(), ai.tick()],
            }[call]()
        new = ai.spawn("new", trooper, squad="red")
        ai.tick()
        ai.tick()
        assert (new.facts["target"] == "the bridge") == kept


async def test_the_plan_cache_keeps_no_planner_alive():
    async with playing() as (ai, game):
        planner = Goap([Action("dig", effects=[gold.add(1)])])
        ai.spawn("ada", Machine(Mode("work", goal=[gold > 0], planner=planner)))
        await game.run(2)
        ai.remove("ada")
        await game.run(3)
        planner = weakref.ref(planner)
        gc.collect()
        assert (game.started, planner()) == (["dig"], None)


async def test_barks_that_are_never_reported_are_forgotten_and_a_long_action_is_not(caplog):
    dog = Mode("guard", when=[gold == 0], on_enter=lambda _: Step("growl"), on=[Every(1, lambda _: Step("bark"))])
    async with playing() as (ai, _):
        npc, sizes = ai.spawn("dog", Machine(dog)), []
        for _ in range(3):
            for _ in range(300):
                await ai.tick()
            sizes.append(len(ai.save()))
        npc.observe(gold=1)
        cancelled = [command.name for command in await ai.tick()]
    assert (sizes[2], "growl" in cancelled, len(cancelled) < 100) == (sizes[1], True, True)
    assert [(record.npc, "forgets bark" in record.message) for record in caplog.records] == [("dog", True)]


async def test_events_for_an_npc_that_never_returns_do_not_pile_up():
    caller = Machine(Mode("call", on=[Every(1, lambda context: [Event("hello", context.tick, to="gone")] * 50)]))
    async with playing() as (ai, _):
        ai.spawn("gone", Machine(Mode("idle")))
        save = ai.save()
    async with playing(save=save) as (ai, game):
        ai.spawn("caller", caller)
        await game.run(100)
        ai.spawn("gone", Machine(Mode("idle")))
        await game.run()
        heard = entries(ai, "heard", "gone")
        assert (len(heard), heard[-1].event.data) == (1000, 100)


@pytest.mark.parametrize("end", ["success", "cancel", "error", "error in setup", "closing"])
def test_a_subtree_is_shut_down_and_its_blackboard_clients_go_however_it_ends(end):
    diary, clients = [], len(py_trees.blackboard.Blackboard.clients)

    class Chore(py_trees.behaviour.Behaviour):
        def __init__(self, name):
            super().__init__(name)
            self.board = self.attach_blackboard_client(namespace=end)
            for access in (Access.READ, Access.WRITE):
                self.board.register_key("done", access)
            self.board.done = "kept"

        def setup(self):
            assert (end, self.name) != ("error in setup", "second")
            diary.append(("setup", self.name))

        def update(self):
            assert end != "error"
            return Status.SUCCESS if end == "success" else Status.RUNNING

        def shutdown(self):
            diary.append(("shutdown", self.name))

    with open_runtime(workers="inline") as ai:
        ai.perform("chore", tree=lambda _: py_trees.composites.Sequence("all", True, [Chore("first"), Chore("second")]))
        npc = ai.spawn("ada", Machine(Mode("work", when=[gold == 0], do=[Action("chore")])))
        ai.tick()
        if end == "cancel":
            npc.observe(gold=1)
            ai.tick()
    set_up, shut_down = (sorted(name for call, name in diary if call == which) for which in ("setup", "shutdown"))
    assert (set_up[0], shut_down, len(py_trees.blackboard.Blackboard.clients)) == ("first", set_up, clients)
    assert py_trees.blackboard.Blackboard.storage.pop(f"/{end}/done") == "kept"

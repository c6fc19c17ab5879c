"""Random games that mix every feature play alike when saved and loaded at each tick, and replay from any checkpoint."""

import random

import pytest

from retinue import (
    DONE,
    Action,
    After,
    Event,
    Fact,
    Journal,
    Machine,
    Mode,
    On,
    Outcome,
    Param,
    Resource,
    Settings,
    Step,
    open_runtime,
    replay,
)
from retinue.deciding.round import apply_batch
from retinue.journal.reader import Reader
from retinue.planners import Goap
from tests.random_games import journal_of, random_machine

need, fed, alarm = Fact("need", 0), Fact("fed", False), Fact("alarm", False, shared="world")
laps = Fact("laps", 0, owned=True)
NPCS = "abcde"


def machine():
    well, bed, which = Resource("well", 2), Resource("bed", shared="squad"), Param("which", [1, 2])
    sleep = Action("sleep", params=[which], claims=[bed[which]], effects=[fed.set(True)])
    walk = Action("walk", effects=[laps.add(1)])
    legs = [
        Mode("drink", score=need, do=[walk, Action("drink", claims=[well])], loop=True),
        Mode("sleep", score=lambda facts: 2, when=[~fed], goal=[fed], planner=Goap([sleep])),
        Mode("stroll", do=[walk, Action("look")], on=[On(DONE, "sit")]),
        Mode("sit", on=[After(4, "stroll")]),
    ]
    mouth = Mode(
        "mouth",
        on=[On("hello", do=lambda c: Event("hi", to=c.random.choice(NPCS))), On("hi", do=lambda _: Step("nod"))],
    )
    day = Mode("day", parallel=True, children=[Mode("legs", children=legs), mouth], on_exit=lambda _: Step("sigh"))
    return Machine(Mode("hide", when=[alarm], do=[sleep(1)]), day, Mode("parade", manual=True, do=[Step("march")]))


def play(seed, reload_each_tick, journal=None):
    chance, mind = random.Random(seed), machine()
    limits = Settings(cooldown=6, cancel_ticks=5, **chance.choice([{}, {}, {"max_trees": 3}, {"max_contexts": 3}]))
    options = {
        "workers": "inline",
        "lockstep": True,
        "plan_delay": chance.randrange(3),
        "settings": limits,
        "strict": True,
    }
    story, running, present, save, tick = [], {}, list(NPCS), None, 0
    while tick < 60:
        with open_runtime(journal, save=save, **options) as ai:
            npcs = {name: ai.spawn(name, mind, squad=str(name < "d")) for name in present}
            for _ in range(1 if reload_each_tick else 60):
                tick += 1
                for command in ai.tick():
                    if not command.redelivered:
                        story.append((tick, command))
                        running[command.id] = command
                for command in [command for command in running.values() if chance.random() < 0.4]:
                    del running[command.id]
                    ai.report(command, Outcome.FAILED if chance.random() < 0.1 else Outcome.SUCCEEDED)
                    if command.name == "sleep" and command.npc in npcs:
                        npcs[command.npc].observe(fed=True)
                meddle(ai, npcs, present, chance)
            save = ai.save()
    return story


def meddle(ai, npcs, present, chance):
    npc = npcs[chance.choice(present)]
    often = [lambda: npc.observe(need=chance.randrange(5)), lambda: npc.observe(fed=False), npc.resume]
    seldom = [lambda: npc.send("hello"), npc.suspend, lambda: npc.order("parade"), lambda: npc.join("True")]
    chance.choice([*often * 3, *seldom, lambda: ai.share(alarm=chance.random() < 0.3)])()
    if chance.random() < 0.02 and len(present) > 2:
        present.remove(npc.id)
        npcs.pop(npc.id).remove()


@pytest.mark.parametrize("seed", range(40))
def test_a_random_game(seed, tmp_path):
    journal = Journal(tmp_path / "a.db", checkpoint_ticks=1, keep_ticks=seed + 5)
    story = play(seed, reload_each_tick=False, journal=journal)
    assert len(story) > 20
    assert play(seed, reload_each_tick=True) == story
    assert replay(journal.path, machine()).difference is None


@pytest.mark.parametrize("seed", range(20))
def test_a_checkpoint_that_was_prepared_over_several_ticks_holds_the_minds_as_they_were_at_its_own(seed, tmp_path):
    journal = Journal(tmp_path / "a.db", checkpoint_ticks=13 + seed, keep_ticks=None)
    play(seed, reload_each_tick=False, journal=journal)
    with Reader.open(journal.path) as reader:
        crowd, serial = reader.checkpoint(latest=False)
        for batch in reader.batches(serial):
            apply_batch(crowd, batch)
            if batch.tick % journal.checkpoint_ticks == 0 and not batch.second:
                assert reader.checkpoint(latest=True, by=batch.tick)[0].minds == crowd.minds
    assert crowd.tick == 60


@pytest.mark.parametrize("seed", range(12))
def test_a_random_machine_among_things(seed, tmp_path):
    journal = Journal(tmp_path / "a.db", checkpoint_ticks=7, keep_ticks=seed * 5)
    story = journal_of(seed, journal=journal)
    assert journal_of(seed, reloading=True) == story != []
    assert replay(journal.path, random_machine(random.Random(seed))[0]).difference is None

"""A team on the page."""

import random

import pytest

from retinue import Action, Fact, Joint, Journal, Machine, Mode, Role
from retinue.deciding.rosters import Rosters
from retinue.inspector.archive import Archive
from retinue.inspector.playback import Playback
from retinue.inspector.teams import standing_of
from retinue.planners import Goap
from tests.inspector.kit import Truth
from tests.inspector.test_truth import check_everything
from tests.teams.test_random_towns import play
from tests.teams.yard import crates, helper, porter, rest, yard

near = Fact("near", False)


def test_it_shows_the_roles_and_who_waits_for_whom(page, show, tmp_path):
    roles = [Role("kicker", requires=[near], command="kick"), Role("<b>stormer", after=["kicker"], command="storm")]
    breach = Joint("breach", roles=[*roles, Role("lookout", needs=(0, 1))])
    planner = Goap([Action("approach", effects=[near.set(True)])])
    with yard(file := tmp_path / "a.db") as (ai, game):
        game.script("approach", {near: True}, takes=10), game.script("kick", takes=10)
        ai.spawn("ada", Machine(Mode("help", joins=[breach["kicker"]], planner=planner), rest))
        ai.spawn("bo", Machine(Mode("help", joins=[breach["<b>stormer"]]), rest))
        ai.offer(breach)
        game.run(30)
    show(file)

    def rows(tick):
        page.go(npc="bo", tick=tick)
        return [row.strip().split("\t") for row in page.texts("#teams tr")]

    kicker, stormer, lookout = rows(6)
    assert (kicker[:3], lookout) == (["kicker", "ada", "getting ready"], ["lookout", "nobody", "optional"])
    assert stormer == ["<b>stormer, after kicker", "bo", "ready", "It is waiting for ada to get ready."]
    assert [row[2:] for row in rows(17)[:2]] == [["at work"], ["ready", "It is waiting for ada to finish."]]
    assert [row[2:] for row in rows(28)[:2]] == [
        ["done", "It has done its part, and is waiting for bo to finish."],
        ["at work"],
    ]
    page.click("#teams a")
    assert page.npc == "ada"


def test_what_it_says_of_the_others_is_what_the_live_runtime_said(tmp_path):
    truths = {}
    with yard(Journal(file := tmp_path / "a.db", checkpoint_ticks=9)) as (ai, game):
        ai.put_many(crates, {at: {"at": (3 * at, 1)} for at in range(4)})
        for at, machine in enumerate([porter, helper, helper, porter, helper]):
            ai.spawn(f"p{at}", machine, here=(2 * at, 0))
        for tick in range(50):
            ai.npcs["p1"].observe(danger=5 < tick < 12)
            commands = ai.tick()
            truths |= {(npc.id, ai.now): Truth.of(npc) for npc in ai.npcs.values()}
            game._play(commands)
    assert any("to get ready" in truth.why for truth in truths.values())
    check_everything(file, truths, random.Random(0))


@pytest.mark.parametrize("seed", range(3))
def test_teams_that_are_followed_through_a_game_are_those_that_its_minds_give(tmp_path, seed):
    play(seed, file := tmp_path / "a.db", kills=0.02)
    archive = Archive(file)
    playback, formed = Playback(archive, archive.extent().marks[0]), set()
    for _ in playback.until(None):
        afresh = {name: team for name, team in Rosters(playback.crowd).teams.items() if team.seats}
        assert dict(playback.teams()[1]) == dict(standing_of(afresh))
        formed.update(afresh)
    assert len(formed) > 10

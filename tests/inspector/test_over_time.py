"""The plot of needs and scores, a plan's time line, and what an NPC is avoiding."""

import pytest

from retinue import Action, Fact, Journal, Machine, Mode, Outcome, Param, Things, Wait, now, open_runtime
from retinue.inspector.following import Follower
from retinue.planners import Goap
from tests.teams.yard import crates, helper, porter, yard

hunger, noise, awake = Fact("hunger", 0.0, range=(0, 100), rate=0.5), Fact("noise", 0.0), Fact("awake", True)
there, done = Fact("there", False), Fact("done", False)
shops = Things("shops", shuts=0)
shop = Param("shop", among=shops)
NEEDY = Machine(
    Mode("eat", score=hunger),
    Mode("<img src=x>", score=noise * 2, when=[awake]),
    Mode("muse", score=lambda facts: 10),
    facts=[Fact("age", 30)],
)


def live(file):
    with open_runtime(Journal(file, checkpoint_ticks=50), workers="inline") as ai:
        ada = ai.spawn("ada", NEEDY)
        for tick in range(1, 121):
            ai.observe(noise, ["ada"], [tick / 10])
            ada.observe(awake=tick < 100)
            ai.tick()


def test_the_plot_has_rates_bulk_reports_and_scores(page, show, tmp_path):
    live(file := tmp_path / "a.db")
    show(file)
    page.go(npc="ada", tick=80)
    assert page.texts("#plot .name") == ["hunger", "noise", "scores"]
    assert page.texts("#plot .needs .dim") == ["0 to 59.5", "0.1 to 12"]
    assert page.texts("#plot .legend span") == ["Scores at tick 80:", "eat 39.5", "<img src=x> 16", "muse none"]
    assert page.browser.execute_script("return document.querySelectorAll('img').length") == 0
    page.click("#plot .scores svg")
    assert page.tick == pytest.approx(60, abs=1)


def test_readings_are_the_same_from_any_checkpoint_and_a_score_is_a_gap_while_it_cannot_count(tmp_path):
    live(file := tmp_path / "a.db")
    follower = Follower(file)
    for start, end in ((95, 104), (105, 110), (1, 30)):
        answer = follower.gauges("ada", start, end)
        ticks = list(range(start, end + 1))
        assert (answer["ticks"], answer["series"]["fact:hunger"]) == (ticks, [(tick - 1) / 2 for tick in ticks])
        assert answer["series"]["score:<img src=x>"] == [tick / 5 if tick < 100 else None for tick in ticks]
    assert answer["series"]["score:muse"][:2] == [10, None]


def test_a_score_is_a_gap_during_its_modes_cooldown(tmp_path):
    with open_runtime(file := tmp_path / "a.db", workers="inline") as ai:
        ada = ai.spawn("ada", Machine(Mode("walk", score=5, when=[awake], cooldown=3), Mode("nap", score=1)))
        modes = []
        for tick in range(1, 8):
            ada.observe(awake=tick != 2)
            ai.tick()
            modes.append(ada.mode)
    assert modes.count("nap") > 1
    scores = Follower(file).gauges("ada", 1, 7)["series"]["score:walk"]
    assert scores == [5 if mode == "walk" else None for mode in modes]


def test_the_ids_that_a_team_is_given_are_not_plotted(tmp_path):
    with yard(file := tmp_path / "a.db") as (ai, game):
        ai.put_many(crates, {1: {}, 2: {}})
        ai.spawn("ada", porter)
        ai.spawn("bo", helper)
        game.run(20)
        assert ai.npcs["bo"].facts["help.crate"] == 2
    assert not Follower(file).gauges("bo", 1, 20)["series"]


def test_a_mode_that_was_ruled_out_is_not_said_to_have_scored_nothing():
    with open_runtime(workers="inline") as ai:
        ada = ai.spawn("ada", Machine(Mode("nap", score=5), Mode("walk", score=3, when=[awake])), awake=False)
        ai.tick()
        ada.observe(awake=True)
        ai.tick()
        assert "Not walk: it was not eligible when nap was chosen" in ada.why()


def test_a_plan_is_on_a_time_line_with_its_deadline(page, show, tmp_path):
    walk = Action("walk", effects=[there.set(True)], duration=20)
    work = Action("work", requires=[there], effects=[done.set(True)], duration=10)
    with open_runtime(file := tmp_path / "a.db", workers="inline") as ai:
        ai.spawn("ada", Machine(Mode("hurry", goal=[done, now % 100 <= 60], planner=Goap([walk, work]))))
        for _ in range(30):
            ai.tick()
    show(file)
    page.go(npc="ada", tick=10)
    assert page.texts(".times .legend span")[-2:] == ["this step, to tick 21", "the rest, to tick 31"]
    assert page.text(".times p") == "Deadline: tick 60, for now % 100 <= 60. It has 29 ticks to spare."
    step, rest, deadline = (page.find(f".bar-of-time .{part}").rect for part in ("present", "to-come", "deadline"))
    assert step["width"] == pytest.approx(2 * rest["width"], abs=2)
    assert deadline["x"] - rest["x"] == pytest.approx(3.9 * rest["width"], abs=4)
    page.go(npc="ada", tick=26)
    assert page.texts(".times .legend span")[-2:] == ["5 ticks over", "the rest, to tick 36"]
    assert "24 ticks to spare" in page.text(".times p")


@pytest.mark.parametrize(
    ("hours", "goal", "says"),
    [
        ({"requires": [now < shop.shuts]}, now <= 90, "tick 39, for now < shops['mill'].shuts. It has 18 ticks"),
        ({"requires": [now < shop.shuts]}, now <= 45, "tick 45, for now <= 45. It has 14 ticks"),
        ({"during": [now < 35]}, now <= 90, "tick 34, for now < 35. It has 4 ticks"),
        ({"requires": [now >= 30, now < 33]}, now <= 90, "tick 32, for now < 33. It has 11 ticks"),
        ({"requires": [there | (now < 25)]}, now <= 90, "tick 90, for now <= 90. It has 59 ticks"),
    ],
)
def test_a_later_step_sets_the_deadline_if_it_has_the_least_to_spare(page, tmp_path, hours, goal, says):
    walk = Action("walk", effects=[there.set(True)], duration=20)
    buy = Action("buy", params=[shop], effects=[done.set(True)], duration=10, **hours)
    errand = Action("pay", requires=[goal], duration=0)
    with open_runtime(file := tmp_path / "a.db", workers="inline", strict=True) as ai:
        ai.put(shops, "mill", shuts=40)
        ai.spawn("ada", Machine(Mode("shop", do=[walk, Wait(at_most=20), buy("mill"), errand])))
        for _ in range(12):
            ai.tick()
    page.open_report(file)
    page.go(npc="ada", tick=10)
    assert page.text(".times p") == f"Deadline: {says} to spare."


def test_what_is_avoided_is_listed_until_its_cooldown_ends(page, show, tmp_path):
    doors, out = Things("doors", size=1), Fact("out", False)
    door = Param("door", among=doors)
    leave = Action("leave", params=[door], claims=[door], effects=[out.set(True)])
    with open_runtime(file := tmp_path / "a.db", workers="inline") as ai:
        ai.put_many(doors, {"<b>": {}, "back": {}})
        ai.spawn("ada", Machine(Mode("go", goal=[out], planner=Goap([leave]))))
        for _ in range(70):
            for command in ai.tick():
                if command.args == ("<b>",) and not command.cancel:
                    ai.report(command, Outcome.FAILED, "locked")
    show(file)
    page.go(npc="ada", tick=13)
    assert page.texts(".avoidance") == ["leave('<b>') with doors['<b>'] failed in go; avoided for 49 ticks more"]
    page.click(".avoidance a")
    assert "ada gives it up: leave('<b>') was reported as failed: locked" in page.text("#subject")
    page.go(npc="ada", tick=62)
    assert page.texts("#avoiding") == []

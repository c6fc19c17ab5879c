"""The page says nothing that is not so, and says when it cannot show what was asked for."""

import re
import subprocess
import sys

import pytest
from selenium.webdriver.common.keys import Keys

from retinue import Action, Fact, Journal, Machine, Mode, Outcome, Param, Resource, Things, open_runtime
from retinue.planners import Goap
from retinue.scenarios import play
from retinue.scenarios.guard import Guard
from retinue.scenarios.strategy import Strategy
from tests.inspector.browsing import serving
from tests.inspector.test_serving import COUNTER, run
from tests.inspector.test_why import NASTY
from tests.kit import playing

HOLD_CHANGES = """
const [plain, held] = [window.fetch, []];
const hold = (url) => new Promise((go) => held.push(go)).then(() => plain(url));
window.fetch = (url) => (url.startsWith("changes") ? hold(url) : plain(url));
window.held = held;
window.letGo = () => { window.fetch = plain; held.forEach((go) => go()); };
"""
items, got, busy = Things("items", kind="log"), Fact("got", False), Fact("busy", False)
log = Param("log", among=items.where(items.kind == "log"))
FETCH = Action("fetch", params=[log], claims=[log], effects=[got.set(True)])
FETCHER = Machine(
    Mode("called_away", when=[busy]), Mode("work", goal=[got], planner=Goap([FETCH])), Mode("idle", safe=True)
)


def counted(file, ticks, *npcs):
    with open_runtime(file, workers="inline") as ai:
        for npc in npcs or ["ada"]:
            ai.spawn(npc, COUNTER)
        run(ai, ticks)


def test_stepping_to_a_change_while_the_list_loads_lists_each_once(page, tmp_path):
    counted(file := tmp_path / "a.db", 20, "ada", "bo")
    with serving(file) as address:
        page.open(f"{address}#npc=ada&tick=15")
        page.browser.execute_script(f"{HOLD_CHANGES}; location.hash = 'npc=bo&tick=15'")
        page.until(lambda: page.browser.execute_script("return held.length"))
        page.find("#tick").send_keys(Keys.SHIFT, Keys.LEFT)
        page.browser.execute_script("letGo()")
        page.until(lambda: page.tick == 10)
        page.settle()
        assert [text.split()[:2] for text in page.texts("#changes .entry")] == [
            ["1", "enters"],
            ["10", "exits"],
            ["10", "enters"],
        ]


def test_a_tick_can_be_typed_while_following_and_the_keys_work_afterwards(page, tmp_path):
    with open_runtime(file := tmp_path / "a.db", workers="inline") as ai, serving(file) as address:
        ai.spawn("ada", COUNTER)
        run(ai, 20)
        page.open(address)
        page.click("#tick")
        for digit in "12":
            run(ai, 5)
            page.until(lambda: page.facts == {"count": str(ai.now)})
            page.press(digit)
        page.press(Keys.ENTER)
        assert (page.tick, page.facts, page.text("#follow")) == (12, {"count": "12"}, "Follow")
        page.press("f")
        page.until(lambda: page.tick == 30)
        page.click("#follow")
        page.press(Keys.LEFT * 25, Keys.SPACE)
        page.until(lambda: page.tick == 30 and page.text("#play") == "Play")
        assert page.text("#follow") == "Follow"


def test_a_tick_that_is_not_there_is_said_to_be_missing(page, show, tmp_path):
    counted(Journal(file := tmp_path / "a.db", keep_ticks=20, checkpoint_ticks=10), 65)
    show(file)
    page.go(npc="ada", tick=99)
    assert re.fullmatch("There is no tick 99: .* ends at tick 65, which is shown.", page.text("#notice"))
    page.go(npc="ada", tick=3)
    assert re.fullmatch(rf".*ick 3\b.* begins at tick {page.tick}, which is shown.", page.text("#notice"))
    page.press(Keys.RIGHT)
    assert page.text("#notice") == ""
    page.type_tick(700)
    assert "There is no tick 700" in page.text("#notice")


def test_it_says_when_the_game_that_it_follows_stands_still_or_stops(page, tmp_path):
    ai = open_runtime(file := tmp_path / "a.db", workers="inline")
    with ai as game, serving(file) as address:
        game.spawn("ada", COUNTER)
        run(game, 5)
        page.open(address)
        page.until(lambda: "Nothing has come since tick 5" in page.text("#notice"))
        run(game, 1)
        page.until(lambda: (page.text("#follow"), page.text("#notice")) == ("Following", ""))
        game.close()
        page.until(lambda: "The game has stopped, after tick 6." in page.text("#notice"))
        assert page.text("#follow") == "Waiting"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who holds a lock")
def test_it_tells_a_game_that_is_paused_from_one_that_has_crashed(page, tmp_path):
    script = (
        "import sys; from retinue import Machine, Mode, open_runtime\n"
        "with open_runtime(sys.argv[1], workers='inline') as ai:\n"
        "    ai.spawn('ada', Machine(Mode('idle'))); ai.tick(); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, file := tmp_path / "a.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as game:
        game.stdout.readline()
        with serving(file) as address:
            page.open(address)
            page.until(lambda: "the game is still open, so it is paused" in page.text("#notice"))
            game.kill()
            page.until(lambda: "The game has crashed, after tick 1." in page.text("#notice"))
            with open_runtime(file, workers="inline", resume=True):
                page.until(lambda: "the game is still open" in page.text("#notice"))


def test_what_never_existed_is_told_from_what_nobody_uses_and_the_search_finds_kinds(page, show, tmp_path):
    sleep = Action("sleep", claims=[Resource("bed")[1], Resource("well")])
    machine = Machine(Mode("never", when=[busy], do=[sleep]), Mode("idle"), facts=[items, Things("ghosts", size=0)])
    with open_runtime(file := tmp_path / "a.db", workers="inline") as ai:
        ai.spawn("ada", machine)
        ai.put_many(items, {1: {}, 2: {"kind": "ore"}, 3: {}, 4: {"kind": "<img src=x>"}})
        ai.tick()
        ai.change(items, 3, kind="plank")
        ai.tick()
    show(file)
    for subject, says in (
        ("thing:items[9]", "There is no such thing"),
        ("thing:wel", "There is no such thing"),
        ("thing:bed[1]", "Nobody has claimed it or waited for it"),
        ("thing:items[1]", "Nobody holds it"),
        ("mode:nap", "There is no such mode"),
        ("mode:never", "Nobody is in it"),
        ("squad:red", "There is no such squad"),
    ):
        page.go(npc="ada", tick=1, subject=subject)
        assert says in page.text("#subject")
    for sought, listed in (("log", ["items[1]", "items[3]"]), ("<img", ["items[4]"]), ("well", []), ("ghosts", [])):
        page.search(sought)
        assert (sought in page.text("#subject h2"), page.texts(".interval > a")) == (True, listed)
        assert "no such" not in page.text("#subject")
    page.search("log")
    page.press(Keys.RIGHT)
    assert page.texts(".interval > a") == ["items[1]"]
    assert page.browser.execute_script("return document.querySelectorAll('img').length") == 0


def test_a_things_history_says_whether_it_was_taken_given_up_or_destroyed(page, show, tmp_path):
    with open_runtime(file := tmp_path / "a.db", workers="inline") as ai:
        ai.put_many(items, {1: {}, 2: {}, 3: {}})
        npcs = [ai.spawn(name, FETCHER) for name in ("ada", "bo", "cy")]
        taken, given_up, destroyed = sorted([c for _ in range(6) for c in ai.tick()], key=lambda command: command.npc)
        ai.drop(items, *taken.args, *destroyed.args)
        npcs[0].observe(got=True), npcs[1].observe(busy=True)
        ai.report(taken, Outcome.SUCCEEDED)
        for command in ai.tick():
            ai.report(command, Outcome.CANCELLED)
        ai.tick()
    show(file)
    for command, says in (
        (taken, "ada takes it or uses it up"),
        (given_up, "bo gives it up: it leaves work, as called_away has priority"),
        (destroyed, "cy loses it: something else has taken or destroyed it"),
    ):
        page.go(npc="ada", tick=8, subject=f"thing:items[{command.args[0]}]")
        assert says in page.texts("#subject .entry span + span")


async def test_a_place_that_is_kept_for_someone_in_line_says_for_whom(page, show, tmp_path):
    well, tub = Resource("well"), Resource("tub")
    async with playing(file := tmp_path / "a.db") as (ai, game):
        game.script("soak", takes=30), game.script("draw", takes=10), game.script("wash", takes=30)
        for name, action, claims in (("ada", "soak", [tub]), ("al", "draw", [well]), ("bo", "wash", [well, tub])):
            ai.spawn(name, Machine(Mode("work", do=[Action(action, claims=claims)])))
            await game.run(2)
        await game.run(40)
    show(file)
    for tick, holders, kept_for in ((8, ["al"], []), (20, [], ["bo"]), (40, ["bo"], [])):
        page.go(npc="bo", tick=tick, subject="thing:well")
        assert (page.texts(".role-holds .interval > a"), page.texts(".role-kept .interval > a")) == (holders, kept_for)
        assert ("it is kept for someone in line" in page.text("#subject")) == bool(kept_for)


async def test_an_answer_about_a_plan_is_for_its_own_tick_and_gives_the_reason_for_an_unused_action(page, tmp_path):
    await play(Guard, name="guard", ticks=120, workers="inline", journal=Journal(file := tmp_path / "a.db"))
    with serving(file) as address:
        page.open(f"{address}#npc=guard-1&tick=51")
        page.find("#rival").send_keys("reload", Keys.ENTER)
        page.until(lambda: "reload" in page.text("#justification"))
        assert (
            page.texts("#justification div")[-1] == "Not reload: the plan does not need it, as ammo > 0 holds already."
        )
        plan = page.text("#plans")
        page.go(npc="guard-1", tick=52)
        assert (page.text("#plans"), page.text("#justification")) == (plan, "")


async def test_a_finding_leads_to_every_npc_that_it_is_about(page, show, tmp_path):
    names = [f"idler-{at}" for at in range(60)]
    async with playing(file := tmp_path / "a.db") as (ai, game):
        hopeless = Machine(
            Mode("work", goal=[got], planner=Goap([Action("try", requires=[busy], effects=[got.set(True)])]))
        )
        for name in names:
            ai.spawn(name, hopeless)
        ai.spawn("ada", FETCHER), ai.spawn("bo", FETCHER)
        await game.run(110)
    show(file)
    for kind, expected in (("spent", names), ("shortage", ["ada", "bo"])):
        page.click(f"#findings .{kind} .all")
        listed = set(page.texts("#subject .finding b"))
        while page.texts("#subject [aria-label='Next page'][aria-disabled='false']"):
            page.click("#subject [aria-label='Next page']")
            listed |= set(page.texts("#subject .finding b"))
        assert {line.partition(",")[0] for line in listed} == set(expected)
        last = page.texts("#subject .finding b")[-1]
        page.click("#subject .finding:last-child")
        assert f"{page.npc}, tick {page.tick}" == last


def test_a_journal_that_is_replaced_is_explained_with_the_new_games_machines(page, tmp_path):
    code = """
from retinue import Action, Fact, Machine, Mode
from retinue.planners import Goap
fed = Fact("fed", False)
machine = Machine(Mode("{0}ing", goal=[fed], planner=Goap([Action("{0}", effects=[fed.set(True)])])))
"""

    def play_as(action):
        (tmp_path / "game.py").write_text(code.format(action))
        exec(code.format(action), game := {})
        with open_runtime(other := tmp_path / f"{action}.db", workers="inline") as ai:
            ai.spawn("ada", game["machine"])
            for _ in range(9):
                ai.tick()
        (tmp_path / "a.db").write_bytes(other.read_bytes())  # the same file, whose last ticks are as quiet as before

    play_as("hunt")
    with serving(tmp_path / "a.db", "--game", f"{tmp_path / 'game.py'}:machine") as address:
        page.open(f"{address}#npc=ada&tick=5")
        page.click("#ask button")
        page.until(lambda: "1. hunt" in page.text("#justification"))
        play_as("forag")
        page.until(lambda: page.texts(".mode a") == ["foraging"])
        assert page.text("#justification") == ""
        page.click("#ask button")
        page.until(lambda: "1. forag" in page.text("#justification"))


async def test_an_attack_is_shown_once_among_every_city_that_was_considered(page, tmp_path):
    neighbours = {}

    async def look(game, ai):
        cities = game.campaign.state.cities
        own = [city for city in cities.values() if city.owner == "Wei"]
        neighbours[ai.now] = {name for city in own for name in city.roads if cities[name].owner != "Wei"}
        return True

    await play(Strategy, ticks=135, workers="inline", journal=Journal(file := tmp_path / "a.db"), onlooker=look)
    page.open_report(file)
    page.go(npc="Wei", tick=130)
    planned = int(page.text("#reasons h2 a"))
    rows = [row.split("\t") for row in page.texts("#reasons div:first-of-type tbody")]
    assert {row[1] for row in rows} == neighbours[planned]
    assert len({tuple(row[:2]) for row in rows}) == len(rows)
    assert ("chosen" in rows[0][-1], any("lacks the odds" in row[-1] for row in rows)) == (True, True)


def test_numbers_are_rounded_for_reading_and_the_npc_stays_in_view(page, tmp_path):
    given = {
        "hunger": 56.568599123,
        "nearly": 29.99999,
        "at": (0.000123456, 2.5),
        "name": "v1.23456",
        "motto": "a 1.23456",
    }
    facts = [Fact(name, value) for name, value in given.items()]
    with open_runtime(file := tmp_path / "a.db", workers="inline") as ai:
        ai.spawn(
            NASTY,
            Machine(Mode("eat", when=[facts[0] > 60]), *[Mode(f"m{n}", manual=True) for n in range(80)], facts=facts),
        )
        ai.tick()
    page.open_report(file)
    assert page.facts == {
        "hunger": "56.57",
        "nearly": "≈30",
        "at": "(0.000123, 2.5)",
        "name": "'v1.23456'",
        "motto": "'a 1.23456'",
    }
    page.click("#why summary")
    assert "but hunger is 56.57." in page.text("#why")
    assert "56.568599123" in [
        number.get_attribute("title") for number in page.browser.find_elements("tag name", "abbr")
    ]
    top = page.browser.execute_script("scrollTo(0, 1e5); return [scrollY, who.getBoundingClientRect().top]")
    assert (top[0] > 500, 0 <= top[1] < 100, NASTY.partition("\x1b")[0].strip() in page.text("#who")) == (True,) * 3

"""The report, in a real browser."""

import json
import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from retinue import Action, Journal, Machine, Mode, UsageError, read_log
from retinue.inspector import write_report
from retinue.scenarios import play
from retinue.scenarios.guard import Guard
from retinue.scenarios.village import Village
from tests.in_process import retinue_in_process
from tests.inspector.test_why import NASTY, nasty_journal
from tests.kit import guard, playing

QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for argument in ["--headless", "--disable-gpu", "--window-size=1500,1000", *QUIET.split(), *as_root]:
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def opened(browser, journal, **options):
    write_report(journal, page := journal.with_suffix(".html"), **options)
    browser.get(page.as_uri())
    assert browser.get_log("browser") == []


def texts(browser, selector):
    return [found.text for found in browser.find_elements(By.CSS_SELECTOR, selector)]


async def test_scrubbing_to_the_guards_retreat_and_finding_the_discarded_plan(browser, tmp_path):
    await play(Guard, workers="inline", journal=Journal(file := tmp_path / "guard.db"))
    retreat = next(
        d.tick for d in read_log(file) for entry in d.entries if str(entry).startswith("enters combat/retreat")
    )
    opened(browser, file)
    picture = browser.find_element(By.ID, "map").screenshot_as_png
    browser.find_element(By.ID, "scrubber").send_keys(Keys.ARROW_RIGHT * (retreat - 1))
    assert texts(browser, ".mode.active b") == ["combat", "retreat"]
    assert "hp" in texts(browser, "tr.changed td:first-child")
    assert browser.find_element(By.ID, "map").screenshot_as_png != picture
    browser.find_element(By.ID, "next").click()
    assert (texts(browser, ".step"), texts(browser, ".step.running")) == (["reload", "take_cover"], ["reload"])
    discard = browser.find_element(By.CSS_SELECTOR, "#discards .link")
    assert re.search(r"stale\s+\[approach, attack\]: door_open has changed", discard.text)
    discard.click()
    assert texts(browser, ".mode.active b") == ["combat", "engage"]
    assert "door_open False True" in " ".join(texts(browser, "tr.changed")).replace("FalseTrue", "False True")
    assert browser.get_log("browser") == []


async def test_a_games_text_stays_text(browser, tmp_path):
    opened(browser, await nasty_journal(tmp_path / "a.db"))
    shown = NASTY.partition("\x1b")[0].strip()
    assert shown in browser.find_element(By.CSS_SELECTOR, ".row .name").get_attribute("textContent")
    assert shown in texts(browser, ".step")[0]
    assert (browser.find_elements(By.TAG_NAME, "img"), browser.find_element(By.ID, "map").is_displayed()) == ([], False)


async def test_a_crowd_is_cut_down_with_a_note_and_can_be_searched(browser, tmp_path, monkeypatch):
    monkeypatch.setattr("retinue.inspector.report.MOST_MOMENTS", 50)
    await play(Village, npcs=100, ticks=80, workers="inline", journal=Journal(file := tmp_path / "v.db"))
    opened(browser, file, npcs=["villager-77"], start=30, end=60)
    assert re.search(r"\d of 100 NPCs are shown in full.*--npc", texts(browser, "#notes")[0])
    assert browser.find_element(By.ID, "tick").get_attribute("min") == "30"
    for name, says in (("villager-77", "In "), ("villager-98", '--npc "villager-98"')):
        (search := browser.find_element(By.ID, "search")).clear()
        search.send_keys(name.upper())
        [row] = browser.find_elements(By.CSS_SELECTOR, ".row")
        row.click()
        assert says in texts(browser, "#why")[0]


async def test_it_finds_what_looks_wrong_and_only_that(tmp_path):
    async with playing(file := tmp_path / "a.db", strict=False) as (ai, game):
        game.script("pace", takes=9)
        ai.spawn("fine", Machine(Mode("a", do=[Action("pace")], loop=True)))
        ai.spawn("stuck", Machine(Mode("a", do=[Action("hang")])))
        ai.spawn("error", Machine(Mode("a", on_enter=lambda _: 1 / 0)))
        ai.spawn("spent", guard(), enemy_seen=True, door_open=False)
        fickle = ai.spawn("churn", guard(), enemy_seen=True, ammo=1)
        for tick in range(400):
            fickle.observe(in_range=tick % 2 == 0, enemy_seen=tick % 3 < 2)
            await game.run()
    assert retinue_in_process("inspect", file, "-o", tmp_path / "a.html").returncode == 0
    data = json.loads(re.search('"application/json">(.*?)</script>', (tmp_path / "a.html").read_text("utf-8"))[1])
    found = {kind: {finding["npc"] for finding in group["worst"]} for kind, group in data["findings"].items()}
    assert found.pop("slow")
    assert found == {"stuck": {"stuck"}, "error": {"error"}, "spent": {"spent", "error"}, "churn": {"churn"}}
    for options, says in (({"start": 999}, "none of those ticks"), ({"npcs": ["fin"]}, "Did you mean 'fine'")):
        with pytest.raises(UsageError, match=says):
            write_report(file, tmp_path / "a.html", **options)
    with pytest.raises(UsageError, match="would overwrite the journal"):
        write_report(file, file)

import os
import shutil

import pytest
from selenium import webdriver

from tests.inspector.browsing import Page

QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="session")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for argument in ["--headless", "--disable-gpu", "--window-size=1024,900", *QUIET.split(), *as_root]:
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(browser):
    """A test fails if the page's script has raised an error."""
    yield Page(browser)
    complaints = browser.get_log("browser")
    browser.get("about:blank")
    assert [complaint for complaint in complaints if complaint["source"] != "network"] == []

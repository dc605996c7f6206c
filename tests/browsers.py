"""Headless Chromium, and what the tests of the report and of the explorer both ask of a page."""

import csv
import shutil
from contextlib import contextmanager
from itertools import combinations

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.conftest import unavailable

WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop, so it must be gone before another module's tests start one."""
    if not (chromium := shutil.which("chromium")):
        unavailable("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def watched_page(browser, home, **options):
    """A page that must log no error, and ask for nothing outside `home`."""
    complaints, requests = [], []
    with browser.new_context(viewport=WIDE, **options) as context:
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(error.error.stack))
        context.on("request", lambda request: requests.append(request.url))
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        yield context.new_page()
    assert not [text for text in complaints if not text.startswith("Failed to load resource")]
    assert not [url for url in requests if not url.startswith((home, "blob:", "data:"))]


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def column(within, heading):
    position = within.locator(".findings .sort").all_text_contents().index(heading) + 1
    return within.locator(f".findings td:nth-child({position})").all_text_contents()


def saved(within, label):
    """The file that a button saves."""
    with getattr(within, "page", within).expect_download() as download:
        within.get_by_role("button", name=label).click()
    return download.value.path()


def saved_csv(within):
    with saved(within, "Save as CSV").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def assert_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def assert_legible(page):
    """Nothing is off the side of the screen, and no chart is shrunk or lacks its numbers."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_function(
        """() => [...document.querySelectorAll("svg")].every(chart => !chart.checkVisibility() ||
        Math.abs(chart.getBoundingClientRect().width - chart.viewBox.baseVal.width) < 1.5)""",
        polling=50,
    )
    outside = page.locator("body :is(td, th, h1, p, a, button, svg)").evaluate_all(
        "all => all.filter(part => part.getBoundingClientRect().right > innerWidth).length"
    )
    assert not outside
    assert not {"NaN", "undefined", "null"} & set(page.locator("body").inner_text().split())


def assert_no_name_covers_another(page):
    boxes = page.locator(".item rect").evaluate_all(
        "all => all.map(box => box.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 3
    for a, b in combinations(boxes, 2):
        assert any(
            a[end] < b[start] or b[end] < a[start]
            for start, end in (("left", "right"), ("top", "bottom"))
        )

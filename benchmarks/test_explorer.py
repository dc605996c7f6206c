"""The explorer's steps on Online Retail, from the change of address to the painted page."""

import json
import statistics
from urllib.parse import urlencode

import pytest

from tests.browsers import WIDE, browser  # noqa: F401
from tests.service.servers import TOKEN

ROUNDS = 5
CAKESTAND = "REGENCY CAKESTAND 3 TIER"
FRANCE = json.dumps({"where": [{"attribute": "Country", "values": ["France"]}]})
AUTUMN = json.dumps({"since": "2011-10-01T00:00:00Z"})
STEPS = {
    "findings": {},
    "apart": {"apart": "yes"},
    "a country": {"scope": FRANCE},
    "a period": {"scope": AUTUMN},
    "an item": {"view": "item", "item": CAKESTAND},
    "why": {"view": "why", "item": [CAKESTAND, "PARTY BUNTING"]},
    "compare a country": {"view": "compare", "scope": FRANCE},
    "compare a period": {"view": "compare", "scope": AUTUMN},
    "a basket": {"view": "basket", "basket": [CAKESTAND, "PARTY BUNTING"]},
}
# Charts are drawn in the frame after the page has been laid out.
_TIME_A_STEP = """async fragment => {
    const main = document.querySelector("main");
    const started = performance.now();
    await new Promise(done => {
        new MutationObserver(() => main.ariaBusy === "false" && done())
            .observe(main, {attributes: true});
        location.hash = fragment;
    });
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    return (performance.now() - started) / 1000;
}"""


@pytest.fixture(scope="module")
def retail(serve, shared):
    with serve("--http", "127.0.0.1:0") as server:
        file = shared / "data" / "named" / "OnlineRetail.csv.gz"
        server.dataset("retail").load(file, attribute_columns=["Country"])
        yield server


@pytest.mark.parametrize("step", STEPS)
def test_a_step_of_the_explorer(browser, retail, note, step):  # noqa: F811
    seconds = []
    for _ in range(ROUNDS):
        with browser.new_context(viewport=WIDE) as context:  # which has kept no answer
            page = context.new_page()
            page.goto(f"{retail.url}/#dataset=retail&view=compare&token={TOKEN}")
            page.wait_for_selector("main[aria-busy=false]")
            fragment = urlencode({"dataset": "retail", **STEPS[step]}, doseq=True)
            seconds.append(page.evaluate(_TIME_A_STEP, fragment))
            assert page.locator(".view table").count() or step == "apart"
    note(seconds=statistics.median(seconds), first_ms=1000 * seconds[0], limit_ms=300)

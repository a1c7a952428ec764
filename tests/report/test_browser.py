"""The report in a real browser."""

import re
import shutil
import subprocess
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright

from loadeval.report.outputs import write_outputs
from tests.support.cli import loadeval, write_scenario
from tests.support.runs import MARKUP, typed_summary

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
# For each chart, each label that shows: its size on the screen, its edges, and whether it is on x.
_LABELS = """[...document.querySelectorAll('figure')].map(figure =>
    [...figure.querySelectorAll('text')].filter(text => text.checkVisibility()).map(text => [
        parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a,
        text.getBoundingClientRect().left,
        text.getBoundingClientRect().right,
        text.getAttribute('text-anchor') == 'middle']))"""
# The words that lie on two lines. A checksum is too long to be taken for a word.
_BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.querySelector('main'), NodeFilter.SHOW_TEXT)
    const broken = [], range = new Range()
    while (texts.nextNode())
        for (const word of texts.currentNode.data.matchAll(/\\b[A-Za-z]{2,16}\\b/g)) {
            range.setStart(texts.currentNode, word.index)
            range.setEnd(texts.currentNode, word.index + word[0].length)
            if (range.getClientRects().length > 1) broken.push(word[0])
        }
    return broken
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser):
    """The page's own policy is switched off, so that it cannot hide a request or a script."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, bypass_csp=True)
    noise, requests = [], []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def visit(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield visit
    page.close()
    assert not noise
    assert len(requests) == 1


@pytest.mark.parametrize("lang, verdict", [("en", "Fail"), ("zh", "不通过")])
def test_a_failing_report(visit, faulty, tmp_path, lang, verdict):
    shutil.copy(faulty / "record.sqlite", tmp_path)
    summary = write_outputs(tmp_path, lang, strict=True)
    page = visit(tmp_path)
    assert page.inner_text(".verdict strong") == verdict
    assert page.locator(".verdict li").count() == len(summary.reasons)
    first_gate = page.locator("#gates tbody tr").first
    assert "latency.max_ms < 5000" in first_gate.inner_text()
    # The parts, the reasons and the gate that failed are all on the first screen.
    badges = page.locator("#parts .badge").all()
    assert [badge.get_attribute("class").split()[1] for badge in badges] == list(
        summary.parts.values()
    )
    assert len({badge.bounding_box()["y"] for badge in badges}) == 1
    assert badges[0].bounding_box()["y"] < 300 and first_gate.bounding_box()["y"] < 850
    assert "2030-01-07 09:34:00 UTC" in page.inner_text("#identity")  # This is the gap.

    # Each chart draws a line across its axis; the stacked ones line up, and mark what happened.
    boxes = page.evaluate("""[...document.querySelectorAll('.drawing')].map(
        svg => svg.querySelector('.lines').getBBox().width / svg.viewBox.baseVal.width)""")
    assert len(boxes) >= 7 + 14 + 2 and min(boxes) > 0.6
    stacked = page.locator("[id^=chart-] figure").all()
    assert len({figure.locator(".gap").bounding_box()["x"] for figure in stacked}) == 1
    assert [figure.locator(".event").count() for figure in stacked] == [3] * 7

    assert MARKUP in page.inner_text(".talk") and page.inner_text("h1").startswith("<b>=a|b</b>")
    assert page.locator("img, script").count() == 0 and page.evaluate("window.ran") is None
    causes = page.locator("#causes tbody tr").all_inner_texts()
    assert "gastropub" in causes[0] and "“{food} please” 0%" in causes[1]

    size = re.search(rb"/MediaBox \[0 0 (\S+) (\S+)\]", page.pdf(prefer_css_page_size=True))
    assert [float(side) for side in size.groups()] == pytest.approx([595, 842], abs=1)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688


def test_each_reason_links_to_its_evidence(visit, faulty):
    page = visit(faulty)
    reached = page.evaluate("""[...document.querySelectorAll('.verdict li')].map(reason => [
        reason.innerText,
        [...reason.querySelectorAll('a')].map(link => document.querySelector(link.hash).innerText)
    ])""")
    expected = {
        "was lost (crash)": "gateway: exited",
        "Incidents took": "150 users at once",
        "latency.max_ms < 5000": "Slowest turn under 5,000 ms",
        "nlu rss": "Physical memory",
    }
    assert len(reached) == len(expected)
    for (reason, evidence), (said, shown) in zip(reached, expected.items(), strict=True):
        assert said in reason and any(shown in text for text in evidence), reason
    assert page.inner_text(".verdict li code") == "events"
    dead_links = page.evaluate("""[...document.querySelectorAll('a[href^="#"]')]
        .filter(link => !document.querySelector(link.hash)).map(link => link.hash)""")
    assert dead_links == []


def test_a_phone_has_legible_labels_whole_words_and_no_sideways_scroll(visit, faulty):
    page = visit(faulty)
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    labels = page.evaluate(_LABELS)
    assert len(labels) > 20 and min(size for chart in labels for size, *_ in chart) >= 10
    for chart in labels:
        across = sorted((left, right) for _, left, right, is_across in chart if is_across)
        assert len(across) >= 2 and all(a[1] < b[0] for a, b in pairwise(across))
    assert page.evaluate(_BROKEN_WORDS) == []
    assert page.locator("#gates .badge").first.bounding_box()["x"] < 330


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no pdftotext on PATH")
def test_every_sheet_names_the_run_and_one_can_be_signed_alone(visit, faulty):
    run, pdf = typed_summary(faulty), visit(faulty).pdf(prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=pdf).decode()
    sheets = text.split("\f")[:-1]
    assert len(sheets) > 5 and all(run.run.id in s and run.digest in s for s in sheets)
    [signing] = [" ".join(sheet.split()) for sheet in sheets if "Approved by" in sheet]
    for words in (MARKUP[:20], "2030-01-07 09:00:00 UTC", "Steady Fail", "Decision", "Rejected"):
        assert words in signing
    assert "nlu: Physical memory (MB)" in text and "gateway: Threads" in text


def test_a_real_leak_between_dialogues_shows_both(visit, tmp_path):
    write_scenario(
        tmp_path,
        target={"kind": "demo", "options": {"crosstalk": "40"}},
        load={"users": 4, "think": "10ms"},
        dialogues={"opening": ["my reference is {marker}"]},
        invariants=[{"name": "privacy", "isolated": True}],
    )
    result = loadeval(tmp_path, "run", "--duration", "30s")
    assert result.status == 1
    page = visit(result.folder)
    assert "built-in demo bot" in page.inner_text(".warning")
    shown = page.inner_text("main")
    marker = re.search(r"it holds (\w+)", shown)[1]
    assert f"this dialogue planted {marker}" in shown and f"my reference is {marker}" in shown

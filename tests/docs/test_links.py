"""Every link in the manual leads to a file, and to a heading if it names one."""

import re

import pytest

from tests.docs.pages import FENCE, PAGES, ROOT


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    broken = [
        (target, anchor)
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    listed = {target for target, _ in links_of(index)}
    assert set(PAGES) - listed - {index, ROOT / "README.md"} == set()


def test_the_code_names_only_pages_that_exist():
    named = {
        name
        for folder in ("loadeval", "benchmarks", "scenarios")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".toml", ".yaml")
        for name in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert named and [name for name in named if not (ROOT / name).exists()] == []

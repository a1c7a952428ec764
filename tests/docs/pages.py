"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r'^ *```(\w*)(?: title="(.+)")?\n((?:.*\n)*?) *```$', re.MULTILINE)


@dataclass
class Block:
    place: str
    language: str
    title: str | None  # This is the name of the file that the reader saves it as.
    text: str


def blocks_of(page):
    text = page.read_text("utf-8")
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        yield Block(f"{page.relative_to(ROOT)}:{line}", found[1], found[2], dedent(found[3]))

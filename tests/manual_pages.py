"""The manual's pages, parsed."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(page):
    """Blocks and their inline parts, in reading order."""
    for token in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        yield token
        yield from token.children or ()


def blocks(page):
    """The language and text of each fenced block."""
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]


def anchors(page):
    """As GitHub makes them of the headings."""
    found = list(tokens(page))
    titles = (found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

"""Every relative link in the manual leads to a file and a heading, and so does every docs path in the source."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "hw" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE_FOLDERS = [path.parent for path in ROOT.glob("*/__init__.py")] + [ROOT / "docs", ROOT / "examples"]
DOCS_PATH = re.compile(r"(?<![\w/.-])docs/[\w/.-]*\w(?:#[\w-]+)?")


def parse(page: Path) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page: Path) -> Iterator[str]:
    for block in parse(page):
        for token in block.children or []:
            if token.type == "link_open":
                yield str(token.attrs["href"])
            elif token.type == "image":
                yield str(token.attrs["src"])


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives to a page's headings."""
    found = set()
    for opening, heading in pairwise(parse(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children or [])
            found.add(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return found


def resolves(link: str, page: Path) -> bool:
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    if not target.exists():
        return False
    return not parts.fragment or unquote(parts.fragment) in anchors(target)


def source_files() -> Iterator[Path]:
    yield from (ROOT / name for name in ("Makefile", "setup.cfg", "pyproject.toml", "README.md", "CHANGELOG.md"))
    for folder in SOURCE_FOLDERS:
        for path in folder.rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page: Path) -> None:
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_docs_paths_in_the_source_exist() -> None:
    broken = [
        f"{path.relative_to(ROOT)}: {mention}"
        for path in source_files()
        for mention in DOCS_PATH.findall(path.read_text(errors="replace"))
        if not resolves(mention, ROOT / "README.md")
    ]
    assert broken == []


def test_a_missing_file_or_heading_is_noticed(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("# Run `doctor`, twice\n\n[a](#run-doctor-twice) [b](#other) ![c](gone.png) [d](page.md)\n")
    assert [link for link in links(page) if not resolves(link, page)] == ["#other", "gone.png"]

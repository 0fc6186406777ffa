"""The manual stays short, and every link into it or out of it leads somewhere."""

import re
from collections.abc import Iterator
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
PAGES = sorted(REPO.glob("docs/**/*.md"))
SOURCE_FOLDERS = ["bpf", "cmake", "controller", "deploy", "include", "tests", "tools", "userspace"]
MAX_BYTES = 180_000


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """GitHub makes an anchor from a heading in this way."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(link: str, folder: Path, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def source_files() -> Iterator[Path]:
    yield REPO / "run"
    for folder in SOURCE_FOLDERS:
        yield from (file for file in (REPO / folder).rglob("*") if file.is_file() and file.suffix != ".pyc")


def test_the_manual_is_short() -> None:
    assert 0 < sum(page.stat().st_size for page in PAGES) <= MAX_BYTES


def test_every_link_in_a_page_has_a_target() -> None:
    links = [(page, link) for page in [*REPO.glob("*.md"), *PAGES]
             for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not exists(link, page.parent, page)] == []


def test_every_page_that_the_source_names_exists() -> None:
    links = [(file, link) for file in source_files()
             for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace"))]
    assert links
    assert [f"{file.name}: {link}" for file, link in links if not exists(link, REPO, file)] == []

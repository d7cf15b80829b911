"""The manual's generated pages are current, and its links work."""

import re
import subprocess
import sys

import pytest
from support.contract import REPOSITORY

MANUAL = REPOSITORY / "docs"
PAGES = sorted([*REPOSITORY.glob("*.md"), *MANUAL.rglob("*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each link that stays inside the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ["events", "settings"])
def test_a_reference_page_is_current(page):
    written = subprocess.check_output([REPOSITORY / "build/tools/reference", page], text=True)
    assert (MANUAL / f"reference/{page}.md").read_text() == written, "build the target `docs`"


def test_the_command_line_reference_is_current():
    generator = [sys.executable, "scripts/tools/cli_reference.py", "build/bin/berth"]
    written = subprocess.check_output(generator, cwd=REPOSITORY, text=True)
    assert (MANUAL / "reference/cli.md").read_text() == written, "build the target `docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_to_files_and_headings_that_exist(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), (target, anchor)


def test_the_index_lists_every_page():
    index = MANUAL / "README.md"
    assert set(MANUAL.rglob("*.md")) - {target for target, _ in links(index)} - {index} == set()

import re
import subprocess

import pytest
from support.contract import REPOSITORY


@pytest.mark.parametrize("page", ["events", "settings"])
def test_a_reference_page_is_current(page):
    written = subprocess.check_output([REPOSITORY / "build/tools/reference", page], text=True)
    assert (REPOSITORY / f"docs/{page}.md").read_text() == written, "build the target `docs`"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = list((REPOSITORY / "docs").glob("*.md"))
    for page in [REPOSITORY / "README.md", *pages]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme] == []

"""The manual's links lead somewhere, and its contents lead everywhere."""

import re

import pytest

from tests.docs.test_docs_commands import PAGES
from tests.support.program import ROOT, call


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links_in(page):
    """Each link's file, and the heading in it if the link names one."""
    for name, heading in re.findall(r"]\((?!https?:)([^)# ]*)#?([^) ]*)\)", prose_of(page)):
        if name or heading:
            yield (page.parent / name).resolve() if name else page, heading


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {file}#{heading}"
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for file, heading in links_in(page)
        if not file.exists() or (heading and heading not in anchors_in(file))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    contents = [ROOT / "docs/README.md", ROOT / "docs/reference/api/README.md"]
    listed = {file for page in contents for file, _ in links_in(page)}
    assert set((ROOT / "docs").rglob("*.md")) - listed == {contents[0]}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_every_page_that_a_source_file_names_exists():
    pattern = r"docs/[a-z/-]+\.md"
    found = call("git", "grep", "-oE", pattern, "--", ":!tests", ":!results", cwd=ROOT).stdout
    assert [line for line in found.split() if not (ROOT / line.partition(":")[2]).exists()] == []

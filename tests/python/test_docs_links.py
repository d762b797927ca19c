"""The links of the README and docs/ lead to files and headings that exist."""

import re

import pytest
from support.manual import PAGES
from support.program import ROOT


def prose(text):
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def anchors(file):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(file.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_lead_somewhere(page):
    file = ROOT / page if page == "README.md" else ROOT / "docs" / page
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(PAGES[page])):
        path, _, anchor = link.partition("#")
        target = file.parent / path if path else file
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES["README.md"])) == PAGES.keys() - {"README.md"}

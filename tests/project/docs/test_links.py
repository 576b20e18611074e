"""Relative links lead to files and headings that exist, and nothing is left unlinked."""

import re

import pytest
from pages import PAGES, prose

from support import ROOT


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page.read_text()))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(page):
    """As GitHub makes them, which numbers a repeated heading."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page.read_text()), re.MULTILINE):
        slug = anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{slug}-{repeats}"
        found.add(anchor)
    return found


def broken_links(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    return list(filter(is_broken, links(page)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `b` part\n```sh\n# comment\n[x](ignored)\n```\n"
        "[`b`](#the-b-part) [c](a.md#comment) [d](b.md) `[e](code)`\n"
    )
    assert broken_links(page) == ["a.md#comment", "b.md"]


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= {*links(ROOT / "README.md")}


def test_the_guide_names_every_example():
    guide = (ROOT / "docs/guide.md").read_text()
    examples = [*ROOT.glob("examples/*.py"), *ROOT.glob("examples/[!_]*/")]
    assert [path.name for path in examples if f"examples/{path.name}" not in guide] == []

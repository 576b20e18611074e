"""Every file or folder of the repository that a page names exists."""

import re

import pytest
from pages import PAGES

from support import ROOT

TOP_FOLDERS = (".ci", "agent", "docs", "examples", "format", "tests", "viewer")
TREE = {
    f"/{path.relative_to(ROOT)}{'/' if path.is_dir() else ''}"
    for top in TOP_FOLDERS
    for path in (ROOT / top, *(ROOT / top).rglob("*"))
}
FOLDER_NAMES = {path.split("/")[-2] for path in TREE if path.endswith("/")}
# A path from the root, anywhere in a page. One with a placeholder, such as NAME or *, is left out.
FROM_ROOT = re.compile(
    rf"(?<![\w./-])(?:\./)?((?:{'|'.join(map(re.escape, TOP_FOLDERS))})/[\w./*-]*)(?![\w{{])"
)
# A C file or a folder, alone in backquotes, may be named by the end of its path.
SHORT = re.compile(r"`([a-z][a-z0-9_/]*(?:\.[ch]|/))`")


def missing_paths(text):
    def exists(path):
        return any(known.endswith((f"/{path}", f"/{path}/")) for known in TREE)

    paths = {path.rstrip(".") for path in FROM_ROOT.findall(text)}
    paths = {path for path in paths if not re.search(r"\*|\b[A-Z]{2,}\b", path)}
    # A folder such as `build/` is the user's, unless its first part is one of the source's.
    paths |= {
        path
        for path in SHORT.findall(text)
        if not path.endswith("/") or path.split("/")[0] in FOLDER_NAMES
    }
    return sorted(path for path in paths if not exists(path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_paths_exist(page):
    assert missing_paths(page.read_text()) == []


def test_a_missing_path_is_noticed():
    present = "Run tests/run.sh. `viewer/`, `main.c`, `tests/golden/NAME`, `build/`, build/agent/a"
    assert missing_paths(present) == []
    absent = "See `tests/gone.py`, agent/gone/. Or `gone.c`, `os/main.c` and `os/gone/`."
    expected = ["agent/gone/", "gone.c", "os/gone/", "os/main.c", "tests/gone.py"]
    assert missing_paths(absent) == expected

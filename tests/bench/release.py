"""Builds the first release's agent from the Git history, as the baseline for comparisons."""

import functools

import pytest

from support import CACHE, ROOT, need, run
from support.cache import FETCH_TIMEOUT, cached

from .report import progress

COMMIT = "4d011bccd96edcbeffced6f398a6afb77c254cae"


def _build(directory):
    lookup = (need("git"), "cat-file", "-e", COMMIT)
    if run(*lookup, cwd=ROOT, status=None).returncode != 0:
        pytest.skip(f"it is built from commit {COMMIT[:7]}, which needs a full Git clone")
    progress(f"building the release in {directory}")
    source, archive, build = (directory / name for name in ("source", "source.tar", "build"))
    source.mkdir(parents=True)
    run("git", "archive", f"--output={archive}", COMMIT, cwd=ROOT)
    run("tar", "-xf", archive, "-C", source)
    archive.unlink()
    run("meson", "setup", build, source)
    run("ninja", "-C", build, "agent/libpytrace.so", timeout=FETCH_TIMEOUT)


@functools.lru_cache(maxsize=None)
def agent():
    """The path of the release's libpytrace.so. The first call builds it into the tests' cache."""
    directory = cached(CACHE / f"release-{COMMIT[:7]}", "the release's agent", _build)
    return directory / "build" / "agent" / "libpytrace.so"

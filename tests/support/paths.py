"""Where the sources, the build under test and the download cache are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PYTRACE_TEST_BUILD") or ROOT / "build").resolve()
AGENT = BUILD / "agent" / "libpytrace.so"
VIEWER = Path(os.environ.get("PYTRACE_TEST_VIEWER") or BUILD / "viewer" / "pytrace").resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pytrace-tests"

"""Programs from conda-forge, in the cache."""

import hashlib
import shutil

import pytest

from .cache import FETCH_TIMEOUT, cached
from .paths import CACHE
from .processes import run


def environment(directory, *specs):
    """Gives `directory` with these pinned packages installed in it; skips if they can't be."""
    what = " ".join(specs)

    def fill(prefix):
        micromamba = shutil.which("micromamba")
        if micromamba is None:
            pytest.skip(
                f"can't fetch {what} without micromamba. It is one file to put on PATH: see "
                "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
            )
        print(f"==> Fetching {what} from conda-forge", flush=True)
        done = run(
            *(micromamba, "create", "--yes", "--quiet", "--prefix", prefix),
            *("--override-channels", "--channel", "conda-forge", *specs),
            env={"MAMBA_ROOT_PREFIX": CACHE / "mamba"},
            status=None,
            timeout=FETCH_TIMEOUT,
        )
        if done.returncode != 0:
            pytest.skip(f"can't fetch {what}: {done.stderr.strip()[-600:]}")

    # The stamp file's name depends on the pins, so changing a pin fetches the packages again.
    return cached(
        directory, what, fill, f".complete-{hashlib.sha256(what.encode()).hexdigest()[:12]}"
    )

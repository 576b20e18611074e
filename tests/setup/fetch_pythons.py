"""Fetches the interpreters that this machine lacks from conda-forge, into the cache."""

import sys

import pytest

from support import CACHE, conda, interpreters

# Fetched only where the machine has none of the series.
IF_MISSING = {
    "3.8": ["python=3.8.20"],
    "3.9": ["python=3.9.23"],
    "3.10": ["python=3.10.18"],
    "3.11": ["python=3.11.17", "libpython"],
}
# These change inside between patch releases, so every machine tests the same ones.
ALWAYS = {
    "3.12": ["python=3.12.15", "libpython"],
    "3.13": ["python=3.13.16=*_cp313", "libpython"],
    "3.14": ["python=3.14.8=*_cp314", "libpython"],
    "3.14t": ["python=3.14.7=*_cp314t", "libpython"],
    "3.15": ["python=3.15.1=*_cp315"],
}
UNSUPPORTED = {"3.7": ["python=3.7.12"]}


def wanted():
    found = {p.series for p in interpreters.installed() if CACHE not in p.path.parents}
    pins = {**({} if any(map(is_old, found)) else UNSUPPORTED), **IF_MISSING}
    return {**{name: specs for name, specs in pins.items() if name not in found}, **ALWAYS}


def is_old(series):
    return tuple(map(int, series.rstrip("t").split("."))) < interpreters.OLDEST


def main():
    for name, specs in wanted().items():
        try:
            conda.environment(CACHE / "pythons" / name, *specs)
        except pytest.skip.Exception as reason:
            print(f"==> Python {name}: {reason}", file=sys.stderr)


if __name__ == "__main__":
    main()

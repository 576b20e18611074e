"""The set-up script, against a pretend apt-get and a package list of its own."""

import shutil

import pytest

import support

PACKAGES = """
# group package kind provided
build   present  program  sh
build   wanted   program  wanted-program
build   unknown  program  unknown-program
full    later    program  later-program
"""

APT_GET = """#!/bin/sh
case "$*" in
*unknown*) exit 100 ;;
*"install -y"*) echo "$*" >>"$HERE/installs"; cp "$0" "$HERE/bin/wanted-program" ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    """Runs install_packages in a copy of the script, where PATH has only what that needs."""
    setup, programs = tmp_path / "tests" / "setup", tmp_path / "bin"
    setup.mkdir(parents=True)
    programs.mkdir()
    shutil.copy(support.ROOT / "tests" / "setup" / "common.sh", setup)
    (setup / "debian-packages.txt").write_text(PACKAGES)
    for name in ("bash", "sh", "cp", "env", "dirname", "realpath"):
        (programs / name).symlink_to(shutil.which(name))
    for name, text in {"apt-get": APT_GET, "sudo": '#!/bin/sh\nexec "$@"\n'}.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)
    script = f"set -euo pipefail; source '{setup}/common.sh'; install_packages build"
    env = {"PATH": programs, "HERE": tmp_path}
    return lambda: support.run("bash", "-c", script, env=env).stderr.splitlines()


def test_only_missing_packages_are_installed_and_the_rest_named(install, tmp_path):
    said = install()
    assert said[:2] == [
        "==> Installing system packages: wanted unknown",
        "==> Could not install: unknown",
    ]
    assert (tmp_path / "installs").read_text().endswith("--no-install-recommends wanted\n")


def test_without_apt_the_packages_are_named(install, tmp_path):
    (tmp_path / "bin" / "apt-get").unlink()
    assert install()[0] == "==> Could not install: wanted unknown"

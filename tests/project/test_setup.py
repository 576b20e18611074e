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


def configure_beside_meson(version, home, status=0, **env):
    """Configures a build where the system's Meson says only that it has this version."""
    (home / "meson").write_text(f'#!/bin/sh\n[ "$1" != --version ] || echo {version}\n')
    (home / "meson").chmod(0o755)
    script = f"source '{support.ROOT}/tests/setup/common.sh'; configure build; command -v python3"
    env = {"PATH": f"{home}:/usr/bin:/bin", "XDG_CACHE_HOME": home / "cache", **env}
    return support.run("bash", "-euo", "pipefail", "-c", script, cwd=home, env=env, status=status)


@pytest.mark.parametrize("version", ["0.61.2", "1.10.0"])
def test_a_recent_meson_is_used_as_it_is(tmp_path, version):
    assert not configure_beside_meson(version, tmp_path).stderr
    assert not (tmp_path / "cache").exists()


@pytest.mark.full
def test_a_meson_that_is_too_old_is_replaced_once(tmp_path):
    done = configure_beside_meson("0.56.2", tmp_path)
    assert "Fetching Meson" in done.stderr
    assert done.stdout == "/usr/bin/python3\n"
    assert (tmp_path / "build" / "build.ninja").exists()
    assert not configure_beside_meson("0.56.2", tmp_path).stderr


def test_a_meson_that_cannot_be_fetched_is_explained(tmp_path):
    (tmp_path / "python").write_text('#!/bin/sh\n[ "$1" = -c ]\n')
    (tmp_path / "python").chmod(0o755)
    done = configure_beside_meson("0.9.0", tmp_path, 1, PYTRACE_TEST_RUNNER=tmp_path / "python")
    assert done.stderr.endswith("Could not fetch Meson. Put version 0.61 or later on PATH\n")

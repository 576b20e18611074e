"""Every command in a page's console blocks succeeds, when they are typed in order."""

import pytest
from pages import PAGES, console_commands
from terminal import packages_for, type_in, uses_mpi


def cases():
    for page in PAGES:
        commands = console_commands(page.read_text())
        if commands:
            slow = packages_for(commands) or uses_mpi(commands)
            yield pytest.param(commands, id=page.name, marks=[pytest.mark.full] if slow else [])


@pytest.mark.parametrize("commands", list(cases()))
def test_page(commands, one_python, tmp_path):
    type_in(commands, one_python, tmp_path)


@pytest.mark.parametrize(
    "command", ["pytrace summary missing", "false | cat", "false && true", "false; true", "exit"]
)
def test_a_failing_command_is_noticed(command, one_python, tmp_path):
    commands = console_commands(f"```console\n$ {command}\n$ touch reached\n```\n")
    with pytest.raises(AssertionError, match=r"exit status 1|ended early"):
        type_in(commands, one_python, tmp_path)
    assert not (tmp_path / "work/reached").exists()


def test_only_prompted_lines_of_console_blocks_run(one_python, tmp_path):
    page = (
        "```sh\n$ false\n```\n"
        "```console\n$ word=kept\noutput\n> more output\n$ cat <<EOF\n> $word\n>\n> EOF\n```\n"
        "- In a list:\n  ```console\n  $ echo one \\\n      two\n  ```\n"
    )
    assert type_in(console_commands(page), one_python, tmp_path) == ["", "kept\n\n", "one two\n"]

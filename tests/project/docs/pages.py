"""The Markdown pages, and their parts."""

import re

from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def prose(text):
    return _FENCED.sub("", text)


def console_commands(text):
    """The commands after `$ `. One goes on after a backslash, and in lines that start with `>`."""
    commands = []
    for indent, language, body in _FENCED.findall(text):
        if language != "console":
            continue
        lines = [line[len(indent) :] for line in body.splitlines()]
        assert lines[0].startswith("$ "), f"a console block starts with no prompt: {lines[0]}"
        in_command = False
        for line in lines:
            if line.startswith("$ "):
                commands.append(line[2:])
                in_command = True
            elif in_command and (line + " ").startswith("> "):
                commands[-1] += "\n" + line[2:]
            elif in_command and commands[-1].endswith("\\"):
                commands[-1] += "\n" + line
            else:
                in_command = False
    return commands

"""Follows a page of the docs as its reader would, and checks that it gets what the page shows.

The words after a fence's backticks, which a browser does not show, say what to do with the block:

    sh                  run it; it must succeed
    console             run each `$ ` line, and look for the lines below it in what it prints
    console status=1    the same, but its last command must end with that status
    toml file=PATH      write it to PATH, which the paragraph above it must name
    toml append=PATH    add it to the end of PATH
    sh skip             leave it, as every other block is left

The folder and the exported variables carry over from one command to the next. A shown line must
match a whole printed line, in order and but for spacing; `…` in it stands for any text. Printed
lines that the page leaves out do not matter.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    place: str
    language: str
    settings: dict
    text: str
    lead: str
    """The paragraph above it."""


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for fence in _FENCE.finditer(text):
        language, *words = shlex.split(fence[1]) or [""]
        before = text[: fence.start()]
        line, lead = before.count("\n") + 1, before.rstrip().rpartition("\n\n")[2]
        settings = dict(word.partition("=")[::2] for word in words)
        yield Block(f"{page.name}:{line}", language, settings, fence[2], lead)


def follow(page, folder, *, programs=Path(sys.executable).parent, env=None):
    """Follow `page` from `folder`, with `programs` first on PATH. Returns the commands it ran."""
    path = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    reader = _Reader(Path(folder), os.environ | path | (env or {}))
    for block in blocks(Path(page)):
        unknown = block.settings.keys() - {"skip", "file", "append", "status"}
        assert not unknown, f"{block.place}: unknown {unknown}"
        if "skip" in block.settings:
            continue
        if block.settings.keys() & {"file", "append"}:
            reader.write(block)
        elif block.language == "sh":
            reader.run(block, block.text, int(block.settings.get("status", 0)))
        elif block.language == "console":
            reader.converse(block)
    assert reader.commands, f"{page} has no commands"
    return reader.commands


def first_missing(shown, printed):
    """The first of the shown lines that is not among the printed ones, or None."""
    remaining = (" ".join(line.split()) for line in printed.splitlines())
    for line in filter(None, (" ".join(line.split()) for line in shown.splitlines())):
        pattern = ".*".join(map(re.escape, line.split("…")))
        if line != "…" and not any(re.fullmatch(pattern, one) for one in remaining):
            return line
    return None


class _Reader:
    def __init__(self, folder, env):
        self.folder, self.env, self.commands = folder, env, []

    def write(self, block):
        name = block.settings.get("file") or block.settings["append"]
        assert f"`{name}`" in block.lead, f"{block.place}: the reader is not told of `{name}`"
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        before = path.read_text(encoding="utf-8") + "\n" if "append" in block.settings else ""
        path.write_text(before + block.text, encoding="utf-8")

    def converse(self, block):
        exchanges = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
        assert exchanges, f"{block.place}: no line starts with `$ `"
        for number, (command, shown) in enumerate(exchanges, 1):
            status = int(block.settings.get("status", 0)) if number == len(exchanges) else 0
            printed = self.run(block, command, status)
            missing = first_missing(shown, printed)
            assert not missing, f"{block.place}: `{command}` did not print `{missing}`:\n{printed}"

    def run(self, block, script, status):
        with tempfile.NamedTemporaryFile() as state:
            save = shlex.quote(f"env -0 > {shlex.quote(state.name)}")
            done = subprocess.run(
                ["bash", "-e", "-o", "pipefail", "-c", f"trap {save} EXIT\n{script}"],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                timeout=600,
            )
            variables = os.fsdecode(state.read()).split("\0")[:-1]
        assert done.returncode == status, (
            f"{block.place}: `{script}` ended with {done.returncode}:\n{done.stdout}"
        )
        self.env = dict(variable.split("=", 1) for variable in variables)
        self.folder = Path(self.env["PWD"])
        self.commands.append(script)
        return done.stdout

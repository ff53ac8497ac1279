from collections import defaultdict
from pathlib import Path

import pytest

from support.projects import Project


class Program(Project):
    def rows(self):
        """The numbers on each line that it prints, by the line's first word."""
        rows = defaultdict(list)
        for tag, *numbers in map(str.split, self.execute().stdout.splitlines()):
            rows[tag].append(tuple(map(float, numbers)))
        return rows


@pytest.fixture(scope="session")
def build_program(tmp_path_factory):
    """Builds a file in programs/, or else `text`."""

    def build(name, *flags, text=None):
        program = Program(tmp_path_factory.mktemp(Path(name).stem))
        program.compile(text or (Path(__file__).parent / "programs" / name).read_text(), *flags)
        return program

    return build

"""The driver alone, with kernels written in C, under the sanitizers."""

import re
from pathlib import Path

import pytest

from support import cbuild

DRIVER = cbuild.RUNTIME.parent / "gpubuild_cpu" / "c"
SOURCES = sorted((Path(__file__).parent / "c").glob("*.c"))
CASES = [name for source in SOURCES for name in re.findall(r"\nTEST\((\w+)\)", source.read_text())]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_driver(case, sanitizer):
    sources = [*SOURCES, *cbuild.sources_of(DRIVER)]
    program = cbuild.build(sources, sanitizer=sanitizer, flags=["-I", DRIVER], runtime=False)
    done = cbuild.run(program, case)
    assert (done.returncode, done.stderr) == (0, "")

"""The driver alone, under the sanitizers."""

import re

import pytest

from support import cbuild, cpu_rig

CASES = [
    name
    for source in ("memory.c", "threads.c")
    for name in re.findall(r"\nTEST\((\w+)\)", (cpu_rig.FOLDER / source).read_text())
]


@pytest.fixture(scope="module")
def blob(tmp_path_factory):
    return cpu_rig.translate_cuda(cpu_rig.FOLDER / "kernels.cu", tmp_path_factory.mktemp("driver"))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_driver(blob, case, sanitizer):
    done = cbuild.run(cpu_rig.build(sanitizer), blob, case)
    assert (done.returncode, done.stderr) == (0, "")

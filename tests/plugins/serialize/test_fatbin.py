import re

import pytest

from support.programs import prints
from support.projects import CUOBJDUMP


@pytest.mark.parametrize("output", ["program", "libk.so", "libk.a", "k.fatbin"])
def test_cuobjdump_lists_each_cubin_and_the_ptx(project, output):
    project.compile(prints(1), output=output, targets=["sm_80", "sm_120", "compute_90"])
    listing = project.call(CUOBJDUMP, "-lelf", "-lptx", output).stdout
    assert sorted(re.findall(r"sm_\d+\.\w+", listing)) == [
        "sm_120.cubin",
        "sm_80.cubin",
        "sm_90.ptx",
    ]
    assert project.call(CUOBJDUMP, "-res-usage", output).stdout.count("Function set_kernel") == 2

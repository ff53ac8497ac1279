from pathlib import Path

import pytest

from support import cbuild
from support.fake_cuda import FakeCuda

HERE = Path(__file__).parent
DRIVER = sorted((cbuild.RUNTIME.parent / "gpubuild_nvidia" / "c").glob("*.c"))


@pytest.fixture
def cuda(tmp_path):
    return FakeCuda(tmp_path, devices=[90, 80])


@pytest.fixture
def scenario(cuda):
    """Runs a scenario of a C file in this folder; see scenario.h."""

    def run(source, name, sanitizer="address"):
        sources = [HERE / source, HERE / "scenario.c", *DRIVER]
        program = cbuild.build(sources, sanitizer=sanitizer, mlir=True)
        return cbuild.run(program, name, GPUBUILD_DEVICE="cuda", **cuda.environment)

    return run

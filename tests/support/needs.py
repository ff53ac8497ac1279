"""Marks for tests that need a program which `make test` does not install."""

import os
import shutil

import pytest

MLIR_OPT = shutil.which("mlir-opt-22") or shutil.which("mlir-opt") or "mlir-opt"


def needs(program):
    """Skip without `program`; but CI has installed everything, so there the test fails."""
    skipped = not shutil.which(program) and not os.environ.get("REQUIRE_TOOLS")
    return pytest.mark.skipif(skipped, reason=f"{program} is not installed")

"""The `gpu` sparse ops give NumPy's answers, and the same refusals, on `cpu` and on CUDA."""

import sys
from pathlib import Path

import pytest

from support import cbuild, fake_cuda
from support.projects import Project

HERE = Path(__file__).parent
ANYWHERE = ("products", "two_of_four", "layouts", "empties", "refusals", "reuse", "threads")


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    """Runs scenarios, and gives a line for each case that goes wrong."""
    project = Project(tmp_path_factory.mktemp("products"))
    source = project.call(sys.executable, HERE / "programs.py").stdout
    quick = "--set=stage.runtime-calls.opt-level=0"
    project.compile(source, quick, output="libproducts.so", targets=("cpu", "compute_75"))
    command = (sys.executable, HERE / "scenarios.py", project / "libproducts.so")
    return lambda env, *scenarios: project.call(*command, *scenarios, env=env).stdout.splitlines()


def test_the_declarations_agree_with_nvidias_headers():
    driver = cbuild.RUNTIME.with_name("gpubuild_nvidia") / "c"
    flags = ["-isystem", fake_cuda.CUDA_INCLUDE, "-I", driver]
    program = cbuild.build([HERE / "abi_check.c"], flags=flags, runtime=False)
    assert cbuild.run(program).returncode == 0


def test_every_product_on_the_cpu_device(problems):
    assert problems({"GPUBUILD_DEVICE": "cpu"}, *ANYWHERE, "large") == []


def test_the_cpu_device_refuses_bad_contents(problems):
    assert problems({"GPUBUILD_DEVICE": "cpu"}, "bad_contents", "reuse") == []


def test_every_product_on_cuda(problems, machine):
    assert problems(machine.environment, *ANYWHERE) == []


def test_any_failure_of_the_library_is_reported_and_leaks_nothing(problems, machine):
    assert problems(machine.environment, "failures") == []


def test_a_2to4_plan_is_kept_and_a_compressed_matrix_is_not(problems, machine):
    assert problems(machine.environment, "same_shapes") == []
    calls = machine.library_calls()
    assert calls.count("cusparseLtInit") == calls.count("cusparseLtMatmulPlanInit") == 1
    assert calls.count("cusparseLtSpMMACompress") == 5


def test_an_old_library_says_what_it_lacks(problems, machine):
    old = {"FAKE_CUSPARSE_VERSION": "12.5.8", "FAKE_CUSPARSELT_VERSION": "0.4.0"}
    blocks, structured = problems(machine.environment | old, "one_of_each_library")
    assert "cuSPARSE is version 12.5.8, and BSR needs 12.6.3" in blocks
    assert "is version 0.4, and 0.6 is needed" in structured
    assert "pip install --upgrade nvidia-cusparselt-cu13" in structured


def test_2to4_needs_sm_80(problems, machine):
    (structured,) = problems(
        machine.environment | {"FAKE_CUDA_DEVICES": "75"}, "one_of_each_library"
    )
    assert "spmm_2to4: cuSPARSELt needs sm_80 or later" in structured

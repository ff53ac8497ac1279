"""benchmarks/kernels, as far as it goes without a GPU."""

import json
import re
import sys

import pytest

from support.fake_cuda import FakeCuda
from support.projects import ROOT, Project


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("kernels"))
    script = ROOT / "benchmarks/kernels/bundle.py"
    project.call(sys.executable, script, ".", "--small", "--target=cpu", "--target=sm_90")
    return project


def test_each_work_is_correct_on_the_cpu_device_and_copies_nothing(bundle):
    trace = {"GPUBUILD_TRACE": str(bundle / "trace.jsonl")}
    said = bundle.call(sys.executable, "measure.py", "--device=cpu", env=trace).stdout
    assert said.count("correct") == 6 and "launch" in said and "aim" not in said
    events = map(json.loads, (bundle / "trace.jsonl").read_text().splitlines())
    assert not [event for event in events if event.get("direction") == "on_device"]


def test_a_wrong_result_gets_no_time(bundle, tmp_path):
    cuda = FakeCuda(tmp_path)  # which runs no kernel
    command = [sys.executable, "measure.py", "--against=numpy", "--only=sum", "--only=matmul_f16"]
    said = bundle.call(*command, env=cuda.environment, status=1).stdout
    assert said.count("FAILED: the result of gpubuild is wrong") == 2


def test_the_timed_calls_never_wait(bundle, tmp_path):
    cuda = FakeCuda(tmp_path)
    unchecked = "import measure; measure.check = lambda *_: None; measure.main()"
    flags = ["--against=numpy", "--only=softmax"]
    bundle.call(sys.executable, "-c", unchecked, *flags, env=cuda.environment)
    batches = " ".join(call["call"] for call in cuda.calls()).split("cuCtxSynchronize")[1:]
    assert max(batch.count("cuLaunchKernelEx") for batch in batches) >= 20
    assert not any("Synchronize" in batch for batch in batches)


def test_a_launch_on_the_callers_stream_only_asks_for_the_context_besides(bundle, tmp_path):
    cuda = FakeCuda(tmp_path)
    said = bundle.call(sys.executable, "measure.py", "--only=launch", env=cuda.environment).stdout
    assert re.search(r"launch .* cuLaunchKernel .*x its cost; aim 1.2x", said)
    *_, ours, bare, _ = " ".join(call["call"] for call in cuda.calls()).split("cuCtxSynchronize")
    assert ours.split() == ["cuCtxGetCurrent", "cuLaunchKernelEx"] * 500
    assert bare.split() == ["cuLaunchKernelEx"] * 500

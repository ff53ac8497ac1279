"""A whole built executable on the stand-in for libcuda."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support import cbuild
from support.fake_cuda import FakeCuda


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("executable") / "program"
    source = Path(__file__).parent / "program.mlir"
    targets = ["--target=sm_90", "--target=compute_90"]
    subprocess.run(
        [sys.executable, "-m", "gpubuild", "compile", source, *targets, "-o", output], check=True
    )
    return output


@pytest.mark.parametrize(
    ("machine", "target"),
    [
        ({"devices": [80, 90]}, "sm_90"),
        ({"devices": [100]}, "compute_90"),
        ({"lacks": ["pools", "same-address"]}, "sm_90"),
    ],
)
def test_launches_with_the_kernels_own_parameters(program, tmp_path, machine, target):
    cuda = FakeCuda(tmp_path, **machine)
    done = cbuild.run(program, **cuda.environment)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[1] == "[1.5,  1.5,  1.5,  1.5]"  # as filled: no kernel ran
    assert [load["target"] for load in cuda.calls("cuModuleLoadDataEx")] == [target]

    launches = cuda.launches()
    assert [(one["grid"], one.get("cluster"), one["dynamic_shared"]) for one in launches] == [
        ([1, 1, 1], None, 0),
        ([1, 2, 1], None, 65536),
        ([4, 1, 1], [2, 1, 1], 0),
    ]
    for launch, memory in zip(launches, ["device", "managed", "registered"], strict=True):
        factor, _, aligned, *rest = launch["parameters"]
        assert aligned["memory"] == memory
        scalars = "".join(parameter["bytes"] for parameter in [factor, *rest])
        assert struct.unpack("<fqqqb", bytes.fromhex(scalars)) == (1.5, 0, 4, 1, 3)


def test_traces_what_it_asks_of_the_gpu(program, tmp_path):
    cuda, trace = FakeCuda(tmp_path), tmp_path / "trace.jsonl"
    assert cbuild.run(program, GPUBUILD_TRACE=trace, **cuda.environment).returncode == 0
    events = [json.loads(line) for line in trace.read_text().splitlines()]
    assert {event["device"] for event in events} == {"cuda:0"}
    ops = ["alloc", "alloc", "launch", "launch", "launch", "copy", "free", "free"]
    assert [event["op"] for event in events] == ops
    assert (events[5]["bytes"], events[5]["direction"]) == (16, "to_host")
    for event, launch in zip(events[2:5], cuda.launches(), strict=True):
        assert all(event[key] == launch[key] for key in ("name", "grid", "block"))


@pytest.mark.parametrize(
    ("call", "error", "status"),
    [
        ("cuInit", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", 3),
        ("cuModuleLoadDataEx", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", 3),
        ("cuMemAllocFromPoolAsync", "CUDA_ERROR_OUT_OF_MEMORY", 1),
        ("cuStreamSynchronize", "CUDA_ERROR_ILLEGAL_ADDRESS", 1),
    ],
)
def test_stops_at_the_first_failure_and_names_it(program, tmp_path, call, error, status):
    done = cbuild.run(program, **FakeCuda(tmp_path).fail(call, error=error).environment)
    assert (done.returncode, done.stdout) == (status, "")
    assert f"{call} failed" in done.stderr
    assert error in done.stderr


def test_no_failure_leads_to_misuse_or_a_wrong_result(program, tmp_path):
    healthy = FakeCuda(tmp_path)
    expected = cbuild.run(program, **healthy.environment).stdout.splitlines()[1:]
    for at, call in enumerate(healthy.calls(), 1):
        done = cbuild.run(program, **FakeCuda(tmp_path).fail(at=at).environment)
        if done.returncode == 0:
            assert done.stdout.splitlines()[1:] == expected, call
        else:
            assert done.returncode in (1, 3), (call, done.stderr)
            assert f"{call['call']} failed" in done.stderr


def test_stacks_are_set_aside_before_kernels_run_side_by_side(project, tmp_path):
    """Growing them waits for every running kernel, which may itself wait for the next one."""
    launch = "blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%c1 : index, %m : !cell)"
    source = f"""!cell = memref<index>
    module attributes {{gpu.container_module}} {{
      gpu.module @kernels {{
        gpu.func @plain(%n: index, %out: !cell) kernel {{
          memref.store %n, %out[] : !cell
          gpu.return
        }}
        gpu.func @growing(%n: index, %out: !cell) kernel {{
          %own = memref.alloca(%n) : memref<?xindex>
          %at = memref.load %out[] : !cell
          memref.store %n, %own[%at] : memref<?xindex>
          %value = memref.load %own[%n] : memref<?xindex>
          memref.store %value, %out[] : !cell
          gpu.return
        }}
      }}
      func.func @main() {{
        %c1 = arith.constant 1 : index
        %m = gpu.alloc () : !cell
        %first = gpu.launch_func async @kernels::@plain {launch}
        %second = gpu.launch_func async @kernels::@growing {launch}
        gpu.wait [%first, %second]
        gpu.dealloc %m : !cell
        return
      }}
    }}"""
    project.compile(source, targets=["sm_90"])
    cuda = FakeCuda(tmp_path)
    project.execute(env=cuda.environment | {"GPUBUILD_DEVICE": "cuda"})
    calls = [call["call"] for call in cuda.calls()]
    assert calls.count("cuCtxSetLimit") == 1
    assert calls.index("cuCtxSetLimit") < calls.index("cuLaunchKernelEx")

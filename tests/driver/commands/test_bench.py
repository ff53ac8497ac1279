"""`gpubuild bench`. No test depends on how long a real call takes."""

import json

import numpy as np
import pytest

from support import fake_hip
from support.fake_cuda import FakeCuda
from support.programs import prints, setter
from support.projects import Project
from support.vulkan import Lavapipe

SOURCE = """
func.func @add(%a: f32, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %sum = linalg.map ins(%x : tensor<?xf32>) outs(%y : tensor<?xf32>) (%one: f32, %old: f32) {
    %new = arith.addf %one, %a : f32
    linalg.yield %new : f32
  }
  return %sum : tensor<?xf32>
}
func.func @peek(%x: memref<4xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %first = memref.load %x[%c0] : memref<4xi32>
  return %first : i32
}
"""
REVERSE = """
func.func @reverse(%x: memref<64xf32>, %waits: i1) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
      workgroup(%tile : memref<128xf32, #gpu.address_space<workgroup>>) {
    %mine = affine.apply affine_map<(t) -> (t * 2)>(%t)
    %other = affine.apply affine_map<(t) -> (126 - t * 2)>(%t)
    %in = memref.load %x[%t] : memref<64xf32>
    memref.store %in, %tile[%mine] : memref<128xf32, #gpu.address_space<workgroup>>
    scf.if %waits { gpu.barrier }
    %out = memref.load %tile[%other] : memref<128xf32, #gpu.address_space<workgroup>>
    memref.store %out, %x[%t] : memref<64xf32>
    gpu.terminator
  }
  return
}
"""


def bench(project, *flags, status=0, env=None):
    """The events, by kind."""
    flags = ("--runs=3", "--message-format=json", *flags)
    events = {}
    for line in project.gpubuild("bench", *flags, status=status, env=env).stdout.splitlines():
        event = json.loads(line)
        events.setdefault(event["event"], []).append(event)
    return events


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bench"))
    project.write("f.mlir", SOURCE)
    table = '[library.f]\nsources = ["f.mlir"]\nfunction.add.arguments = ["a", "from", "to"]'
    project.write("gpubuild.toml", f'[project]\ntargets = ["cpu"]\n{table}')
    project.env["GPUBUILD_DEVICE"] = "cpu"
    project.first = bench(project, "--save=saved.json")
    return project


def test_each_function_is_timed_and_no_time_passes_for_a_gpus(library):
    add, peek = library.first["timing"]
    assert (add["function"], add["runs"], add["device"], add["is_gpu"]) == ("add", 3, "cpu", False)
    assert 0 < add["minimum"] <= add["lower_quartile"] <= add["median"] <= add["maximum"]
    assert [one["shape"] for one in add["inputs"]] == [[], [65536], [65536]]
    assert add["inputs_on_device"] and not peek["inputs_on_device"]
    (warning,) = library.first["diagnostic"]
    assert "@peek is timed on inputs in host memory" in warning["message"]
    assert not (library / "build").exists()


def test_a_saved_run_is_compared_with_one_on_the_same_inputs(library):
    saved = json.loads((library / "saved.json").read_text())
    assert (saved["format"], saved["version"]) == ("gpubuild-bench", 1)
    times = dict.fromkeys(["median", "lower_quartile", "upper_quartile"], 1000.0)
    saved["functions"][0] |= times | {"a_later_field": 1}
    library.write("slow.json", json.dumps(saved))
    (row,) = bench(library, "--entry=add", "--compare=slow.json")["comparison"]
    assert (row["verdict"], row["differs"]) == ("faster", [])
    assert row["ratio"] == row["now"] / 1000 and row["transactions"] == row["saved_transactions"]

    saved["functions"][0] |= {"device": "cuda:0", "model": "A card", "is_gpu": True}
    library.write("other.json", json.dumps(saved))
    events = bench(
        library, "--entry=add", "--input=in0=2.5", "--input=to=7", "--compare=other.json"
    )
    assert [one["shape"] for one in events["timing"][0]["inputs"]] == [[], [7], [7]]
    (row,) = events["comparison"]
    assert (row["verdict"], row["differs"]) == ("incomparable", ["device", "inputs"])
    assert "in0=2.5" in events["diagnostic"][1]["notes"][0]


def test_data_is_checked_before_it_is_timed(library):
    x = np.ones(5, np.float32)
    np.savez(library / "wrong.npz", in0=2, in1=x, in2=x, out0=x)
    events = bench(library, "--entry=add", "--data=wrong.npz", "--save=none.json", status=1)
    assert "got 3.0, expected 1.0" in events["diagnostic"][0]["message"]
    assert "timing" not in events and not (library / "none.json").exists()
    np.save(library / "x.npy", np.arange(4, dtype=np.int32))
    assert bench(library, "--entry=peek", "--data=x.npy")["timing"][0]["runs"] == 3


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--input=in0=1", "several public functions"),
        ("--entry=add --input=x=1", "it takes in0 (f32), in1"),
        ("--entry=add --input=in0=two", "`two` is not a number"),
        ("--entry=add --input=in1=2x2", "in1 has shape [2, 2]"),
        ("--entry=add --input=in1=2 --input=in2=3", "must have size"),
        ("--compare=f.mlir", "not a saved run"),
        ("--save=f.mlir", "name a new file"),
    ],
)
def test_a_wrong_call_is_refused(library, flags, complaint):
    assert complaint in library.gpubuild("bench", *flags.split(), status=2).stderr


def test_without_a_gpu_it_shows_registers_counts_and_races(project):
    project.write("r.mlir", REVERSE)
    events = bench(project, "r.mlir", "--device=cpu")
    ((kernel,), (counts,)) = events["kernel"], events["counts"]
    assert kernel["target"] == "sm_80" and kernel["registers"] > 0 and kernel["launches"] == 1
    # Each of two warps loads and stores four sectors, and meets a two-way conflict twice.
    assert (counts["transactions"], counts["bank_conflicts"]) == (16, 4)
    done = project.gpubuild("bench", "r.mlir", "--device=cpu", "--input=in1=false", status=1)
    assert "r.mlir:10" in done.stderr and "r.mlir:12" in done.stderr
    assert "not a GPU's time" in done.stdout and "no race" not in done.stdout


def test_a_program_is_timed_by_its_main_with_cuda_events(project, tmp_path):
    project.write("p.mlir", prints(7))
    cuda = FakeCuda(tmp_path, devices=[80])  # whose clock gives each op a millisecond
    events = bench(project, "p.mlir", env=cuda.environment)
    ((timing,), (kernel,)) = events["timing"], events["kernel"]
    assert (timing["function"], timing["clock"], timing["is_gpu"]) == ("main", "CUDA events", True)
    assert timing["minimum"] == timing["maximum"] >= 0.001
    assert kernel["target"] == "sm_80" and "counts" not in events
    timed = [call for call in cuda.calls("cuEventCreate") if call["timed"]]
    assert len(timed) == len(cuda.calls("cuEventDestroy"))


@fake_hip.needs_linker
@fake_hip.needs_headers
def test_hip_events_time_it_on_rocm(project):
    machine = fake_hip.build_host_kernels(project, prints(7), "gfx90a")
    (timing,) = bench(project, "main.mlir", "--entry=set", "--target=gfx90a", env=machine)["timing"]
    assert (timing["clock"], timing["median"]) == ("HIP events", 0.001)


def test_timestamps_time_it_on_vulkan_in_software(project, tmp_path):
    Lavapipe(project)
    log = tmp_path / "layers.txt"  # they print to stdout, which bench drops
    settings = ["debug_action = VK_DBG_LAYER_ACTION_LOG_MSG", f"log_filename = {log}"]
    project.write("vk_layer_settings.txt", "".join(f"khronos_validation.{s}\n" for s in settings))
    project.write("s.mlir", setter("set"))
    trace = {"GPUBUILD_TRACE": str(tmp_path / "trace")}
    (timing,) = bench(project, "s.mlir", "--target=vulkan", "--device=vulkan", env=trace)["timing"]
    assert (timing["clock"], timing["is_gpu"]) == ("Vulkan timestamps", False)
    assert timing["minimum"] > 0 and "Validation" not in log.read_text()

"""What the CUDA driver is given for foreign kernels, on the stand-in for libcuda."""

import json
import struct
import sys

import pytest

from support.fake_cuda import FakeCuda
from support.foreign import binary, declare, events, host, launch, manifest, ptx
from support.projects import CUOBJDUMP, Project

VIEW = "memref<?x?xf32, strided<[?, 1], offset: ?>>"
PART = VIEW.replace("?x?", "2x2")
MIXED = f"k({VIEW}, i1, memref<*xf32>, f64, i16, !llvm.ptr, vector<4xf32>, memref<?xf32>)"
OURS = "gpu.module @ours { gpu.func @k(%x: memref<?xf32>) kernel { gpu.return } }\n"
ON_CUDA = {"GPUBUILD_DEVICE": "cuda", "PYTHONPATH": "build/release"}
CALLER = """
import numpy as np, k
x = np.arange(80, dtype=np.float32).reshape(8, 10)
k.f(x[1:, 3:], np.zeros(0, np.float32))
k.g()
assert (x.ravel() == np.arange(80)).all()
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("foreign"))
    project.write(
        "hand/mixed.cu",
        """
        extern "C" __global__ void k(float *a, bool b, const float *c, double d, short e, void *f,
                                     float4 g, float *h) {}
        extern "C" __global__ void other() {}
        extern "C" __global__ void copy(const float *from, float *to) {}
        """,
    )
    project.write("hand/matmul-mma.ptx", ptx(parameters=".param .u64 x", directives=".reqntid 32"))
    project.write("plain.ptx", ptx(parameters=".param .u64 x"))
    project.gpubuild("compile", "plain.ptx", "-o", "plain.cubin", "--target=sm_90")
    project.gpubuild("compile", "plain.ptx", "-o", "plain80.cubin", "--target=sm_80")
    cubins = [(project / name).read_bytes() for name in ("plain80.cubin", "plain.cubin")]
    words = ptx(parameters=", ".join(f".param .u64 p{n}" for n in range(5))).encode()
    modules = declare("mixed", MIXED) + declare("matmul-mma", "k(memref<?xf32>)") + OURS
    empty = "%none : memref<?xf32>"
    project.write(
        "f.mlir",
        host(
            modules + binary("cubins", *cubins) + binary("expanded", words),
            f"%rest = memref.subview %x[1, 2] [2, 2] [1, 1] : {VIEW} to {PART}",
            f"%any = memref.cast %rest : {PART} to memref<*xf32>",
            "%b = arith.constant true %d = arith.constant 2.5 : f64 %e = arith.constant -2 : i16",
            "%null = llvm.mlir.zero : !llvm.ptr %bytes = arith.constant 65536 : i32",
            "%g = arith.constant dense<[1., 2., 3., 4.]> : vector<4xf32>",
            launch(
                "@mixed::@k",
                f"%x : {VIEW}, %b : i1, %any : memref<*xf32>, %d : f64, %e : i16, "
                f"%null : !llvm.ptr, %g : vector<4xf32>, {empty}",
            ),
            launch(
                '@"matmul-mma"::@k', empty, threads="%c32", more="dynamic_shared_memory_size %bytes"
            ),
            launch("@ours::@k", empty),
            launch("@cubins::@k", empty),
            launch("@cubins::@k", f"%x : {VIEW}"),
            launch("@expanded::@k", empty),
            signature=f"@f(%x: {VIEW}, %none: memref<?xf32>)",
        ),
    )
    chunk = host(declare("mixed", "other()"), launch("@mixed::@other"), signature="@NAME()")
    pair = "%a : memref<4xf32>, %b : memref<6xf32>"
    copy = declare("mixed", "copy(memref<4xf32> {llvm.readonly}, memref<6xf32>)")
    project.write(
        "copy.mlir", host(copy, launch("@mixed::@copy", pair), signature=f"@copy({pair})")
    )
    project.write("g.mlir", "// -----\n".join(chunk.replace("NAME", name) for name in "gh"))
    manifest(project, "*.mlir", "hand/*", targets=("sm_80", "sm_90"))
    project.gpubuild("build")
    return project


@pytest.fixture(scope="module")
def cuda(built):
    cuda = FakeCuda(built.root)
    built.call(sys.executable, "-c", CALLER, env=cuda.environment | ON_CUDA)
    return cuda


def test_a_memref_is_the_address_of_its_first_element_and_all_else_is_itself(cuda):
    parameters = cuda.launches()[0]["parameters"]
    view, flag, inner, *others = (bytes.fromhex(one["bytes"]) for one in parameters)
    assert [one.get("memory") for one in parameters[:3]] == ["device", None, "device"]
    first, later = (int.from_bytes(address, "little") for address in (view, inner))
    assert (first % 32, later - first, flag) == (0, 4 * (10 + 2), b"\1")
    null, vector = bytes(8), struct.pack("4f", 1, 2, 3, 4)
    assert others == [struct.pack("d", 2.5), struct.pack("h", -2), null, vector, null]


def test_kernels_of_one_name_are_told_apart_by_their_modules(cuda):
    launches = [(one["name"], len(one["parameters"])) for one in cuda.launches()]
    assert launches == [*(("k", count) for count in (8, 1, 5, 1, 1, 5)), ("other", 0)]
    assert cuda.launches()[1]["dynamic_shared"] == 65536


def test_a_readonly_memref_is_not_copied_back_and_may_be_a_constant_array(built, tmp_path):
    caller = "import numpy as np, k; k.copy(np.frombuffer(bytes(16), 'f'), np.zeros(6, 'f'))"
    trace = tmp_path / "trace.jsonl"
    environment = {**FakeCuda(tmp_path).environment, **ON_CUDA, "GPUBUILD_TRACE": str(trace)}
    built.call(sys.executable, "-c", caller, env=environment)
    events = map(json.loads, trace.read_text().splitlines())
    copies = [(one["direction"], one["bytes"]) for one in events if "direction" in one]
    assert copies == [("to_device", 16), ("to_device", 24), ("to_host", 24)]


def test_a_source_is_one_module_however_many_declare_it(built):
    listed = built.call(CUOBJDUMP, "-res-usage", "build/release/libk.so").stdout
    assert listed.count("Function other:") == len(["sm_80", "sm_90"])


@pytest.mark.parametrize("name", ["k", "build/release/libk.so"])
def test_inspect_has_each_kernel_once_at_its_own_source(built, name):
    rows = [row for row in events(built, "kernel", "inspect", name) if row["target"] == "sm_90"]
    assert all(row["registers"] > 0 and row["occupancy"] > 0 for row in rows)
    found = sorted((row["source"].partition(":")[0], row["kernel"], row["shared"]) for row in rows)
    assert found == [
        *3 * [("f.mlir", "k", 0)],
        ("hand/matmul-mma.ptx", "k", 65536),
        ("hand/mixed.cu", "copy", 0),
        ("hand/mixed.cu", "k", 0),
        ("hand/mixed.cu", "other", 0),
    ]


def test_budgets_hold_for_them(built):
    said = built.gpubuild("build", "--set=budget.shared-memory=1000", status=1).stderr
    assert "hand/matmul-mma.ptx:4:1: error: kernel k uses 65,536 bytes of shared memory" in said

"""Foreign kernels on the cpu device."""

import numpy as np
import pytest

from support.foreign import binary, declare, errors, host, launch, manifest, ptx
from support.projects import Project

ROW = "memref<32xf32, strided<[1], offset: 32>>"
CUDA = """\
#include "factor.cuh"
__device__ int launches;
extern "C" __global__ void reverse(const float *from, float *to, float a) {
  __shared__ float tile[32];
  tile[threadIdx.x] = FACTOR * a * from[threadIdx.x];
  __syncthreads();
  to[threadIdx.x] = tile[31 - threadIdx.x];
  if (threadIdx.x == 0) launches++;
}
extern "C" __global__ void count(int *out) { *out = launches; }
"""
# Through dynamic shared memory, it adds `n` to each element, unless its last argument is not null.
ADD = ptx(
    name="add",
    parameters=".param .u64 .ptr .global .align 4 x, .param .u32 n, .param .u64 null",
    directives=".reqntid 32",
    body="""\
.reg .b32 i, s, t; .reg .b64 p, q; .reg .f32 a, b; .reg .pred given;
ld.param.u64 q, [null]; setp.ne.u64 given, q, 0; @given ret;
ld.param.u64 p, [x]; mov.u32 i, %tid.x; mad.wide.u32 p, i, 4, p;
ld.global.f32 a, [p];
mov.u32 s, pool; mad.lo.u32 s, i, 4, s; st.shared.f32 [s], a; ld.shared.f32 a, [s];
ld.param.u32 t, [n]; cvt.rn.f32.s32 b, t; add.f32 a, a, b;
st.global.f32 [p], a;""",
).replace(".visible", ".extern .shared .align 4 .b8 pool[]; .visible")


def add(module, memref):
    arguments = f"{memref}, %n : i32, %null : !llvm.ptr"
    return launch(module, arguments, threads="%c32", more="dynamic_shared_memory_size %bytes")


LIBRARY = host(
    declare("reverse", f"reverse(memref<32xf32> {{llvm.readonly}}, {ROW}, f32)")
    + declare("add-n", f"add({ROW}, i32, !llvm.ptr)")
    + binary("prebuilt", ADD.encode()),
    f"%row = memref.subview %y[1, 0] [1, 32] [1, 1] : memref<2x32xf32> to {ROW}",
    "%a = arith.constant 1.5 : f32 %n = arith.constant 7 : i32 %bytes = arith.constant 128 : i32",
    "%null = llvm.mlir.zero : !llvm.ptr",
    launch("@reverse::@reverse", f"%x : memref<32xf32>, %row : {ROW}, %a : f32", threads="%c32"),
    add('@"add-n"::@add', f"%row : {ROW}"),
    add("@prebuilt::@add", "%y : memref<2x32xf32>"),
    signature="@f(%x: memref<32xf32>, %y: memref<2x32xf32>)",
)
TEST = host(
    declare("reverse", "count(memref<i32>)")
    + declare("iota", "iota(memref<32xf32>)")
    + "func.func private @f(memref<32xf32>, memref<2x32xf32>)\n"
    + 'memref.global "private" @y : memref<2x32xf32> = dense<0.0>\n',
    "%x = memref.alloc() : memref<32xf32> %y = memref.get_global @y : memref<2x32xf32>",
    launch("@iota::@iota", "%x : memref<32xf32>", threads="%c32"),
    *2 * ["func.call @f(%x, %y) : (memref<32xf32>, memref<2x32xf32>) -> ()"],
    "%count = memref.alloc() : memref<i32>",
    launch("@reverse::@count", "%count : memref<i32>"),
    "%last = memref.load %y[%c1, %c1] : memref<2x32xf32> vector.print %last : f32",
    "%launches = memref.load %count[] : memref<i32> vector.print %launches : i32",
    "memref.dealloc %x : memref<32xf32> memref.dealloc %count : memref<i32>",
    signature="@main()",
)


def write_project(project):
    project.write("src/reverse.cu", CUDA)
    project.write("include/factor.cuh", "constexpr float FACTOR = 2;\n")
    project.write("src/add-n.ptx", ADD)
    project.write("src/f.mlir", LIBRARY)
    iota = 'extern "C" __global__ void iota(float *x) { x[threadIdx.x] = threadIdx.x; }\n'
    project.write("tests/iota.cu", iota)
    # The test's own launch sees the variable that the library's launches have counted in.
    project.write("tests/t.mlir", TEST + "// CHECK: {{^}}97{{$}}\n// CHECK-NEXT: {{^}}2{{$}}\n")
    more = 'include = ["include"]\n[test]\nsources = ["tests/*"]'
    manifest(project, "src/*", targets=("sm_80", "cpu"), more=more)
    x, y = np.arange(32, dtype=np.float32), np.ones((2, 32), np.float32)
    np.savez(project / "f.npz", in0=x, in1=y, out0=np.stack([y[0] + 7, 3 * x[::-1] + 7]))
    project.env["GPUBUILD_DEVICE"] = "cpu"
    return project


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    return write_project(Project(tmp_path_factory.mktemp("running")))


def test_a_test_runs_its_own_foreign_kernels_and_the_librarys(right):
    assert "1 passed" in right.gpubuild("test").stderr


def test_each_kind_of_source_gives_numpys_numbers(right):
    right.gpubuild("test", "src/f.mlir", "--data=f.npz")


def test_verify_runs_them_in_the_reference_too(right):
    right.gpubuild("verify", "--entry=f", "--data=f.npz")


@pytest.mark.parametrize(
    ("file", "old", "new", "place"),
    [
        ("src/reverse.cu", "__syncthreads();", "", "src/reverse.cu:5"),
        ("src/add-n.ptx", "st.global.f32 [p]", "st.global.f32 [p+4]", "src/add-n.ptx:11"),
    ],
)
def test_a_bug_is_reported_at_its_line(project, file, old, new, place):
    write_project(project).write(file, (project / file).read_text().replace(old, new))
    done = project.gpubuild("test", status=1)
    assert place in done.stdout + done.stderr


def test_cpu_alone_takes_hoppers_ptx_but_no_cubin(project):
    project.write("k.ptx", ptx("sm_90a"))
    project.write("f.mlir", host(declare("k", "k()"), launch("@k::@k")))
    manifest(project, "f.mlir", "k.ptx", targets=["cpu"])
    project.gpubuild("build")
    project.gpubuild("compile", "k.ptx", "-o", "k.cubin", "--target=sm_90a")
    cubin = binary("k", (project / "k.cubin").read_bytes())
    project.write("f.mlir", host(cubin, launch("@k::@k")))
    (error,) = errors(project)
    assert error.startswith("f.mlir:1: a cubin cannot run on cpu")

"""`.cu` and `.ptx` files: their headers, their errors and their encodings."""

import shutil

import pytest

from support.foreign import declare, errors, host, launch, manifest, ptx
from support.projects import Project

SCALE = """\
#include <stdint.h>
#include <math.h>
#include "../parts/factor.cuh" // é
#define MORE <more.h>
#include MORE
static __device__ __noinline__ float scaled(float x) { return FACTOR * x + ADDED + FLAG; }
extern "C" __global__ void scale(float *x) { assert(*x < INFINITY); x[(uint8_t)1] = scaled(*x); }
"""
FILES = {
    "hand é/scale.cu": SCALE,
    "parts/factor.cuh": '#pragma once\n#include "factor.cuh"\n#define FACTOR 2\n',
    "second/more.h": "#define ADDED 1\n",
    "first/unused.h": "",
}


def compile_scale(project, *flags):
    settings = (
        '--set=library.k.include=["first", "second"]',
        '--set=stage.lower.cuda-flags=["-DFLAG=0"]',
    )
    project.gpubuild(
        "compile", "hand é/scale.cu", "-o", "k.ptx", "--target=sm_80", *settings, *flags
    )
    return (project / "k.ptx").read_text()


def test_each_header_is_an_input_and_so_is_one_that_would_come_first(project):
    for name, text in FILES.items():
        project.write(name, text)
    assert "0f40000000, 0f3F800000" in compile_scale(project, "--depfile=k.d")
    rule = (project / "k.d").read_text().splitlines()[0]
    assert all(name in rule for name in ("parts/factor.cuh", "second/more.h", " first"))
    project.write("parts/factor.cuh", "#define FACTOR 4\n")
    assert "0f40800000, 0f3F800000" in compile_scale(project)
    project.write("first/more.h", "#define ADDED 8\n")
    assert "0f40800000, 0f41000000" in compile_scale(project)


def test_the_ptx_is_the_same_in_any_folder_and_for_any_encoding(project, tmp_path):
    other = Project(tmp_path / "elsewhere")
    for name, text in FILES.items():
        project.write(name, text)
        other.write(
            name, text.replace("\n", "\r\n").encode("utf-16" if "cu" in name else "utf-8-sig")
        )
    plain = compile_scale(project, "--profile=debug")
    assert compile_scale(other, "--profile=debug", "--no-cache") == plain
    assert '.file\t1 "hand \\303\\251/scale.cu"' in plain
    assert ".loc" not in compile_scale(project)


def test_a_dependency_has_its_own_headers_and_flags(project):
    library = Project(project / "vendor/lib")
    library.write("src/k.cu", '#include "beside.h"\n#include <listed.h>\nKERNEL(TYPE)\n')
    library.write("src/beside.h", '#define KERNEL(T) extern "C" __global__ void k(T) {}\n')
    library.write("inc/listed.h", "using real = float;\n")
    more = 'include = ["inc"]\n[stage.lower]\ncuda-flags = ["-DTYPE=real"]'
    manifest(library, "src/k.cu", more=more)
    project.write("f.mlir", declare("k", "k(f32)"))
    more = 'depends = ["lib"]\n[dependencies]\nlib = { path = "vendor/lib" }'
    manifest(project, "f.mlir", more=more)
    project.gpubuild("check")
    library.write("inc/listed.h", "using real = double;\n")
    assert errors(project) == [
        "f.mlir:2: kernel k of vendor/lib/src/k.cu takes `double` as its parameter 1, and not f32"
    ]


def test_an_edit_of_the_host_code_leaves_the_kernels_alone(project):
    project.write("k.cu", f'extern "C" __global__ void k() {{}} // {project.root}\n')
    text = host(declare("k", "k()"), launch("@k::@k"))
    project.write("f.mlir", text)
    manifest(project, "f.mlir", "k.cu")
    assert "lower k.cu for nvidia" in project.rebuilt()
    project.write("f.mlir", "// moved\n" + text.replace("@f()", "@g()"))
    assert not [job for job in project.rebuilt() if "k.cu" in job]


def test_errors_point_into_the_file_that_has_them(project):
    files = {
        "a.cu": '#include "inc/a.cuh"\nextern "C" __global__ void k() { f(1); }\n',
        "inc/a.cuh": "template <class T> __device__ void f(T t) {\n  t.member; }\n",
        "b.cu": 'extern "C" __global__ void k() {\n\n  asm volatile("nonsense;");\n}\n',
        "c.cu": '// first\n#include "absent.h"\n',
        "d.cu": 'extern "C" __global__ void k() {\n',
        "e.cu": b'// caf\xe9\n__device__ char text[] = "caf\xe9";\n',
        "f.ptx": "/* two\nlines */\n" + ptx(body="nonsense;"),
        "g.ptx": "module {}\n",
        "h.ptx": b"\x7fELF\2\1\1" + bytes(9) + b"\2\0\xbe",
        "j.ptx": ptx().replace("64", "32"),
        "i.cu": b" " * ((64 << 20) + 1),
    }
    for name, text in files.items():
        project.write(name, text)
    project.write("f.mlir", declare("a", "k()") + declare("d", "k()"))
    manifest(project, "f.mlir", "*.cu", "*.ptx")
    found = dict(error.split(": ", 1) for error in errors(project))
    expected = {
        "inc/a.cuh:2": "must have class type",
        "b.cu:3": "ptxas refuses this",
        "c.cu:2": 'cannot open source file "absent.h"',
        "d.cu:1": 'expected a "}"',
        "e.cu:2": "not valid UTF-8",
        "f.ptx:7": "ptxas refuses this",
        "g.ptx:0": "this is not PTX",
        "h.ptx:0": "binary data",
        "j.ptx:3": "32-bit addresses",
        "i.cu:0": "the limit is 64 MiB",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[place] for place, words in expected.items()), found


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ptx_keeps_its_lines_whatever_its_comments_and_encoding(project, encoding):
    text = "// é .entry no()\n" + ptx().replace("\n.target", " /* .target sm_90\n*/\n.target")
    project.write("k.ptx", (text + "\0").replace("\n", "\r\n").encode(encoding))
    project.gpubuild("compile", "k.ptx", "-o", "out.ptx", "--target=sm_86")
    lines = (project / "out.ptx").read_text().split("\n")
    assert (lines[3], lines[5].strip()) == (".target sm_86", ".visible .entry k()  {")


def test_nvidias_headers_and_those_of_c_are_found(project):
    theirs = "cuda.h cuda_runtime.h cuda_fp16.h cuda_bf16.h mma.h cooperative_groups.h cuda/barrier"
    names = f"stdio.h cstdint cstddef float.h limits.h assert.h cmath {theirs}".split()
    kernel = """
        extern "C" __global__ void k(__half *x, __nv_bfloat16 *y,
                                     const __grid_constant__ CUtensorMap m) {
          cooperative_groups::this_thread_block().sync();
          constexpr float lowest = -INFINITY;
          *x = __float2half(fmaxf(lowest, FLT_EPSILON * std::int64_t{INT_MAX} * M_PI));
        }
    """
    project.write("k.cu", "".join(f"#include <{name}>\n" for name in names) + kernel)
    tensor_map = (
        "!nvgpu.tensormap.descriptor<tensor = memref<8x64xf16, 3>, swizzle = none, l2promo = none, "
        "oob = zero, interleave = none>"
    )
    project.write("f.mlir", declare("k", f"k(memref<?xf16>, memref<?xbf16>, {tensor_map})"))
    manifest(project, "f.mlir", "k.cu", targets=["sm_90"])
    assert "warning" not in project.gpubuild("check").stderr


def test_a_flag_that_would_read_an_untracked_file_is_refused(project):
    project.write("k.cu", "")
    manifest(project, "k.cu", more='[stage.lower]\ncuda-flags = ["-I/elsewhere"]')
    assert "`include` names folders" in project.gpubuild("check", status=2).stderr


def test_a_file_of_kernels_alone_has_one_source(project):
    shutil.copy(project.write("a.ptx", ptx()), project / "b.ptx")
    done = project.gpubuild(
        "compile", "a.ptx", "b.ptx", "-o", "k.cubin", "--target=sm_80", status=1
    )
    assert "cannot join a.ptx with other kernels" in done.stderr

"""Declarations, launches and targets that a foreign source does not fit."""

import pytest

from support.foreign import binary, declare, errors, events, host, launch, manifest, ptx

C_TYPES = [
    ("float *", "memref<?xf32>", "memref<?xf64>"),
    ("const float *__restrict__", "memref<4x4xvector<4xf32>>", "memref<?xi32>"),
    ("volatile unsigned *", "memref<i32>", "i64"),
    ("long", "index", "memref<?xi64>"),
    ("size_t", "i64", "!llvm.ptr"),
    ("int", "ui32", "f32"),
    ("int", "i32", "index"),
    ("float", "f32", "i32"),
    ("double", "f64", "memref<?xf64>"),
    ("bool", "i1", "i32"),
    ("unsigned short *", "memref<?xbf16>", "memref<?xf32>"),
    ("__half *", "memref<?xf16>", "memref<?xbf16>"),
    ("__half", "f16", "bf16"),
    ("void *", "memref<?xf64>", "f64"),
    ("float4 *", "memref<?xf32>", "i64"),
    ("float **", "!llvm.ptr", "i32"),
    ("double *", "memref<?xi8>", "memref<?xcomplex<f32>>"),
    ("float2", "complex<f32>", "f32"),
]
PTX_TYPES = [
    (".u64 .ptr .global .align 1 p", "memref<?xf16>", "f64"),
    (".u64 p", "i64", "i32"),
    (".u32 p", "i32", "memref<?xf32>"),
    (".s32 p", "i32", "f32"),
    (".f32 p", "f32", "i32"),
    (".f64 p", "f64", "!llvm.ptr"),
    (".b32 p", "f32", "f64"),
    (".align 16 .b8 p[0x10]", "vector<4xf32>", "vector<2xf32>"),
]


@pytest.mark.parametrize("source", ["k.cu", "k.ptx"])
def test_each_wrong_type_is_an_error_at_its_line_and_no_right_one_is(project, source):
    if source == "k.cu":
        cases = C_TYPES
        lines = [f'extern "C" __global__ void k{n}({c[0]}) {{}}' for n, c in enumerate(cases)]
        project.write(source, "\n".join(["struct __half { short bits; };", *lines]))
    else:
        cases = PTX_TYPES
        lines = [f".entry k{n}(.param {c[0]}) {{ ret; }}" for n, c in enumerate(cases)]
        project.write(source, ptx() + "\n".join(lines))
    for name, column in (("right.mlir", 1), ("wrong.mlir", 2)):
        project.write(name, declare("k", *(f"k{n}({c[column]})" for n, c in enumerate(cases))))
    manifest(project, "*.mlir", source)
    found = errors(project)
    assert [one.partition(": ")[0] for one in found] == [
        f"wrong.mlir:{n + 2}" for n in range(len(cases))
    ]
    type = "float *" if source == "k.cu" else ".u64 .ptr"
    assert found[0].endswith(
        f"kernel k0 of {source} takes `{type}` as its parameter 1, and not {cases[0][2]}"
    )


def test_names_counts_and_launch_bounds_are_checked(project):
    project.write(
        "k.cu",
        """
        __global__ void mangled() {}
        namespace inner { extern "C" __global__ void nested(int) {} }
        extern "C" __global__ void __launch_bounds__(32) bounded(float *, int) {}
        """,
    )
    project.write("r.ptx", ptx(directives=".reqntid 32"))
    modules = declare("k", "mangled()", "bouned()", "nested(i32)", "bounded(f32)")
    launches = launch("@r::@k", threads="%c64"), launch("@r::@k", threads="%c32")
    bounded = launch("@k::@bounded", "%x : f32", threads="%c64")
    project.write(
        "f.mlir", host(modules + declare("r", "k()"), *launches, bounded, signature="@f(%x: f32)")
    )
    manifest(project, "f.mlir", "k.cu", "r.ptx")
    assert sorted(errors(project)) == [
        "f.mlir:11: kernel k of r.ptx must be launched with a block of 32x1x1, and not 64x1x1",
        "f.mlir:13: kernel bounded of k.cu allows 32 threads in a block, and this launch has 64",
        "f.mlir:2: k.cu has no kernel mangled",
        "f.mlir:3: k.cu has no kernel bouned",
        "f.mlir:5: kernel bounded of k.cu has 2 parameters (float *, int), and not 1",
    ]
    said = project.gpubuild("check", status=1).stderr
    assert 'declare that `extern "C"`' in said and "did you mean `bounded`?" in said


def test_a_launch_must_have_the_declared_types(project):
    project.write("k.ptx", ptx(parameters=".param .u64 p"))
    project.write("f.mlir", host(declare("k", "k(i64)"), launch("@k::@k", "%c1 : index")))
    manifest(project, "f.mlir", "k.ptx")
    assert errors(project) == ["f.mlir:5: this launch's arguments are not those of its kernel"]


def test_a_module_needs_exactly_one_source(project):
    for name in ("a/twice.ptx", "b/twice.ptx"):
        project.write(name, ptx())
    project.write("f.mlir", declare("twice", "k()") + declare("absent", "k()"))
    manifest(project, "f.mlir", "*/*.ptx")
    assert errors(project) == [
        "f.mlir:1: the gpu.module @twice may mean a/twice.ptx or b/twice.ptx",
        "f.mlir:5: the kernel k has no body, and no source is named absent.cu or absent.ptx",
    ]


@pytest.mark.parametrize(
    ("written", "served", "refused"),
    [
        ("sm_89", ["compute_89", "sm_90a", "sm_120"], ["sm_86", "gfx942", "vulkan"]),
        ("sm_90a", ["sm_90a", "compute_90a"], ["sm_90", "sm_100a"]),
        ("sm_100f", ["sm_100a", "sm_103f"], ["sm_100", "sm_120f"]),
    ],
)
def test_ptx_serves_the_targets_that_its_own_allows(project, written, served, refused):
    project.write("k.ptx", ptx(written).replace("8.0", "8.8"))
    project.write("f.mlir", declare("k", "k()"))
    manifest(project, "f.mlir", "k.ptx", targets=served)
    project.gpubuild("check")
    for target in refused:
        (error,) = errors(project, f"--target={target}")
        assert error.startswith(f"f.mlir:2: k.ptx cannot serve the target {target}: ")


def test_a_fatbin_serves_by_its_ptx_or_else_by_a_cubin_for_exactly_that_chip(project):
    shared = ".shared .b32 t[25]; .reg .b32 r; ld.volatile.shared.b32 r, [t];"
    project.write("k.ptx", ptx(parameters=".param .u32 p", directives=".maxntid 32", body=shared))
    flags = (
        "--target=sm_80",
        "--target=sm_90",
        "--target=compute_100",
        "--set=stage.serialize.compress=true",
    )
    project.gpubuild("compile", "k.ptx", "-o", "k.fatbin", *flags)
    module = binary("fat", (project / "k.fatbin").read_bytes())
    project.write("f.mlir", host(module, launch("@fat::@k", "%x : i32"), signature="@f(%x: i32)"))
    manifest(project, "f.mlir", targets=["sm_80", "sm_90", "sm_120", "compute_100"])
    assert [row["shared"] for row in events(project, "kernel", "inspect")] == 4 * [100]
    assert errors(project, "--target=sm_86") == [
        "f.mlir:1: the gpu.binary @fat cannot serve the target sm_86: "
        "it has PTX for sm_100 and a cubin for sm_80 and a cubin for sm_90"
    ]
    assert errors(project, "--target=sm_80", "--target=cpu")[0] == (
        "f.mlir:1: a cubin cannot run on cpu, and the gpu.binary @fat has no PTX for sm_80"
    )
    project.write("f.mlir", host(module, launch("@fat::@k", "%c1 : index", threads="%c64")))
    assert errors(project, "--target=sm_90") == [
        "f.mlir:3: kernel k of the gpu.binary @fat "
        "takes `4 bytes` as its parameter 1, and not index",
        "f.mlir:3: kernel k of the gpu.binary @fat "
        "allows 32 threads in a block, and this launch has 64",
    ]


def test_a_binary_with_nothing_to_use_is_refused(project):
    cut = bytes.fromhex("50ed55ba 0100 1000 ffff")
    project.write("f.mlir", binary("cut", cut) + binary("bitcode", b"BC\xc0\xde .version"))
    manifest(project, "f.mlir")
    assert errors(project) == [
        "f.mlir:1: the gpu.binary @cut has a damaged cubin or fatbin",
        "f.mlir:2: the gpu.binary @bitcode cannot serve the target sm_80: "
        "it has no PTX, cubin or fatbin",
    ]

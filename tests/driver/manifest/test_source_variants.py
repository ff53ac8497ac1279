"""One source for a matrix of values."""

import os
import re

import numpy as np
import pytest

from gpubuild.manifest.variants import SourceVariant
from gpubuild.model.diagnostics import Position
from support.elementwise import edit, elementwise, evaluate, mapping

MANIFEST = """project.targets = ["cpu"]
[library.k]
sources = ["*.mlir"]
[[library.k.variants]]
source = "scale.mlir"
matrix = { T = ["f32", "f64"], N = [2, 3] }
"""
BODY = "%n = arith.constant ${N}.0 : ${T}  %r = arith.mulf %v, %n : ${T}"


@pytest.fixture
def library(project):
    project.write("gpubuild.toml", MANIFEST)
    project.write("scale.mlir", elementwise("scale_${T}_${N}", BODY, "${T}"))
    return project


def test_each_combination_is_built_and_a_new_value_builds_only_its_own(library):
    library.gpubuild("build")
    calls = "[k.scale_f32_2(x), k.scale_f32_3(x), k.scale_f64_3(np.float64(x))]"
    assert evaluate(library, calls)[0] == [[2, 4], [3, 6], [3, 6]]
    unique = int.from_bytes(os.urandom(2)) + 4
    edit(library / "gpubuild.toml", "[2, 3]", f"[{unique}, 3]")
    jobs = [job for job in library.rebuilt() if "scale.mlir" in job]
    assert jobs and all(f"N={unique}]" in job for job in jobs)
    assert evaluate(library, f"k.scale_f32_{unique}(x)")[0] == [unique, 2 * unique]
    edit(library / "scale.mlir", "mulf", "addf")
    library.gpubuild("build")
    assert evaluate(library, "k.scale_f32_3(x)")[0] == [4, 5]


def test_commands_that_name_the_file_get_its_variants(library):
    np.savez(library / "data.npz", in0=np.float32([1]), out0=np.float32([3]))
    for file in ([], ["scale.mlir"]):
        library.gpubuild("test", *file, "--entry=scale_f32_3", "--data=data.npz", "--device=cpu")
    assert "[T=f64, N=3] scale.mlir:2" in library.gpubuild("inspect", "scale.mlir").stdout
    done = library.gpubuild("verify", "scale.mlir", "--entry=scale_f64_2", "--device=cpu")
    assert "Verified @scale_f64_2" in done.stderr


def test_an_error_names_the_line_the_column_and_the_variant(library):
    edit(library / "gpubuild.toml", '"f64"', '"f80"')
    edit(library / "scale.mlir", "%v, %n", "%v, %m")
    stderr = library.gpubuild("check", status=1).stderr
    column = 5 + BODY.replace("%v, %n", "%v, %m").index("%m")
    assert stderr.count(f"scale.mlir:5:{column}: error") == 1
    assert "in the variant T = f32, N = 2\n" in stderr
    assert "and in 3 more: T = f32, N = 3; T = f80, N = 2; T = f80, N = 3\n" in stderr


def test_line_tables_name_the_file(library):
    library.write("f.mlir", mapping("f", "by_f32_3"))
    helper = "func.func @by_${T}_${N}(%v: ${T}) -> ${T} { " + BODY + " return %r : ${T} }"
    library.write("scale.mlir", helper)
    flags = "--profile=debug", "--target=sm_80", "--emit=lower"
    library.gpubuild("build", *flags)
    (ptx,) = library.root.glob("build/debug/emit/f.mlir*.ptx")
    assert set(re.findall(r'\.file\s+\d+\s+"(.*)"', ptx.read_text())) == {"f.mlir", "scale.mlir"}
    lines = library.call("objdump", "--dwarf=decodedline", "build/debug/libk.so").stdout
    assert "scale.mlir" in lines and "T=f32" not in lines


def test_variants_that_define_one_name_are_an_error_until_they_are_renamed(library):
    edit(library / "scale.mlir", "scale_${T}_${N}", "scale_${T}")
    stderr = library.gpubuild("check", status=1).stderr
    assert "scale.mlir:1:1: error: `scale_f32` is defined twice" in stderr
    assert "T = f32, N = 3" in stderr and "[T=f32, N=2] scale.mlir:1:1" in stderr
    rename = 'rename."scale.mlir"."scale_${T}" = "by_${N}_${T}"'
    edit(library / "gpubuild.toml", 'sources = ["*.mlir"]', rename)
    library.gpubuild("build")
    assert evaluate(library, "k.by_3_f32(x)")[0] == [3, 6]


def test_a_kernel_imports_from_a_variant(library):
    helper = "func.func @by_${T}_${N}(%v: ${T}) -> ${T} { " + BODY + " return %r : ${T} }"
    library.write("scale.mlir", helper.encode("utf-16"))
    library.write("f.mlir", mapping("f", "by_f32_3"))
    library.gpubuild("build")
    assert evaluate(library, "k.f(x)") == ([3, 6], [256])


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("[2, 3]", "[]", 2, "gpubuild.toml:6:32: error: `N` has no values"),
        ("[2, 3]", "[[2]]", 2, "must be a list of strings or numbers"),
        ("[2, 3]", '["2\\n"]', 2, "on one line"),
        ("[2, 3]", str(list(range(3000))), 2, "6,000 combinations, and the limit is 4,096"),
        ("N =", "M =", 1, "scale.mlir:1:23: error: the matrix of this source has no `N`"),
        ("matrix", "# matrix", 2, "variants need a `matrix`"),
        ('"scale.mlir"', '"scales.mlir"', 2, "did you mean `scale.mlir`"),
    ],
    ids=["empty", "nested", "two lines", "too many", "unknown name", "no matrix", "no file"],
)
def test_a_wrong_matrix_is_refused(library, old, new, status, said):
    edit(library / "gpubuild.toml", old, new)
    assert said in library.gpubuild("check", status=status).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_values_go_in_as_text_whatever_the_encoding(encoding):
    variant = SourceVariant("a.mlir", (("A", r"\1${B}"), ("B", "x")))
    data = "// ${C}\r\n${A} $${A} ${B} y".encode(encoding)
    assert variant.instantiate(data) == b"// ${C}\n\\1${B} ${A} x y"
    assert variant.in_file(Position(variant.name, 2, 15), data) == Position("a.mlir", 2, 17)

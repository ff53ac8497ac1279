from pathlib import Path

import pytest

TILES = "affine_map<(i, j) -> (i floordiv 4, j floordiv 4, i mod 4, j mod 4)>"


def test_layouts_keep_every_element_in_its_logical_place(project):
    project.gpubuild("test", Path(__file__).with_name("layouts.mlir"), "--target=sm_80")


def test_a_caller_and_a_callee_in_different_files_agree(project):
    type = f"memref<?x6xi32, {TILES}>"
    project.write(
        "callee.mlir",
        f"""
        func.func @last(%m: {type}) -> i32 {{
          %c0 = arith.constant 0 : index
          %rows = memref.dim %m, %c0 : {type}
          %x = affine.load %m[symbol(%rows) - 1, 5] : {type}
          return %x : i32
        }}
        """,
    )
    rows = [list(range(20 * i, 20 * i + 6)) for i in range(19)]  # MLIR spells it in hex
    fixed = f"memref<19x6xi32, {TILES}>"
    project.write(
        "main.mlir",
        f"""
        memref.global "private" constant @table : {fixed} = dense<{rows}>
        func.func private @last({type}) -> i32
        func.func @main() {{
          %table = memref.get_global @table : {fixed}
          %m = memref.cast %table : {fixed} to {type}
          %x = func.call @last(%m) : ({type}) -> i32
          vector.print %x : i32
          return
        }}
        """,
    )
    project.gpubuild("compile", "main.mlir", "callee.mlir", "-o", "program", "--target=cpu")
    assert project.execute().stdout.split() == [str(rows[-1][5])]


@pytest.mark.parametrize(
    ("type", "use", "message"),
    [
        ("memref<4xi32, affine_map<(i) -> (i - 2)>>", "", "before the start of the buffer"),
        ("memref<4xi32, affine_map<(i) -> (i floordiv 0)>>", "", "not positive"),
        (f"memref<4x4xi32, {TILES}>", "%r = builtin.unrealized_conversion_cast", "cannot take"),
    ],
)
def test_what_cannot_be_normalized_is_refused_at_its_line(project, type, use, message):
    source = f"""
        func.func @f() -> ({type}, i64) {{
          %m = memref.alloc() : {type} {"" if use else "// HERE"}
          {f"{use} %m : {type} to i64 // HERE" if use else "%r = arith.constant 0 : i64"}
          return %m, %r : {type}, i64
        }}
    """
    assert message in project.refusal(source, output="lib.o")

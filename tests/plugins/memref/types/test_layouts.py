import random
from pathlib import Path

import numpy as np
import pytest

TILES = "affine_map<(i, j) -> (i floordiv 4, j floordiv 4, i mod 4, j mod 4)>"


def test_layouts_keep_every_element_in_its_logical_place(project):
    project.gpubuild("test", Path(__file__).with_name("layouts.mlir"), "--target=sm_80")


def random_layout(rng):
    """A shape, the results of a map, and the buffer that holds 1, 2, 3... laid out by them."""
    shape = [rng.randint(1, 6) for _ in range(rng.randint(1, 3))]
    axes = []  # each result, its values and its extent
    for dim, at in enumerate(np.indices(shape)):
        pad, tile = rng.choice([0, 0, 2]), rng.choice([0, 0, 2, 4])
        moved = f"(d{dim} + {pad})"
        if tile:
            tiles = (at + pad) // tile
            axes.append((f"{moved} floordiv {tile}", tiles, tiles.max() + 1))
            axes.append((f"{moved} mod {tile}", (at + pad) % tile, tile))
        else:
            axes.append((moved, at + pad, shape[dim] + pad))
    rng.shuffle(axes)
    results, places, extents = zip(*axes, strict=True)
    buffer = np.zeros(extents, int)
    buffer[places] = np.arange(1, np.prod(shape) + 1).reshape(shape)
    return shape, ", ".join(results), buffer.ravel()


def test_elements_lie_where_their_map_puts_them(project):
    rng, top, body, expected = random.Random(1), "", "", []
    for n in range(12):
        shape, results, buffer = random_layout(rng)
        dims = ", ".join(f"d{dim}" for dim in range(len(shape)))
        plain = f"memref<{'x'.join(map(str, shape))}xi32>"
        laid = f"memref<{'?x' * len(shape)}i32, affine_map<({dims}) -> ({results})>>"
        flat, vector = f"memref<{buffer.size}xi32>", f"vector<{buffer.size}xi32>"
        values = np.arange(1, np.prod(shape) + 1).reshape(shape).tolist()
        sizes = [f"%n{dim}" for dim in range(len(shape))]
        top += f"""
            memref.global "private" constant @g{n} : {plain} = dense<{values}>
            func.func @f{n}({", ".join(f"{size}: index" for size in sizes)}) {{
              %c0 = arith.constant 0 : index
              %zero = arith.constant 0 : i32
              %g = memref.get_global @g{n} : {plain}
              %m = memref.alloc({", ".join(sizes)}) : {laid}
              %flat = memref.reinterpret_cast %m to offset: [0], sizes: [{buffer.size}],
                  strides: [1] : {laid} to {flat}
              gpu.memset %flat, %zero : {flat}, i32
              memref.copy %g, %m : {plain} to {laid}
              %v = vector.load %flat[%c0] : {flat}, {vector}
              vector.print %v : {vector}
              return
            }}"""
        given = ", ".join(f"%c{size}" for size in shape)
        body += f"func.call @f{n}({given}) : ({', '.join(['index'] * len(shape))}) -> ()\n"
        expected.append(f"( {', '.join(map(str, buffer))} )")
    constants = "".join(f"%c{size} = arith.constant {size} : index\n" for size in range(1, 7))
    done = project.run(f"{top} func.func @main() {{ {constants} {body} return }}")
    assert done.stdout.splitlines() == expected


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

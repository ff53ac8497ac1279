"""Each access runs twice: with the last index that is valid, and with the next."""

import re

import pytest

from support.projects import Project

ROW, GRID = "memref<?xi32>", "memref<2x8xi32>"
ACCESSES = {
    "load": (7, f"%x = memref.load %row[%i] : {ROW}"),
    "inner_axis": (7, f"%x = memref.load %grid[%c0, %i] : {GRID}"),
    "negative": (7, f"%j = arith.subi %c7, %i : index %x = memref.load %row[%j] : {ROW}"),
    "store": (7, f"memref.store %one, %row[%i] : {ROW}"),
    "atomic": (7, f"%x = memref.atomic_rmw addi %one, %row[%i] : (i32, {ROW}) -> i32"),
    "affine": (3, f"%x = affine.load %row[symbol(%i) * 2] : {ROW}"),
    "vector": (4, f"%v = vector.load %row[%i] : {ROW}, vector<4xi32>"),
    "promised": (
        4,
        f"%v = vector.transfer_read %row[%i], %one {{in_bounds = [true]}} : {ROW}, vector<4xi32>",
    ),
    "clipped": (1, f"%v = vector.transfer_read %grid[%i, %c7], %one : {GRID}, vector<4xi32>"),
    "masked": (
        5,
        f"vector.maskedstore %row[%i], %mask, %lanes : {ROW}, vector<4xi1>, vector<4xi32>",
    ),
    "gather": (
        3,
        f"%v = vector.gather %row[%i][%lanes], %mask, %lanes "
        f": {ROW}, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>",
    ),
    "compress": (
        6,
        f"vector.compressstore %row[%i], %mask, %lanes : {ROW}, vector<4xi1>, vector<4xi32>",
    ),
    "subview": (
        5,
        f"%s = memref.subview %row[%i] [2] [2] : {ROW} to memref<2xi32, strided<[2], offset: ?>> "
        "%x = memref.load %s[%c0] : memref<2xi32, strided<[2], offset: ?>>",
    ),
    "linalg": (
        3,
        f"%n = arith.addi %i, %c1 : index %a = memref.subview %row[0] [%n] [1] : {ROW} to "
        "memref<?xi32, strided<[1]>> "
        "linalg.generic {indexing_maps = [affine_map<(k) -> (k * 2)>, affine_map<(k) -> (k)>], "
        f'iterator_types = ["reduction"]}} ins(%row : {ROW}) '
        "outs(%a : memref<?xi32, strided<[1]>>) { ^bb0(%p: i32, %q: i32): linalg.yield %p : i32 }",
    ),
    "helper": (7, f"func.call @helper(%row, %i) : ({ROW}, index) -> ()"),
}
HELPER = f"""func.func private @helper(%row: {ROW}, %i: index) {{ %c = arith.constant 0 : i32 \
memref.store %c, %row[%i] : {ROW} return }}
"""


def function(name, access, in_kernel):
    use = "vector.store %v, %row[%c0] : memref<?xi32>, vector<4xi32>" if "%v =" in access else ""
    use = f"memref.store %x, %row[%c0] : {ROW}" if "%x =" in access else use
    body = f"{access} {use}"
    if in_kernel:
        body = f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %c7, %gy = %c1, %gz = %c1)
            threads(%tx, %ty, %tz) in (%sx = %c7, %sy = %c1, %sz = %c1) {{
          %c5 = arith.constant 5 : index
          %block = arith.cmpi eq, %bx, %c1 : index
          %thread = arith.cmpi eq, %tx, %c5 : index
          %chosen = arith.andi %block, %thread : i1
          scf.if %chosen {{
            {body} // {name}
          }}
          gpu.terminator
        }}"""
    return f"""
        func.func @{name}(%row: {ROW}, %grid: {GRID}, %i: index) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c7 = arith.constant 7 : index
          %one = arith.constant 1 : i32
          %mask = arith.constant dense<[true, false, true, false]> : vector<4xi1>
          %lanes = arith.constant dense<[0, 100, 4, 100]> : vector<4xi32>
          {body} {"" if in_kernel else f"// {name}"}
          return
        }}"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bounds"))
    cases = {f"{side}_{name}": case for name, case in ACCESSES.items() for side in ("gpu", "host")}
    source = HELPER + "".join(function(n, c[1], n.startswith("gpu")) for n, c in cases.items())
    project.compile(source, "--profile=debug", "--header=lib.h", output="liblib.so")
    calls = "".join(
        f'printf("{name} %d ", lib_{name}(&row, &grid, {last}));'
        f'printf("%d ", lib_{name}(&row, &grid, {last + 1})); puts(lib_rt_error());'
        for name, (last, _) in cases.items()
    )
    project.write(
        "main.c",
        f"""
        #include <stdio.h>
        #include "lib.h"
        int main(void) {{
          static int32_t a[8], b[16];
          lib_memref_1d_i32 row = {{a, {{8}}, {{1}}}};
          lib_memref_2d_i32 grid = {{b, {{2, 8}}, {{8, 1}}}};
          {calls}
        }}
        """,
    )
    project.call("cc", "main.c", "liblib.so", f"-Wl,-rpath,{project.root}", "-o", "program")
    output = project.execute().stdout
    printed = re.findall(r"^(\w+) (\d) (\d) (.*(?:\nmain.*)*)", output, re.MULTILINE)
    lines = {line.rpartition("// ")[2]: n for n, line in enumerate(source.splitlines(), 1)}
    return {name: (*rest, 1 if "helper" in name else lines[name]) for name, *rest in printed}


@pytest.mark.parametrize("side", ["gpu", "host"])
@pytest.mark.parametrize("access", ACCESSES)
def test_the_debug_profile_stops_the_first_index_that_is_out_of_bounds(outcomes, side, access):
    valid, invalid, message, line = outcomes[f"{side}_{access}"]
    assert (valid, invalid) == ("0", "4"), message
    assert f"main.mlir:{line}:" in message
    assert "out of bounds" in message
    if side == "gpu":
        assert re.search(r"block\W+1, ?0, ?0\W+thread\W+5, ?0, ?0", message)

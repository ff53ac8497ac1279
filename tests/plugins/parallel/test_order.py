"""Where iterations or ops meet in memory, the result is that of running them in order."""

import sys

import pytest

from gpubuild.testing import Project
from support import snippets

M, G = "memref<8xi32>", "memref<2x4xi32>"
ANY, ROWS = "memref<?x?xi32, strided<[?, ?]>>", "memref<2xi32>"
ALL, ROW = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (i)>"
RAMP = f"""%m = memref.alloc() : {M}
  %ramp = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8]> : vector<8xi32>
  vector.store %ramp, %m[%c0] : {M}, vector<8xi32>
  %g = memref.expand_shape %m [[0, 1]] output_shape [2, 4] : {M} into {G}
  %sums = memref.alloc() : {ROWS}
  linalg.fill ins(%k0 : i32) outs(%sums : {ROWS})
"""
SHIFTED = [1] * 8
FUNCTIONS = f"""
memref.global @totals : {ROWS} = dense<0>
func.func private @total(%i: index) -> i32 attributes {{no_inline}} {{
  %t = memref.get_global @totals : {ROWS}
  %x = memref.load %t[%i] : {ROWS}
  return %x : i32
}}
func.func @count(%v: {ANY}) {{
  %one = arith.constant 1 : i32
  linalg.map outs(%v : {ANY}) (%x: i32) {{
    %y = arith.addi %x, %one : i32
    linalg.yield %y : i32
  }}
  return
}}
func.func @sum_through(%g: {G}, %sums: {ROWS}, %same: {ROWS}) {{
  {{SUM}}
  return
}}
"""


def row_sums(output, so_far):
    return f"""linalg.generic {{indexing_maps = [{ALL}, {ROW}],
        iterator_types = ["parallel", "reduction"]}} ins(%g : {G}) outs({output} : {ROWS}) {{
      ^bb0(%x: i32, %unused: i32):
        %i = linalg.index 0 : index
        %so_far = {so_far}
        %sum = arith.addi %so_far, %x : i32
        linalg.yield %sum : i32
      }}"""


def rows(before, after):
    """A sum of each row, and then a use of it along the row, which share a kernel."""
    return f"""{RAMP} %y = memref.alloc() : {G}
      {before}
      linalg.reduce {{arith.addi}} ins(%g : {G}) outs(%sums : {ROWS}) dimensions = [1]
      linalg.generic {{indexing_maps = [{ALL}, {ROW}, {ALL}],
          iterator_types = ["parallel", "parallel"]}} ins(%g, %sums : {G}, {ROWS}) outs(%y : {G}) {{
      ^bb0(%x: i32, %sum: i32, %unused: i32):
        %rest = arith.subi %sum, %x : i32
        linalg.yield %rest : i32
      }}
      %first = memref.load %y[%c0, %c0] : {G}
      vector.print %first : i32
      {after}
      SHOW %again : {ROWS}"""


def shifted_copy(type, sizes, strides):
    """The first six elements go to the places 0, 2, 4 and 3, 5, 7."""
    return f"""{RAMP} %two = call @late(%c2) : (index) -> index
      %three = call @late(%c3) : (index) -> index
      %to = memref.reinterpret_cast %m to offset: [0], sizes: [{sizes}], strides: [{strides}]
          : {M} to {type}
      %from = memref.reinterpret_cast %m to offset: [0], sizes: [2, 3], strides: [3, 1]
          : {M} to memref<2x3xi32>
      linalg.copy ins(%from : memref<2x3xi32>) outs(%to : {type})
      SHOW %m : {M}"""


FUNCTIONS = FUNCTIONS.replace("{SUM}", row_sums("%sums", f"memref.load %same[%i] : {ROWS}"))
CASES = {
    "linalg_op_that_stays_on_the_host_in_an_affine_loop": (
        """%size = arith.addi %late, %c3 : index
        affine.for %i = 0 to 2 {
          %m = memref.alloc(%size) : memref<?xi32>
          linalg.fill ins(%k1 : i32) outs(%m : memref<?xi32>)
          linalg.generic {indexing_maps = [affine_map<(j) -> (j)>], iterator_types = ["reduction"]}
              outs(%m : memref<?xi32>) {
          ^bb0(%old: i32):
            %at = affine.apply affine_map<(i) -> (i + 1)>(%i)
            %x = memref.load %m[%at] : memref<?xi32>
            %sum = arith.addi %old, %x : i32
            linalg.yield %sum : i32
          }
          %all = memref.cast %m : memref<?xi32> to memref<4xi32>
          SHOW %all : memref<4xi32>
          memref.dealloc %m : memref<?xi32>
        }""",
        [2, 2, 3, 3, 2, 2, 2, 3],
    ),
    "else_branch": (
        f"""{RAMP} affine.for %i = 0 to 8 {{
          affine.if affine_set<(i) : (i == 0)>(%i) {{
          }} else {{
            %x = affine.load %m[%i - 1] : {M}
            affine.store %x, %m[%i] : {M}
          }}
        }}
        SHOW %m : {M}""",
        SHIFTED,
    ),
    "subscript_from_a_conditional": (
        f"""{RAMP} affine.for %i = 1 to 8 {{
          %j = scf.if %yes -> index {{
            %k = arith.subi %i, %c1 : index
            %unused = func.call @late(%k) : (index) -> index
            scf.yield %unused : index
          }} else {{
            scf.yield %i : index
          }}
          %x = memref.load %m[%j] : {M}
          affine.store %x, %m[%i] : {M}
        }}
        SHOW %m : {M}""",
        SHIFTED,
    ),
    "subscript_from_a_linalg_index": (
        f"""{RAMP} affine.for %i = 0 to 7 {{
          linalg.generic {{indexing_maps = [affine_map<(j) -> (j)>], iterator_types = ["parallel"]}}
              ins(%sums : {ROWS}) {{
          ^bb0(%unused: i32):
            %j = linalg.index 0 : index
            %at = arith.addi %i, %j : index
            %x = arith.index_cast %i : index to i32
            memref.store %x, %m[%at] : {M}
            linalg.yield
          }}
        }}
        SHOW %m : {M}""",
        [0, 1, 2, 3, 4, 5, 6, 6],
    ),
    "vector_longer_than_a_row": (
        f"""{RAMP} %pairs = memref.expand_shape %m [[0, 1]] output_shape [4, 2]
            : {M} into memref<4x2xi32>
        affine.for %i = 0 to 3 {{
          %x = arith.index_cast %i : index to i32
          %v = vector.broadcast %x : i32 to vector<4xi32>
          vector.store %v, %pairs[%i, %c0] : memref<4x2xi32>, vector<4xi32>
        }}
        SHOW %m : {M}""",
        [0, 0, 1, 1, 2, 2, 2, 2],
    ),
    "two_views_of_one_buffer": (
        f"""{RAMP} affine.for %i = 0 to 7 {{
          %p, %q = affine.delinearize_index %i into (2, 4) : index, index
          %x = memref.load %g[%p, %q] : {G}
          affine.store %x, %m[%i + 1] : {M}
        }}
        SHOW %m : {M}""",
        SHIFTED,
    ),
    "chosen_in_the_loop": (
        f"""{RAMP} %other = memref.alloca() : {M}
        affine.for %i = 1 to 8 {{
          %early = arith.cmpi ult, %i, %c9 : index
          %both = arith.andi %early, %yes : i1
          %from = arith.select %both, %m, %other : {M}
          %j = arith.subi %i, %c1 : index
          %x = memref.load %from[%j] : {M}
          affine.store %x, %m[%i] : {M}
        }}
        SHOW %m : {M}""",
        SHIFTED,
    ),
    "rows_that_overlap": (
        f"""{RAMP} %n = call @late(%c3) : (index) -> index
        %w = call @late(%c4) : (index) -> index
        %v = memref.reinterpret_cast %m to offset: [0], sizes: [%n, %w], strides: [2, 1]
            : {M} to memref<?x?xi32, strided<[2, 1]>>
        affine.for %j = 0 to %w {{
          affine.for %i = 0 to %n {{
            %x = affine.load %v[%i, %j] : memref<?x?xi32, strided<[2, 1]>>
            %digit = arith.index_cast %j : index to i32
            %y = arith.muli %x, %k2 : i32
            %z = arith.addi %y, %digit : i32
            affine.store %z, %v[%i, %j] : memref<?x?xi32, strided<[2, 1]>>
          }}
        }}
        SHOW %m : {M}""",
        [2, 5, 14, 21, 22, 29, 16, 19],
    ),
    "output_that_overlaps_itself": (
        f"""{RAMP} %v = memref.reinterpret_cast %m to offset: [0], sizes: [%c3, %c4],
            strides: [%late, %late] : {M} to {ANY}
        call @count(%v) : ({ANY}) -> ()
        SHOW %m : {M}""",
        [2, 4, 6, 7, 7, 7, 7, 8],
    ),
    "output_that_interleaves_reads_a_copy": (
        shifted_copy("memref<2x3xi32, strided<[3, 2]>>", "2, 3", "3, 2"),
        [1, 2, 2, 4, 3, 5, 7, 6],
    ),
    "output_that_interleaves_at_run_time_reads_a_copy": (
        shifted_copy(ANY, "%c2, %c3", "%three, %two"),
        [1, 2, 2, 4, 3, 5, 7, 6],
    ),
    "load_of_own_output": (
        f"{RAMP} {row_sums('%sums', f'memref.load %sums[%i] : {ROWS}')}\n SHOW %sums : {ROWS}",
        [10, 26],
    ),
    "load_of_own_output_by_another_name": (
        f"""{RAMP} call @sum_through(%g, %sums, %sums) : ({G}, {ROWS}, {ROWS}) -> ()
        SHOW %sums : {ROWS}""",
        [10, 26],
    ),
    "load_of_own_output_in_a_callee": (
        f"""{RAMP} %t = memref.get_global @totals : {ROWS}
        {row_sums("%t", "func.call @total(%i) : (index) -> i32")}
        SHOW %t : {ROWS}""",
        [10, 26],
    ),
    "sums_kept_in_memory": (
        rows(
            f"""%box = memref.alloca() : memref<{ROWS}>
            memref.store %sums, %box[] : memref<{ROWS}>""",
            f"%again = memref.load %box[] : memref<{ROWS}>",
        ),
        [9, 10, 26],
    ),
    "sums_chosen_earlier": (
        rows(
            f"%no = memref.alloca() : {ROWS}\n %again = arith.select %yes, %sums, %no : {ROWS}", ""
        ),
        [9, 10, 26],
    ),
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("order"))
    project.compile(snippets.program(CASES, FUNCTIONS), "--set=stage.outline.host-work=allow")
    return snippets.numbers(CASES, project.execute(env={"GPUBUILD_CPU_CHECKS": "races"}).stdout)


@pytest.mark.parametrize("name", CASES)
def test_the_order_of_the_source_holds(printed, name):
    assert printed[name] == CASES[name][1]


STRIDED = """!any = memref<?x?x?xi32, strided<[?, ?, ?]>>
func.func @spread(%m: memref<?xi32>, %a: index, %b: index, %c: index,
                  %x: index, %y: index, %z: index) {
  %one = arith.constant 1 : index
  %row = arith.muli %b, %c : index
  %from = memref.reinterpret_cast %m to offset: [0], sizes: [%a, %b, %c], strides: [%row, %c, %one]
      : memref<?xi32> to !any
  %to = memref.reinterpret_cast %m to offset: [0], sizes: [%a, %b, %c], strides: [%x, %y, %z]
      : memref<?xi32> to !any
  linalg.copy ins(%from : !any) outs(%to : !any)
  return
}
"""
SPREAD = """
import k, numpy as np
random, interleaved = np.random.default_rng(0), 0
for _ in range(300):
    sizes, strides = random.integers(1, 4, 3), random.integers(0, 9, 3)
    places = [int(strides @ at) for at in np.ndindex(*sizes)]
    got, right = (np.arange(64, dtype=np.int32) for _ in range(2))
    is_apart = len(set(places)) == len(places)
    read = right.copy() if is_apart else right
    for number, place in enumerate(places):
        right[place] = read[number]
    k.spread(got, *sizes.tolist(), *strides.tolist())
    assert (got == right).all(), (sizes, strides)
    interleaved += is_apart and strides.min() > 1
assert interleaved > 20
"""


def test_only_an_output_that_really_overlaps_itself_runs_in_order(project):
    project.write("gpubuild.toml", 'project.targets = ["cpu"]\nlibrary.k.sources = ["k.mlir"]')
    project.write("k.mlir", STRIDED)
    project.gpubuild("build")
    project.call(sys.executable, "-c", SPREAD, env={"PYTHONPATH": "build/release"})

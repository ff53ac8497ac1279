"""Small parallel work in a sequential nest does not cost a launch for each iteration."""

import re

import numpy as np
import pytest

from support.arrays import Array, Case, Results, program
from support.projects import Project

ROW = "memref<?xi32, strided<[1], offset: ?>>"
CELL = "memref<i32, strided<[], offset: ?>>"
SIZES = """%n = memref.dim %b, %c0 : !b
  %m = memref.dim %a, %c0 : !a
  %zero = arith.constant 0 : i32
"""
TERM = """%w = memref.load %a[%k] : !a
  %at = affine.apply affine_map<(i, k) -> ((i + k) floordiv 2)>(%i, %k)
  %x = memref.load %b[%at] : !b
  %term = arith.muli %w, %x : i32"""
FUNCTIONS = f"""
func.func private @unbounded(%n: index) -> index attributes {{no_inline}} {{
  return %n : index
}}
func.func private @dot(%x: {ROW}, %y: {ROW}, %s: {CELL}) {{
  linalg.dot ins(%x, %y : {ROW}, {ROW}) outs(%s : {CELL})
  return
}}"""
VIEWS = f"""%first = arith.subi %i, %m : index
  %x = memref.subview %b[%first] [%m] [1] : !b to {ROW}
  %s = memref.subview %b[%i] [1] [1] : !b to {CELL}"""
WEIGHTS = f"%y = memref.cast %a : !a to {ROW}\n"
CALL = f"func.call @dot(%x, %y, %s) : ({ROW}, {ROW}, {CELL}) -> ()"


def steps(body, first="%c0"):
    return f"scf.for %i = {first} to %n step %c1 {{\n{body}\n}}"


def reduction(length, more=""):
    return steps(
        f"""{more}
        %sum = scf.parallel (%k) = (%c0) to ({length}) step (%c1) init (%zero) -> i32 {{
          {TERM}
          scf.reduce(%term : i32) {{
          ^bb0(%p: i32, %q: i32):
            %r = arith.addi %p, %q : i32
            scf.reduce.return %r : i32
          }}
        }}
        memref.store %sum, %b[%i] : !b"""
    )


def affine(length):
    return f"""affine.for %i = 0 to %n {{
      %sum = affine.for %k = 0 to {length} iter_args(%p = %zero) -> i32 {{
        {TERM}
        %r = arith.addi %p, %term : i32
        affine.yield %r : i32
      }}
      affine.store %sum, %b[%i] : !b
    }}"""


def recurrence(length):
    def expect(a, b):
        for i in range(len(b)):
            k = np.arange(length(a, i))
            b[i] = (a[k] * b[(i + k) // 2]).sum(dtype=np.int32)

    return expect


def filtered(a, b):
    for i in range(len(a), len(b)):
        b[i] += a @ b[i - len(a) : i]


def shifted(a, b):
    for _ in b:
        b[1 : len(a) + 1] = b[: len(a)] + a


def case(body, expect, launches, terms=4, length=300, dynamic=False):
    arrays = [Array((size,), "i32", dynamic=dynamic) for size in (terms, length)]
    return Case(arrays, SIZES + body, expect, launches=launches, inputs=1)


WHOLE, TRIANGLE = recurrence(lambda a, i: len(a)), recurrence(lambda a, i: i)
DOT = f"linalg.dot ins(%x, %a : {ROW}, !a) outs(%s : {CELL})"
FROM_DATA = """%v = memref.load %a[%c1] : !a
  %u = arith.index_cast %v : i32 to index
  %bounded = arith.andi %u, %c3 : index
  %count = func.call @unbounded(%bounded) : (index) -> index"""
LOW_BITS = recurrence(lambda a, i: a[1] & 3)
SHIFT = f"""%x = memref.subview %b[%c0] [%m] [1] : !b to {ROW}
  %y = memref.subview %b[%c1] [%m] [1] : !b to {ROW}
  linalg.add ins(%x, %a : {ROW}, !a) outs(%y : {ROW})"""
TEMPORARY = f"""{VIEWS}
  %terms = memref.alloc(%m) : !a
  linalg.mul ins(%x, %a : {ROW}, !a) outs(%terms : !a)
  linalg.reduce {{arith.addi}} ins(%terms : !a) outs(%s : {CELL}) dimensions = [0]
  memref.dealloc %terms : !a"""
CASES = {
    "temporary": case(steps(TEMPORARY, "%m"), filtered, 1, dynamic=True),
    "overlapping": case(steps(SHIFT), shifted, 1, dynamic=True),
    "affine": case(affine("%m"), WHOLE, 1),
    "affine_dynamic": case(affine("%m"), WHOLE, 0, dynamic=True),
    "triangular": case(affine("affine_map<(i) -> (i)>(%i)"), TRIANGLE, 0, 300, dynamic=True),
    "parallel": case(reduction("%m"), WHOLE, 1),
    "lengths_from_data": case(reduction("%count", FROM_DATA), LOW_BITS, 0),
    "bounded_lengths_from_data": case(reduction("%bounded", FROM_DATA), LOW_BITS, 1),
    "linalg": case(steps(f"{VIEWS}\n{DOT}", "%m"), filtered, 1),
    "linalg_dynamic": case(steps(f"{VIEWS}\n{DOT}", "%m"), filtered, 1, dynamic=True),
    "call": case(WEIGHTS + steps(f"{VIEWS}\n{CALL}", "%m"), filtered, 1, dynamic=True),
    "few": case(reduction("%m"), WHOLE, 20, length=20, dynamic=True),
    "large": case(steps(f"{VIEWS}\n{DOT}", "%m"), filtered, None, 300, 430, dynamic=True),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("small"))
    stderr = project.compile(program(CASES, FUNCTIONS)).stderr
    return stderr, Results(CASES, project.execute())


@pytest.mark.parametrize("name", CASES)
def test_the_nest_has_the_right_values_and_few_launches(built, name):
    built[1].check(name)


def test_large_work_is_still_launched(built):
    assert len(built[1].launches("large")) >= 130


def test_each_nest_that_runs_in_order_is_told_of_when_it_is_built_or_run(built):
    told = re.findall(
        r"this loop runs (.*), because each of its many", built[0] + built[1].done.stderr
    )
    assert sorted(told) == ["in one thread"] * 8 + ["on the host"] * 3


def test_an_argument_on_the_device_is_not_given_to_the_host(project):
    body = SIZES + affine("%m")
    source = f"""func.func @f(%a: !a, %b: !b) {{
        %c0 = arith.constant 0 : index
        {body}
        return
      }}
      func.func @main() {{
        %c4 = arith.constant 4 : index
        %n = arith.constant 130 : index
        %one = arith.constant 1 : i32
        %a = gpu.alloc(%c4) : !a
        %b = memref.alloc(%n) : !b
        linalg.fill ins(%one : i32) outs(%a : !a)
        linalg.fill ins(%one : i32) outs(%b : !b)
        func.call @f(%a, %b) : (!a, !b) -> ()
        %c0 = arith.constant 0 : index
        %first = memref.load %b[%c0] : !b
        vector.print %first : i32
        return
      }}"""
    assert project.run(re.sub("![ab]", "memref<?xi32>", source)).stdout == "4\n"


@pytest.mark.parametrize("seen, total", [("%cell", 1401), ("%alias", 1401), ("%other", 4201)])
def test_a_body_that_loads_its_own_output_sees_each_update(project, seen, total):
    """Of three points, the first reads 5 and the others the 1 that it left; `%other` holds 7."""
    source = f"""func.func @f(%n: index, %x: memref<3xi32>, %cell: !c, %alias: !c, %other: !c,
                              %sum: !c) {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %one = arith.constant 1 : i32
        %five = arith.constant 5 : i32
        scf.for %i = %c0 to %n step %c1 {{
          linalg.fill ins(%five : i32) outs(%cell : !c)
          linalg.generic {{iterator_types = ["reduction"], indexing_maps = [
              affine_map<(k) -> (k)>, affine_map<(k) -> ()>, affine_map<(k) -> ()>]}}
              ins(%x : memref<3xi32>) outs(%cell, %sum : !c, !c) {{
          ^bb0(%factor: i32, %unused: i32, %old: i32):
            %seen = memref.load {seen}[] : !c
            %term = arith.muli %seen, %factor : i32
            %new = arith.addi %old, %term : i32
            linalg.yield %one, %new : i32, i32
          }}
        }}
        return
      }}
      func.func @main() {{
        %n = arith.constant 200 : index
        %one = arith.constant 1 : i32
        %seven = arith.constant 7 : i32
        %x = memref.alloc() : memref<3xi32>
        %cell = memref.alloc() : !c
        %other = memref.alloc() : !c
        %sum = memref.alloc() : !c
        linalg.fill ins(%one : i32) outs(%x : memref<3xi32>)
        memref.store %seven, %other[] : !c
        memref.store %one, %sum[] : !c
        func.call @f(%n, %x, %cell, %cell, %other, %sum)
            : (index, memref<3xi32>, !c, !c, !c, !c) -> ()
        %total = memref.load %sum[] : !c
        vector.print %total : i32
        return
      }}"""
    assert project.run(source.replace("!c", "memref<i32>")).stdout == f"{total}\n"

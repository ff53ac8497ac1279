"""A kernel that reaches past a view sees, and leaves, what the host would."""

import sys

import pytest

from gpubuild.testing import Project
from support import snippets

M, ROW = "memref<8xi32>", "memref<2xi32, strided<[1], offset: ?>>"
GLOBAL = f"memref.global @buffer : {M} = uninitialized\n"
FUNCTIONS = f"""
func.func @from_base(%first: {ROW}) {{
  %base, %offset, %size, %stride = memref.extract_strided_metadata %first
      : {ROW} -> memref<i32>, index, index, index
  scf.forall (%i, %j) in (3, 2) {{
    %at = affine.apply affine_map<(i)[offset] -> (offset + i * 2)>(%i)[%offset]
    %row = memref.reinterpret_cast %base to offset: [%at], sizes: [2], strides: [1]
        : memref<i32> to {ROW}
    %old = memref.load %row[%j] : {ROW}
    %new = arith.addi %old, %old : i32
    memref.store %new, %row[%j] : {ROW}
  }}
  return
}}
func.func @passes_on(%first: {ROW}) {{
  call @from_base(%first) : ({ROW}) -> ()
  return
}}
"""
ALLOCATIONS = {
    "heap": f"memref.alloc() : {M}",
    "stack": f"memref.alloca() : {M}",
    "global": f"memref.get_global @buffer : {M}",
}
ONE = "memref<1xi32, strided<[1], offset: ?>>"
USES = {
    "call": f"call @passes_on(%first) : ({ROW}) -> ()",
    "launch": f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
        threads(%tx, %ty, %tz) in (%sx = %c6, %sy = %c1, %sz = %c1) {{
      %at = arith.addi %tx, %c2 : index
      %own = memref.reinterpret_cast %first to offset: [%at], sizes: [1], strides: [1]
          : {ROW} to {ONE}
      %old = memref.load %own[%c0] : {ONE}
      %new = arith.addi %old, %old : i32
      memref.store %new, %own[%c0] : {ONE}
      gpu.terminator
    }}""",
}


def case(allocation, use):
    body = f"""%m = {allocation}
      %ramp = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>
      vector.store %ramp, %m[%c0] : {M}, vector<8xi32>
      %start = call @late(%c2) : (index) -> index
      %first = memref.subview %m[%start] [2] [1] : {M} to {ROW}
      {use}
      SHOW %m : {M}"""
    return body, [0, 1, 4, 6, 8, 10, 12, 14]


CASES = {
    f"{m}_by_{u}": case(allocation, use)
    for m, allocation in ALLOCATIONS.items()
    for u, use in USES.items()
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bases"))
    return snippets.numbers(CASES, project.run(snippets.program(CASES, GLOBAL + FUNCTIONS)).stdout)


@pytest.mark.parametrize("name", CASES)
def test_the_whole_buffer_travels(printed, name):
    assert printed[name] == CASES[name][1]


def test_it_does_for_a_function_of_another_source_too(project):
    cases = {name: CASES[f"{name}_by_call"] for name in ALLOCATIONS}
    project.write("other.mlir", FUNCTIONS)
    source = snippets.program(cases, f"{GLOBAL}func.func private @passes_on({ROW})\n")
    printed = snippets.numbers(cases, project.run(source, "other.mlir").stdout)
    assert printed == {name: expected for name, (_, expected) in cases.items()}


def test_it_does_for_a_view_of_the_callers_array(project):
    source = f"""{FUNCTIONS}
      func.func @double(%m: {M}) {{
        %part = memref.subview %m[2] [2] [1] : {M} to memref<2xi32, strided<[1], offset: 2>>
        %first = memref.cast %part : memref<2xi32, strided<[1], offset: 2>> to {ROW}
        call @passes_on(%first) : ({ROW}) -> ()
        return
      }}"""
    project.compile(source, "--python=bases.py", output="libbases.so")
    use = "import numpy, bases; a = numpy.arange(8, dtype='i4'); bases.double(a); print(*a)"
    done = project.call(sys.executable, "-c", use, env={"GPUBUILD_DEVICE": "cpu"})
    assert done.stdout == "0 1 4 6 8 10 12 14\n"

import re
from pathlib import Path

import pytest

from support.projects import Project

PROGRAM = Path(__file__).with_name("placement.mlir")
LIBRARY = """
    !any = memref<?xi32, strided<[?], offset: ?>>
    func.func @bump(%m: !any) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %n = memref.dim %m, %c0 : !any
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                 threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
        %x = memref.load %m[%tx] : !any
        %y = arith.addi %x, %one : i32
        memref.store %y, %m[%tx] : !any
        gpu.terminator
      }
      return
    }
    func.func @fresh(%n: index) -> memref<?xi32> {
      %c1 = arith.constant 1 : index
      %m = memref.alloc(%n) : memref<?xi32>
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
                 threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
        %x = arith.index_cast %bx : index to i32
        memref.store %x, %m[%bx] : memref<?xi32>
        gpu.terminator
      }
      return %m : memref<?xi32>
    }
    func.func @peek(%m: !any) -> i32 {
      %x = affine.load %m[0] : !any
      return %x : i32
    }
    func.func @clear(%m: !any, %which: index) {
      %zero = arith.constant dense<0> : vector<1xi32>
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      scf.for %i = %c0 to %c3 step %c1 {
        %is_chosen = arith.cmpi eq, %i, %which : index
        scf.if %is_chosen {
          %mask = vector.create_mask %which : vector<1xi1>
          vector.mask %mask { vector.transfer_write %zero, %m[%i] : vector<1xi32>, !any }
              : vector<1xi1>
        }
      }
      return
    }
"""
CALLER = r"""
    #include <stdio.h>
    #include "lib.h"
    int main(void) {
      static int32_t host[2000] = {1, 2, 3, 4, 5};
      int32_t first;
      void *device;
      lib_rt_allocate(12, &device);
      lib_rt_copy(device, host, 12);
      lib_memref_1d_i32 here = {host, {5}, {1}}, there = {device, {3}, {1}};
      if (lib_bump(&here) || lib_bump(&there) || lib_bump(&there)) return 1;
      lib_rt_copy(host + 5, device, 12);
      for (int i = 0; i < 8; i++) printf("%d ", host[i]);
      if (lib_peek(&there, &first)) printf("\n%s", lib_rt_error());
      here.sizes[0] = 2000;
      if (lib_bump(&here)) printf("\n%s", lib_rt_error());
      if (!lib_clear(&there, 7) && lib_clear(&there, 1)) printf("\n%s", lib_rt_error());
    }
"""


def copies(trace, size):
    """How many of this many bytes went to the device, and how many to the host."""
    ways = [
        event["direction"] for event in trace if event["op"] == "copy" and event["bytes"] == size
    ]
    return ways.count("to_device"), ways.count("to_host")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("placement"))
    project.write("lib.mlir", LIBRARY)
    project.write("main.mlir", PROGRAM.read_text())
    project.gpubuild("compile", "main.mlir", "lib.mlir", "-o", "program", "--target=cpu")
    return project.execute()


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("caller"))
    project.compile(LIBRARY, "--header=lib.h", output="liblib.so")
    project.write("main.c", CALLER)
    project.call("cc", "main.c", "liblib.so", f"-Wl,-rpath,{project.root}", "-o", "program")
    return project.execute()


def test_the_host_and_kernels_always_see_the_newest_data(program):
    expected = re.findall(r"// prints: (.*)", PROGRAM.read_text())
    printed = [" ".join(line.split()) for line in program.stdout.splitlines()]
    assert [line for line in printed if line and "Memref" not in line] == expected


@pytest.mark.parametrize(
    ("elements", "expected"),
    [(10, (1, 1)), (11, (2, 2)), (25, (1, 1)), (13, (0, 1)), (14, (2, 2)), (16, (1, 1))],
    ids=["heap", "stack", "global", "returned", "swapped", "tasks"],
)
def test_a_buffer_crosses_only_when_the_other_side_needs_it(program, elements, expected):
    assert copies(program.trace, 4 * elements) == expected


def test_a_library_takes_host_and_device_arrays_and_never_copies_the_latter(caller):
    assert caller.stdout.splitlines()[0].split() == list("23456345")
    assert copies(caller.trace, 20) == (1, 1)
    assert copies(caller.trace, 12) == (1, 1)  # the caller's own


def test_host_code_that_touches_device_memory_fails(caller):
    assert "the host cannot read device memory" in caller.stdout.splitlines()[1]


def test_an_access_under_a_condition_fails_only_if_it_happens(caller):
    assert "the host cannot write to device memory" in caller.stdout.splitlines()[3]


def test_a_limit_that_shows_at_run_time_names_the_kernel(caller):
    assert "kernel bump_kernel: its block size is" in caller.stdout.splitlines()[2]

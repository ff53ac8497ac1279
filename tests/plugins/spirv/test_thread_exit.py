"""Threads that fail an assertion ahead of barriers."""

import re

import pytest

from support.vulkan import launch, validate

BEFORE = """%c3 = arith.constant 3 : index
  %one = arith.constant 1 : i32
  %count = memref.alloc() : memref<index>
  memref.store %c3, %count[] : memref<index>"""
TILE = "workgroup(%tile : memref<64xi32, #gpu.address_space<workgroup>>)"
CHECK = """%first = arith.constant {first} : index
  %fine = arith.cmpi uge, {number}, %first : index
  cf.assert %fine, "too early" """
SHOW = """%c63 = arith.constant 63 : index
  %is_last = arith.cmpi eq, %tx, %c63 : index
  scf.if %is_last { gpu.printf "%d\\n", %sum : i32 }"""
SUM = "%sum = gpu.all_reduce add %one uniform {} : (i32) -> i32"


def failures(done):
    more = re.search(r"(\d+) more thread", done.stderr)
    return done.stderr.count("Assertion `too early` failed") + (int(more[1]) if more else 0)


def test_the_others_pass_their_barriers(vulkan, project):
    body = f"""{CHECK.format(first=32, number="%tx")}
      memref.store %one, %tile[%tx] : memref<64xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %c40 = arith.constant 40 : index
      %read = memref.load %tile[%c40] : memref<64xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %sum = gpu.subgroup_reduce add %read uniform : (i32) -> i32
      gpu.printf "%d\\n", %sum : i32"""
    done = vulkan.run(launch(body, threads=64, before=BEFORE, more=TILE), status=1)
    assert (done.stdout, failures(done)) == ("32\n" * 32, 32)
    validate(project)


@pytest.mark.parametrize(("first", "printed"), [(0, "64\n" * 3), (7, "")])
def test_a_block_leaves_a_loop_of_barriers_together(vulkan, project, first, printed):
    """The bound is loaded after the first assertion, so a thread that has ended lacks it."""
    body = f"""{CHECK.format(first=first, number="%tx")}
      %times = memref.load %count[] : memref<index>
      scf.for %i = %c0 to %times step %c1 {{
        scf.for %j = %c0 to %tx step %c1 {{
          %inside = arith.cmpi ult, %j, %sx : index
          cf.assert %inside, "past the block"
        }}
        {SUM}
        {SHOW}
      }}"""
    done = vulkan.run(launch(body, threads=64, before=BEFORE), status=int(first > 0))
    assert (done.stdout, failures(done)) == (printed, first)
    validate(project)


def test_a_thread_that_ends_in_a_loop_does_no_more(vulkan):
    body = f"""%times = memref.load %count[] : memref<index>
      scf.for %i = %c0 to %times step %c1 {{
        scf.for %j = %c0 to %times step %c1 {{
          %left = arith.subi %times, %j : index
          %later = arith.subi %times, %i : index
          %ahead = arith.muli %left, %later : index
          %number = arith.addi %tx, %ahead : index
          {CHECK.format(first=3, number="%number")}
        }}
        gpu.barrier
        %is_first = arith.cmpi ult, %tx, %c1 : index
        scf.if %is_first {{ gpu.printf "%lld\\n", %i : index }}
      }}"""
    done = vulkan.run(launch(body, threads=64, before=BEFORE), status=1)
    assert (done.stdout, failures(done)) == ("0\n", 1)

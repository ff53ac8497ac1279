import re

import pytest

ADDRESS = """
    %p{0} = memref.extract_aligned_pointer_as_index %{0} : memref<3xi8> -> index
    %r{0} = arith.remui %p{0}, %c512 : index
    vector.print %r{0} : index
"""


def test_alignment_is_an_option(project):
    done = project.run(
        f"""
        memref.global "private" @g : memref<3xi8> = dense<1>
        func.func @main() {{
          %c512 = arith.constant 512 : index
          %heap = memref.alloc() : memref<3xi8>
          %stack = memref.alloca() : memref<3xi8>
          %global = memref.get_global @g : memref<3xi8>
          {"".join(map(ADDRESS.format, ("heap", "stack", "global")))}
          memref.dealloc %heap : memref<3xi8>
          return
        }}
        """,
        "--set=stage.memref.alignment=512",
    )
    assert done.stdout.split() == ["0"] * 3


@pytest.mark.parametrize(("limit", "on_heap"), [(1024, [3, 300]), (8, [2, 3, 300, 4]), (0, None)])
def test_small_buffers_that_stay_in_their_function_move_to_the_stack(project, limit, on_heap):
    def buffer(size):
        return f"""
            %m{size} = memref.alloc() : memref<{size}xi64>
            memref.store %x, %m{size}[%i] : memref<{size}xi64>
            %x{size} = memref.load %m{size}[%i] : memref<{size}xi64>
            vector.print %x{size} : i64
        """

    source = f"""
        func.func @f(%x: i64, %i: index) -> memref<3xi64> {{
          {"".join(map(buffer, (1, 2, 3, 300, 4)))}
          memref.dealloc %m2 : memref<2xi64>
          return %m3 : memref<3xi64>
        }}
    """
    project.compile(
        source, f"--set=stage.outline.stack-limit={limit}", "--emit=outline", output="lib.o"
    )
    text = "".join(path.read_text() for path in project.root.rglob("*outline*.mlir"))
    found = re.findall(r"memref\.alloc\(\).* memref<(\d+)xi64>", text)
    assert list(map(int, found)) == (on_heap or [1, 2, 3, 300, 4])


@pytest.mark.parametrize("profile", ["release", "debug"])
def test_the_iterations_of_a_loop_do_not_use_up_the_stack(project, profile):
    project.compile(
        """
        func.func private @printMemrefI32(memref<*xi32>)
        func.func private @erase(%m: memref<?xi32>) -> memref<*xi32> {
          %u = memref.cast %m : memref<?xi32> to memref<*xi32>
          return %u : memref<*xi32>
        }
        func.func @main() {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c9 = arith.constant 9 : index
          %iterations = arith.constant 40000 : index
          %zero = arith.constant 0 : i32
          %count = memref.alloca() : memref<1xi32>
          memref.store %zero, %count[%c0] : memref<1xi32>
          scf.for %k = %c0 to %iterations step %c1 {
            %n = arith.minui %k, %c9 : index
            %fixed = memref.alloca() : memref<64xi32>
            %varying = memref.alloca(%n) : memref<?xi32>
            %x = arith.index_cast %k : index to i32
            memref.store %x, %fixed[%n] : memref<64xi32>
            %u = func.call @erase(%varying) : (memref<?xi32>) -> memref<*xi32>
            %rank = memref.rank %u : memref<*xi32>
            %blocks = arith.divui %c9, %iterations : index
            %is_early = arith.cmpi ult, %n, %c9 : index
            %grid = arith.select %is_early, %rank, %blocks : index
            gpu.launch blocks(%bx, %by, %bz) in (%gx = %grid, %gy = %c1, %gz = %c1)
                       threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
              %y = memref.load %fixed[%n] : memref<64xi32>
              %old = memref.atomic_rmw addi %y, %count[%c0] : (i32, memref<1xi32>) -> i32
              gpu.terminator
            }
          }
          cf.br ^again(%c0 : index)
        ^again(%k: index):
          %all = memref.cast %count : memref<1xi32> to memref<*xi32>
          func.call @printMemrefI32(%all) : (memref<*xi32>) -> ()
          %next = arith.addi %k, %c1 : index
          %more = arith.cmpi ult, %next, %iterations : index
          cf.cond_br %more, ^again(%next : index), ^done
        ^done:
          return
        }
        """,
        f"--profile={profile}",
    )
    done = project.call("sh", "-c", "ulimit -s 256; ./program", env={"GPUBUILD_DEVICE": "cpu"})
    assert done.stdout.count(f"[{sum(range(9))}]") == 40_000

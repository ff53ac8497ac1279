"""A launch is judged as it was written, even if nothing reads its results."""

UNREAD = """func.func @main() {
  %c1 = arith.constant 1 : index
  %n = arith.constant THREADS : index
  %m = memref.alloc() : memref<4xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
    memref.store %tx, %m[%tx] : memref<4xindex>
    gpu.terminator
  }
  return
}
"""


def test_an_unread_launch_is_held_to_the_limits(project):
    done = project.compile(UNREAD.replace("THREADS", "2048"), output="main.o", status=1)
    assert "main.mlir:5:3: error" in done.stderr


def test_an_unread_store_is_held_to_its_bounds(project):
    done = project.run(UNREAD.replace("THREADS", "5"), "--profile=debug", status=1)
    assert "main.mlir:7" in done.stderr

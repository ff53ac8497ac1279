SOURCE = """
func.func @large() {
  %one = arith.constant 1 : index
  %bytes = arith.constant 140000 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one)
             dynamic_shared_memory_size %bytes {
    gpu.printf "here"
    gpu.terminator
  }
  return
}
"""


def test_a_newer_chip_with_too_little_shared_memory_is_still_checked(project):
    project.compile(SOURCE, output="k.fatbin", targets=["sm_80", "sm_90"])
    refused = project.compile(SOURCE, output="k.fatbin", targets=["sm_80", "sm_120"], status=1)
    assert "main.mlir:4:" in refused.stderr and "sm_120 allows 101,376" in refused.stderr

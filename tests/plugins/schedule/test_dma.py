SOURCE = """
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  %values = arith.constant dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]> : vector<3x4xi32>
  %from = memref.alloca() : memref<3x4xi32>
  vector.store %values, %from[%c0, %c0] : memref<3x4xi32>, vector<3x4xi32>
  %to = memref.alloca() : memref<6xi32>
  %tag = memref.alloc() : memref<1xi32>

  affine.dma_start %from[0, 3], %to[0], %tag[0], %c6 : memref<3x4xi32>, memref<6xi32>, memref<1xi32>
  affine.dma_wait %tag[0], %c6 : memref<1xi32>
  %run = vector.load %to[%c0] : memref<6xi32>, vector<6xi32>
  vector.print %run : vector<6xi32>

  memref.dma_start %from[%c0, %c1], %to[%c0], %c6, %tag[%c0], %c4, %c2
      : memref<3x4xi32>, memref<6xi32>, memref<1xi32>
  memref.dma_wait %tag[%c0], %c6 : memref<1xi32>
  %block = vector.load %to[%c0] : memref<6xi32>, vector<6xi32>
  vector.print %block : vector<6xi32>
  memref.dealloc %tag : memref<1xi32>
  return
}
"""


def test_a_transfer_on_the_host_crosses_rows_and_leaves_gaps(project):
    lines = project.run(SOURCE).stdout.splitlines()
    assert lines == ["( 3, 4, 5, 6, 7, 8 )", "( 1, 2, 5, 6, 9, 10 )"]

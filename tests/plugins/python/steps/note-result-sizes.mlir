// STEP: memref:note-result-sizes
// The first size follows from the arguments, and the second from the data.
func.func @f(%x: memref<?xindex>, %more: index) -> memref<?x?x4xf32> {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xindex>
  %rows = affine.apply affine_map<()[n, m] -> (n floordiv 2 + m)>()[%n, %more]
  %columns = memref.load %x[%c0] : memref<?xindex>
  %y = memref.alloc(%rows, %columns) : memref<?x?x4xf32>
  return %y : memref<?x?x4xf32>
}

// CHECK: result_sizes=(('(a[1] + (a[0].shape[0] // 2))', None, '4'),)

// STEP: transform:drop-unreachable
// Once the size is folded, the cast's check is known to fail.
func.func @f(%out: memref<4xf32>, %value: f32) {
  %c3 = arith.constant 3 : index
  %size = arith.addi %c3, %c3 : index
  %buffer = memref.alloc(%size) : memref<?xf32>
  %four = memref.cast %buffer : memref<?xf32> to memref<4xf32>
  memref.store %value, %out[%c3] : memref<4xf32>
  return
}

// CHECK: cf.assert %false, "memref.cast to memref<4xf32> is of a value with other sizes"
// CHECK-NEXT: return

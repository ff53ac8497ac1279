// STEP: lower:expand-copies
func.func @f(%from: memref<8xf32>, %to: memref<8xf32>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    memref.copy %from, %to : memref<8xf32> to memref<8xf32>
    gpu.terminator
  }
  return
}

// CHECK: scf.parallel (%[[I:.*]]) = (%c0{{.*}}) to (%c8)
// CHECK:   %[[VALUE:.*]] = memref.load %{{.*}}[%[[I]]]
// CHECK:   memref.store %[[VALUE]], %{{.*}}[%[[I]]]
// CHECK-NOT: memref.copy

// STEP: lower:widen-buffers
func.func @f(%out: memref<4xi4>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %old = affine.load %out[0] : memref<4xi4>
    %new = arith.addi %old, %old : i4
    affine.store %new, %out[1] : memref<4xi4>
    gpu.terminator
  }
  return
}

// CHECK: %[[BYTE:.*]] = memref.load {{.*}} : memref<4xi8>
// CHECK: arith.trunci %[[BYTE]] : i8 to i4
// CHECK: %[[WIDE:.*]] = arith.extsi %{{.*}} : i4 to i8
// CHECK: memref.store %[[WIDE]], {{.*}} : memref<4xi8>

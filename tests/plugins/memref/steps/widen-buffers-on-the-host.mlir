// STEP: runtime-calls:widen-buffers
func.func @f(%out: memref<4xi4>) {
  %old = affine.load %out[0] : memref<4xi4>
  %new = arith.addi %old, %old : i4
  affine.store %new, %out[1] : memref<4xi4>
  return
}

// CHECK: %[[BYTE:.*]] = memref.load {{.*}} : memref<4xi8>
// CHECK: arith.trunci %[[BYTE]] : i8 to i4
// CHECK: %[[WIDE:.*]] = arith.extsi %{{.*}} : i4 to i8
// CHECK: memref.store %[[WIDE]], {{.*}} : memref<4xi8>

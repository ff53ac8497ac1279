// STEP: outline:extract
func.func @fill(%out: memref<4xf32>, %value: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    memref.store %value, %out[%x] : memref<4xf32>
    gpu.terminator
  }
  return
}

// CHECK: func.func @fill
// CHECK:   gpu.launch_func @fill_kernel::@fill_kernel {{.*}} args(%arg1 : f32, %arg0 : memref<4xf32>)
// CHECK: gpu.module @fill_kernel
// CHECK:   gpu.func @fill_kernel(%[[VALUE:.*]]: f32, %[[OUT:.*]]: memref<4xf32>) kernel
// CHECK:     memref.store %[[VALUE]], %[[OUT]]

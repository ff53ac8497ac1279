// STEP: link:tables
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

// An object file that names the kernel, and the driver of each target.
// CHECK:      objects[tables] = 7f454c46
// CHECK-SAME: fill_kernel
// CHECK-SAME: gb_driver_cpu

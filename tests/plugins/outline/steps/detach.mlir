// STEP: outline:detach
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

// CHECK: gpu.launch_func @gpubuild.kernels::@fill_kernel
// CHECK: gpu.module @gpubuild.kernels
// CHECK:   func.func private @fill_kernel() attributes {gpu.kernel}
// CHECK: device_modules[0] =
// CHECK:   gpu.func @fill_kernel
// CHECK: kernels[0] = Kernel(name='fill_kernel'
// CHECK-SAME: reads=False, writes=True
// CHECK-SAME: Launch(grid=(1, 1, 1), block=(4, 1, 1)

// STEP: outline:pass-whole-buffers
// The runtime could not tell how much memory lies behind a base of rank 0.
func.func @f(%matrix: memref<4x4xf32>, %value: f32) {
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %matrix
      : memref<4x4xf32> -> memref<f32>, index, index, index, index, index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    func.call @store(%base, %x, %value) : (memref<f32>, index, f32) -> ()
    gpu.terminator
  }
  return
}

func.func private @store(%base: memref<f32>, %at: index, %value: f32) attributes {no_inline} {
  %flat = memref.reinterpret_cast %base to offset: [0], sizes: [16], strides: [1]
      : memref<f32> to memref<16xf32>
  memref.store %value, %flat[%at] : memref<16xf32>
  return
}

// CHECK: gpu.launch_func {{.*}} args(%arg0 : memref<4x4xf32>
// CHECK: gpu.func @f_kernel(%[[WHOLE:.*]]: memref<4x4xf32>
// CHECK:   %[[BASE:[a-z_]+]], {{.*}} = memref.extract_strided_metadata %[[WHOLE]]
// CHECK:   call @store{{.*}}(%[[BASE]]

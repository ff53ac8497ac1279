// STEP: serialize:translate
gpu.module @kernels {
  gpu.func @fill(%out: memref<4x?xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    %row = arith.constant 3 : index
    memref.store %x, %out[%row, %i] : memref<4x?xf32>
    gpu.return
  }
}

// The blob names the operations that it needs, and the device looks each up as it loads it.
// CHECK: data = {{.*}}store

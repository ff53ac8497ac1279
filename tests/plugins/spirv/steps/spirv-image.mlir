// STEP: serialize:spirv-image
// FLAGS: --target=vulkan
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// CHECK: code = [[MODULE:03022307.*]]
// CHECK: data = [[MODULE]]

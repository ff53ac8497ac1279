// STEP: lower:emit-spirv
// FLAGS: --target=vulkan
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// The magic number, version 1.5, and the entry point's name.
// CHECK: code = 0302230700050100 {{.*}}GLSL.std.450 {{.*}}fill
// CHECK: suffix = .spv

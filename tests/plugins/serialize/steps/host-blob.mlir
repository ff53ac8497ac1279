// STEP: packing:host-blob
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// The blob is the image itself.
// CHECK: {{^}}data = {{.*}}fill

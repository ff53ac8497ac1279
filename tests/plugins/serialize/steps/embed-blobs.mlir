// STEP: link:embed-blobs
// FLAGS: --target=sm_80
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// The linker gets a pool of zeros for the fatbins, and a table of where each will lie.
// CHECK: .section .nv_fatbin
// CHECK: gb_pool_0:
// CHECK: .zero
// CHECK: gb_blobs:
// CHECK: .quad gb_pool_0

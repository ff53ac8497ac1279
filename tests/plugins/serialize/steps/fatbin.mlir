// STEP: packing:fatbin
// FLAGS: --target=sm_80 --target=compute_90
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// After the fatbin's magic number come the cubin and the PTX.
// CHECK: data = 50ed55ba{{.*}} ELF{{.*}} .text.fill {{.*}} .target sm_90

// STEP: packing:offload-bundle
// FLAGS: --target=gfx90a --target=gfx1100
// REQUIRES: ld.lld
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// CHECK:      data = {{.*}}__CLANG_OFFLOAD_BUNDLE__
// CHECK-SAME: host-x86_64-unknown-linux-gnu-
// CHECK-SAME: hipv4-amdgcn-amd-amdhsa--gfx90a
// CHECK-SAME: hipv4-amdgcn-amd-amdhsa--gfx1100

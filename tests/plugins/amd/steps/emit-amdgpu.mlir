// STEP: lower:emit-amdgpu
// FLAGS: --target=gfx90a
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// CHECK: target triple = "amdgcn-amd-amdhsa"
// CHECK: define amdgpu_kernel void @fill(
// CHECK:   call i32 @llvm.amdgcn.workitem.id.x()
// CHECK:   store float

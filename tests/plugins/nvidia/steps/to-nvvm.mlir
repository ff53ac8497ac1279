// STEP: lower:to-nvvm
// FLAGS: --target=sm_80
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    %y = math.exp %x : f32
    memref.store %y, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// CHECK: llvm.func @fill({{.*}} nvvm.kernel
// CHECK:   nvvm.read.ptx.sreg.tid.x
// CHECK:   %[[Y:.*]] = llvm.call @__nv_expf
// CHECK:   llvm.store %[[Y]]

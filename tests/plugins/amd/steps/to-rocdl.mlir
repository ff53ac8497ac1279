// STEP: lower:to-rocdl
// FLAGS: --target=gfx90a
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// CHECK: llvm.func @fill({{.*}} rocdl.flat_work_group_size = "1,1024", rocdl.kernel
// CHECK:   rocdl.workitem.id.x
// CHECK:   llvm.store

// STEP: serialize:assemble
// FLAGS: --target=sm_80
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// A cubin is an ELF file.
// CHECK: data = 7f454c46{{.*}} .text.fill
// CHECK: usage[fill] = Usage(registers={{[1-9][0-9]?}}, spills=0, stack=0, shared=0

// STEP: serialize:link-hsaco
// FLAGS: --target=gfx90a
// REQUIRES: ld.lld
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// A code object is an ELF file, with a descriptor for each kernel.
// CHECK: data = 7f454c46{{.*}}fill.kd
// CHECK: usage[fill] = Usage(registers={{[1-9][0-9]?}}, spills=0, stack=0, shared=0

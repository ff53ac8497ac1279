// STEP: serialize:host-object
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// It is an ELF file, which defines the blob's symbol.
// CHECK: symbol = [[SYMBOL:.*]]
// CHECK: data = 7f454c46{{.*}} [[SYMBOL]]

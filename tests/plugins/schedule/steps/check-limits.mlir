// STEP: schedule:check-limits
// FLAGS: --target=sm_80
gpu.module @kernels {
  // CHECK: main.mlir:[[@LINE+2]]: error: kernel blur needs 65,536 bytes of static shared memory;
  // CHECK-SAME: sm_80 allows 49,152
  gpu.func @blur(%x: f32, %i: index) workgroup(%tile: memref<128x128xf32, 3>) kernel {
    memref.store %x, %tile[%i, %i] : memref<128x128xf32, 3>
    gpu.return
  }
}

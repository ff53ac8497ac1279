// STEP: schedule:check-width
// FLAGS: --target=gfx90a
gpu.module @kernels {
  gpu.func @swap(%x: f32, %out: memref<f32>) kernel {
    %c1 = arith.constant 1 : i32
    %c32 = arith.constant 32 : i32
    // CHECK: main.mlir:[[@LINE+2]]: error: `gpu.shuffle` takes its width of 32 for a whole warp,
    // CHECK-SAME: but a warp of gfx90a has 64 lanes
    %y, %valid = gpu.shuffle xor %x, %c1, %c32 : f32
    memref.store %y, %out[] : memref<f32>
    gpu.return
  }
}

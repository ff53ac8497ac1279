// STEP: schedule:swizzle
// FLAGS: --set=stage.schedule.swizzle=true
// The lanes of a warp write a column, whose 32 elements are all in one bank.
gpu.module @kernels {
  gpu.func @column(%x: f32, %j: index) workgroup(%tile: memref<32x32xf32, 3>) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>} {
    %i = gpu.thread_id x
    memref.store %x, %tile[%i, %j] : memref<32x32xf32, 3>
    gpu.return
  }
}

// The row's number is XORed into the column's, which spreads the lanes over all banks.
// CHECK: %[[ROW:.*]] = arith.shrui %[[OFFSET:.*]], %c5
// CHECK: %[[BITS:.*]] = arith.andi %[[ROW]], %c31
// CHECK: %[[AT:.*]] = arith.xori %[[OFFSET]], %[[BITS]]
// CHECK: memref.store %arg0, %{{.*}}[%[[AT]]] : memref<1024xf32, 3>

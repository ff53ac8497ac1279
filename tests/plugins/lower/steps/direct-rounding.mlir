// STEP: lower:direct-rounding
// FLAGS: --set=stage.lower.directed-rounding=up
gpu.module @kernels {
  gpu.func @square(%x: f32, %out: memref<f32>) kernel {
    %y = arith.mulf %x, %x : f32
    memref.store %y, %out[] : memref<f32>
    gpu.return
  }
}

// CHECK: %[[Y:.*]] = arith.mulf %arg0, %arg0
// CHECK: %[[IS_POSITIVE:.*]] = arith.cmpf ogt, %[[Y]]
// CHECK: %[[MORE:.*]] = arith.constant 1.00000012
// CHECK: %[[LESS:.*]] = arith.constant 0.99999988
// CHECK: %[[SCALE:.*]] = arith.select %[[IS_POSITIVE]], %[[MORE]], %[[LESS]]
// CHECK: %[[UP:.*]] = arith.mulf %[[Y]], %[[SCALE]]
// CHECK: memref.store %[[UP]]

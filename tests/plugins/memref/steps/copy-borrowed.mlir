// STEP: transform:copy-borrowed
// Inlining shows that the store changes the memref under a tensor that is still to be read.
func.func private @borrow(%buffer: memref<4xf32>) -> tensor<4xf32> {
  %tensor = bufferization.to_tensor %buffer restrict : memref<4xf32> to tensor<4xf32>
  return %tensor : tensor<4xf32>
}

func.func @f(%buffer: memref<4xf32>, %value: f32) -> tensor<4xf32> {
  %tensor = call @borrow(%buffer) : (memref<4xf32>) -> tensor<4xf32>
  affine.store %value, %buffer[0] : memref<4xf32>
  return %tensor : tensor<4xf32>
}

// CHECK: func.func @f
// CHECK: %[[TENSOR:.*]] = bufferization.to_tensor %arg0 restrict
// CHECK: %[[COPY:.*]] = bufferization.alloc_tensor() copy(%[[TENSOR]])
// CHECK: affine.store
// CHECK: return %[[COPY]]

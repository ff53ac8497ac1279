// STEP: transform:separate-bridges
// The store must not change the tensor, so the memref is a copy.
func.func @f(%tensor: tensor<4xf32>, %value: f32) -> (f32, tensor<4xf32>) {
  %buffer = bufferization.to_buffer %tensor : tensor<4xf32> to memref<4xf32>
  affine.store %value, %buffer[0] : memref<4xf32>
  %next = affine.load %buffer[1] : memref<4xf32>
  return %next, %tensor : f32, tensor<4xf32>
}

// CHECK: %[[COPY:.*]] = memref.alloc() : memref<4xf32>
// CHECK: bufferization.materialize_in_destination %arg0 in writable %[[COPY]]
// CHECK: affine.store %arg1, %[[COPY]][0]

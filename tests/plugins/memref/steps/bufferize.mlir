// STEP: memref:bufferize
// An argument is never written, a temporary is freed, and the caller owns a result.
func.func private @opaque(tensor<4xf32>) -> tensor<4xf32>

func.func @f(%x: tensor<4xf32>, %value: f32) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %changed = tensor.insert %value into %x[%c0] : tensor<4xf32>
  %result = call @opaque(%changed) : (tensor<4xf32>) -> tensor<4xf32>
  return %result : tensor<4xf32>
}

// CHECK: func.func @f(%[[X:.*]]: memref<4xf32>, %[[VALUE:.*]]: f32) -> memref<4xf32>
// CHECK:   %[[COPY:.*]] = memref.alloc()
// CHECK:   memref.copy %[[X]], %[[COPY]]
// CHECK:   memref.store %[[VALUE]], %[[COPY]]
// CHECK:   %[[RESULT:.*]] = call @opaque(%[[COPY]])
// CHECK:   memref.dealloc %[[COPY]]
// CHECK:   return %[[RESULT]]

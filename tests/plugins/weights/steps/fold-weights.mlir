// STEP: transform:fold-weights
func.func @transposed() -> tensor<3x2xi8> {
  %w = arith.constant dense_resource<w> : tensor<2x3xi8>
  %empty = tensor.empty() : tensor<3x2xi8>
  %t = linalg.transpose ins(%w : tensor<2x3xi8>) outs(%empty : tensor<3x2xi8>) permutation = [1, 0]
  return %t : tensor<3x2xi8>
}
{-# dialect_resources: { builtin: { w: "0x01000000010203040506" } } #-}

// CHECK: %[[T:.*]] = arith.constant dense_resource<w.T> : tensor<3x2xi8>
// CHECK-NEXT: return %[[T]]

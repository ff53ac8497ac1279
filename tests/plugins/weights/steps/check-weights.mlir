// STEP: transform:check-weights
func.func @bias() -> tensor<4xf32> {
  // CHECK: main.mlir:[[@LINE+1]]: error: the `dense_resource` bias has 8 bytes, and a tensor<4xf32> needs 16
  %bias = arith.constant dense_resource<bias> : tensor<4xf32>
  return %bias : tensor<4xf32>
}
{-# dialect_resources: { builtin: { bias: "0x040000000000803F00000040" } } #-}

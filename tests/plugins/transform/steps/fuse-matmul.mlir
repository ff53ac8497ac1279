// STEP: transform:fuse
// relu(x · transpose(w) + bias): the transpose becomes the matmul's indexing map.
!x = tensor<8x16xf32>
!w = tensor<4x16xf32>
!y = tensor<8x4xf32>
func.func @layer(%x: !x, %w: !w, %bias: tensor<4xf32>) -> !y {
  %e = tensor.empty() : tensor<16x4xf32>
  %t = linalg.transpose ins(%w : !w) outs(%e : tensor<16x4xf32>) permutation = [1, 0]
  %f = tensor.empty() : !y
  %b = linalg.broadcast ins(%bias : tensor<4xf32>) outs(%f : !y) dimensions = [0]
  %p = linalg.matmul ins(%x, %t : !x, tensor<16x4xf32>) outs(%b : !y) -> !y
  %zero = arith.constant dense<0.0> : !y
  %y = arith.maximumf %p, %zero : !y
  return %y : !y
}

// CHECK:      %[[ACCUMULATOR:.*]] = bufferization.alloc_tensor
// CHECK:      %[[FIRST:.*]] = linalg.generic {{.*}} outs(%[[ACCUMULATOR]]
// CHECK:        tensor.extract %arg2
// CHECK:      %[[SUMS:.*]] = linalg.generic
// CHECK-SAME:   (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>
// CHECK-SAME:   ins(%arg0, %arg1 {{.*}} outs(%[[FIRST]]
// CHECK:      linalg.generic {{.*}} ins(%[[SUMS]]
// CHECK:        arith.maximumf

// STEP: transform:fuse
// Elementwise ops fuse with each other, and into the reduction that reads them.
func.func @sum_of_exp(%a: tensor<8xf32>, %init: tensor<f32>) -> tensor<f32> {
  %n = arith.negf %a : tensor<8xf32>
  %e = math.exp %n : tensor<8xf32>
  %r = linalg.reduce { arith.addf } ins(%e : tensor<8xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}
// CHECK-LABEL: func.func @sum_of_exp
// CHECK-NEXT:    linalg.generic {{.*}}["reduction"]
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      arith.negf
// CHECK-NEXT:      math.exp
// CHECK-NEXT:      arith.addf

// An expensive producer stays apart from a broadcast, which would compute it again for each row.
func.func @rows(%a: tensor<4xf32>, %out: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %e = math.exp %a : tensor<4xf32>
  %r = linalg.broadcast ins(%e : tensor<4xf32>) outs(%out : tensor<8x4xf32>) dimensions = [0]
  return %r : tensor<8x4xf32>
}
// CHECK-LABEL: func.func @rows
// CHECK:         %[[E:.*]] = linalg.generic
// CHECK:           math.exp
// CHECK:         linalg.generic {{.*}} ins(%[[E]] : tensor<4xf32>)

// STEP: transform:order-reductions
// FLAGS: --set=stage.transform.reduction-order=written
// The IR stays. Later steps learn from the source that they may not reorder this sum.
func.func @sum(%a: tensor<8xf32>, %init: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.addf } ins(%a : tensor<8xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}

// CHECK: linalg.reduce
// CHECK: keeps_order = True

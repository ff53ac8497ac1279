// A vector scaled to length 1, and the length that it had. gpubuild makes kernels of both loops.
func.func @normalize(%x: tensor<?xf32>) -> (tensor<?xf32>, f32) {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.dot ins(%x, %x : tensor<?xf32>, tensor<?xf32>)
                    outs(%zero : tensor<f32>) -> tensor<f32>
  %square = tensor.extract %sum[] : tensor<f32>
  %length = math.sqrt %square : f32

  %unit = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) (%element: f32, %old: f32) {
    %scaled = arith.divf %element, %length : f32
    linalg.yield %scaled : f32
  }
  return %unit, %length : tensor<?xf32>, f32
}

// STEP: transform:check-decomposed
// The rows that a scatter writes show only once it is a loop of slices.
func.func @f(%rows: tensor<2x4xf32>, %at: tensor<2x1xindex>, %into: tensor<8x4xf32>)
    -> tensor<8x4xf32> {
  %r = tensor.scatter %rows into %into[%at] scatter_dims([0]) unique
      : (tensor<2x4xf32>, tensor<8x4xf32>, tensor<2x1xindex>) -> tensor<8x4xf32>
  return %r : tensor<8x4xf32>
}

// CHECK: cf.assert {{.*}} "tensor.parallel_insert_slice is out of bounds of tensor<8x4xf32>"
// CHECK: tensor.parallel_insert_slice

// PASSES: linalg-fuse-elementwise-ops
// WRONG: outs\(%arg1, %\w+ : tensor<2xi32>, tensor<2x3xi32>\)

func.func @f(%x: tensor<2xi32>, %y: tensor<2xi32>) -> tensor<2x3xi32> {
  %sum = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                         iterator_types = ["parallel"]}
      ins(%x : tensor<2xi32>) outs(%y : tensor<2xi32>) {
  ^bb0(%term: i32, %old: i32):
    %new = arith.addi %term, %old : i32
    linalg.yield %new : i32
  } -> tensor<2xi32>
  %empty = tensor.empty() : tensor<2x3xi32>
  %rows = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
                          iterator_types = ["parallel", "parallel"]}
      ins(%sum : tensor<2xi32>) outs(%empty : tensor<2x3xi32>) {
  ^bb0(%element: i32, %unused: i32):
    %square = arith.muli %element, %element : i32
    linalg.yield %square : i32
  } -> tensor<2x3xi32>
  return %rows : tensor<2x3xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %x = arith.constant dense<[1, 2]> : tensor<2xi32>
  %y = arith.constant dense<[2, 3]> : tensor<2xi32>
  %r = func.call @f(%x, %y) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  %all = vector.transfer_read %r[%c0, %c0], %pad : tensor<2x3xi32>, vector<2x3xi32>
  vector.print %all : vector<2x3xi32> // PRINTS: ( ( 9, 9, 9 ), ( 25, 25, 25 ) )
  return
}

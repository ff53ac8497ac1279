// STEP: memref:check-deferred
// No assertion can stand in a sparse linalg op, so its gather is checked once the op is a loop.
!sparse = tensor<4xi32, #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>>
#same = affine_map<(i) -> (i)>

func.func @f(%positions: !sparse, %table: tensor<8xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%positions : !sparse) outs(%out : tensor<4xf32>) {
  ^bb0(%position: i32, %old: f32):
    %new = sparse_tensor.unary %position : i32 to f32
      present = {
      ^bb0(%stored: i32):
        %at = arith.index_cast %stored : i32 to index
        %value = tensor.extract %table[%at] : tensor<8xf32>
        sparse_tensor.yield %value : f32
      }
      absent = {}
    linalg.yield %new : f32
  } -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK: cf.assert {{.*}} "tensor.extract is out of bounds of tensor<8xf32>" {gpubuild.check}
// CHECK-NEXT: tensor.extract

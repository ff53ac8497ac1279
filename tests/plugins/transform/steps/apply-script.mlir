// STEP: transform:apply-script
// The source's own transform script tiles the addition, and is then removed.
func.func @twice(%a: tensor<8xi32>) -> tensor<8xi32> {
  %r = linalg.add ins(%a, %a : tensor<8xi32>, tensor<8xi32>) outs(%a : tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %add tile_sizes [2]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// CHECK:     scf.forall (%{{.*}}) in (4)
// CHECK:       linalg.add {{.*}} -> tensor<2xi32>
// CHECK-NOT: transform.named_sequence

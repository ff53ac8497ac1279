// STEP: transform:decompose
// Arithmetic on whole tensors becomes a generic.
func.func @negate(%a: tensor<4xf32>) -> tensor<4xf32> {
  %r = arith.negf %a : tensor<4xf32>
  return %r : tensor<4xf32>
}
// CHECK-LABEL: func.func @negate
// CHECK:         linalg.generic
// CHECK:           arith.negf %{{.*}} : f32

// A pad becomes one generic that reads the source or gives the padding, and so can fuse.
func.func @pad(%a: tensor<4xf32>, %padding: f32) -> tensor<7xf32> {
  %r = tensor.pad %a low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %padding : f32
  } : tensor<4xf32> to tensor<7xf32>
  return %r : tensor<7xf32>
}
// CHECK:      func.func @pad(%[[A:.*]]: tensor<4xf32>, %[[PADDING:.*]]: f32)
// CHECK:        linalg.generic
// CHECK:          %[[I:.*]] = arith.subi
// CHECK:          %[[INSIDE:.*]] = arith.cmpi ult, %[[I]]
// CHECK-NEXT:     scf.if %[[INSIDE]]
// CHECK-NEXT:       tensor.extract %[[A]][%[[I]]]
// CHECK:          else
// CHECK-NEXT:       scf.yield %[[PADDING]]

// STEP: memref:describe-interface
func.func @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %square = arith.mulf %x, %x : tensor<4xf32>
  return %square : tensor<4xf32>
}

func.func private @helper() { return }

// CHECK: symbols[0] = Symbol(name='square', kind='function'
// CHECK-SAME: declared='(tensor<4xf32>) -> tensor<4xf32>', defined=True
// CHECK-NOT: name='helper'

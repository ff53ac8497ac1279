// STEP: memref:note-declared-types
func.func @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %square = arith.mulf %x, %x : tensor<4xf32>
  return %square : tensor<4xf32>
}

// CHECK: func.func @square({{.*}}gpubuild.declared = "(tensor<4xf32>) -> tensor<4xf32>"

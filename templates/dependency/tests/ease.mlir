func.func private @ease_smoothstep_f32(tensor<?xf32>) -> tensor<?xf32>

func.func @main() {
  %c1 = arith.constant 1 : index
  %fixed = arith.constant dense<[0.0, 0.25, 1.0]> : tensor<3xf32>
  %x = tensor.cast %fixed : tensor<3xf32> to tensor<?xf32>
  %y = func.call @ease_smoothstep_f32(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %second = tensor.extract %y[%c1] : tensor<?xf32>
  // CHECK: 0.15625
  vector.print %second : f32
  return
}

// A test is a program. It passes if what it prints matches its check lines.
// It can call any public function of the project.
func.func private @normalize(tensor<?xf32>) -> (tensor<?xf32>, f32)

func.func @main() {
  %c1 = arith.constant 1 : index
  %fixed = arith.constant dense<[3.0, 4.0]> : tensor<2xf32>
  %x = tensor.cast %fixed : tensor<2xf32> to tensor<?xf32>
  %unit, %length = func.call @normalize(%x) : (tensor<?xf32>) -> (tensor<?xf32>, f32)
  %second = tensor.extract %unit[%c1] : tensor<?xf32>
  // CHECK: 5
  vector.print %length : f32
  // CHECK-NEXT: 0.8
  vector.print %second : f32
  return
}

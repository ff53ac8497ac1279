#csr = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32
}>
!matrix = tensor<?x?xf64, #csr>
!vector = tensor<?xf64>

func.func private @solve(!matrix, !vector, f64, index) -> (!vector, index, f64)

func.func @main() {
  %c0 = arith.constant 0 : index
  %most_steps = arith.constant 10 : index
  %zero = arith.constant 0.0 : f64
  %tolerance = arith.constant 1.0e-12 : f64
  %dense = arith.constant dense<[[4.0, 1.0, 0.0], [1.0, 3.0, 0.0], [0.0, 0.0, 2.0]]>
      : tensor<3x3xf64>
  %three = arith.constant dense<[6.0, 7.0, 6.0]> : tensor<3xf64>
  %a = sparse_tensor.convert %dense : tensor<3x3xf64> to !matrix
  %b = tensor.cast %three : tensor<3xf64> to !vector
  %x, %steps, %residual = func.call @solve(%a, %b, %tolerance, %most_steps)
      : (!matrix, !vector, f64, index) -> (!vector, index, f64)
  %all = vector.transfer_read %x[%c0], %zero : !vector, vector<3xf64>
  // CHECK: ( 1, 2, 3 )
  vector.print %all : vector<3xf64>
  return
}

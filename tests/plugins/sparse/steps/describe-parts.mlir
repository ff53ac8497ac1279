// STEP: memref:describe-parts
// FLAGS: --set=stage.sparse.check-device-arrays=false
// The header and the Python module learn that these five arguments are one CSR matrix.
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>

func.func @count(%a: tensor<?x?xf32, #csr>) -> index {
  %n = sparse_tensor.number_of_entries %a : tensor<?x?xf32, #csr>
  return %n : index
}

// CHECK:      Symbol(name='count'
// CHECK-SAME: format='csr'
// CHECK-SAME: parts=('rows', 'columns', 'positions', 'coordinates', 'values')
// CHECK-SAME: part=4

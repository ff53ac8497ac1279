// STEP: sparse:split
// FLAGS: --set=stage.sparse.check-device-arrays=false
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>

// A CSR matrix becomes its parts: rows, columns, positions, coordinates and values.
func.func @count(%a: tensor<?x?xf32, #csr>) -> index {
  %n = sparse_tensor.number_of_entries %a : tensor<?x?xf32, #csr>
  return %n : index
}
// CHECK:      func.func @count(%arg0: index, %arg1: index, %arg2: tensor<?xi32>,
// CHECK-SAME:                  %arg3: tensor<?xi32>, %[[VALUES:.*]]: tensor<?xf32>) -> index
// CHECK:        %[[N:.*]] = tensor.dim %[[VALUES]]
// CHECK-NEXT:   return %[[N]]

// A matmul gets a route, and a generic holds its place until `expand-products`.
func.func @spmv(%a: tensor<?x?xf32, #csr>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.matvec ins(%a, %x : tensor<?x?xf32, #csr>, tensor<?xf32>)
                     outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}
// CHECK-LABEL: func.func @spmv
// CHECK:         linalg.generic {{.*}}gpubuild.sparse =
// CHECK:       Route(operation='spmv csr', route='library, else kernels'

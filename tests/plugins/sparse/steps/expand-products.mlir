// STEP: memref:expand-products
// FLAGS: --set=stage.sparse.check-device-arrays=false
// The placeholder that `split` left becomes both routes, and a test for the library at run time.
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>

func.func @spmv(%a: tensor<?x?xf32, #csr>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.matvec ins(%a, %x : tensor<?x?xf32, #csr>, tensor<?xf32>)
                     outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// CHECK:     call @gb_sparse_has
// CHECK:     scf.if
// CHECK:       gpu.create_csr
// CHECK:       gpu.spmv
// CHECK:     else
// CHECK:       gpu.launch {{.*}} function(@spmv_spmv_split)
// CHECK:       gpu.launch {{.*}} function(@spmv_spmv)
// CHECK-NOT: gpubuild.sparse =

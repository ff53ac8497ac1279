// What cuSPARSE is asked for too: the product is added to the output where that is.
#csr = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32
}>
!matrix = tensor<?x?xf32, #csr>

func.func @spmv(%a: !matrix, %x: tensor<?xf32>, %y: memref<?xf32>) {
  %old = bufferization.to_tensor %y restrict writable : memref<?xf32> to tensor<?xf32>
  %new = linalg.matvec ins(%a, %x : !matrix, tensor<?xf32>)
                       outs(%old : tensor<?xf32>) -> tensor<?xf32>
  bufferization.materialize_in_destination %new in writable %y
      : (tensor<?xf32>, memref<?xf32>) -> ()
  return
}

func.func @spmm(%a: !matrix, %b: tensor<?x?xf32>, %c: memref<?x?xf32>) {
  %old = bufferization.to_tensor %c restrict writable : memref<?x?xf32> to tensor<?x?xf32>
  %new = linalg.matmul ins(%a, %b : !matrix, tensor<?x?xf32>)
                       outs(%old : tensor<?x?xf32>) -> tensor<?x?xf32>
  bufferization.materialize_in_destination %new in writable %c
      : (tensor<?x?xf32>, memref<?x?xf32>) -> ()
  return
}

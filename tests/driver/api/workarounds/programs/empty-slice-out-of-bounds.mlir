// WRONG: (ends)

func.func @rows(%n: index, %row: tensor<?xi32>) -> tensor<?x?xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %empty = tensor.empty(%n, %c0) : tensor<?x?xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x?xi32>) -> tensor<?x?xi32>
  %all = scf.forall (%i) in (%n) shared_outs(%out = %zeros) -> tensor<?x?xi32> {
    %none = tensor.extract_slice %row[0] [0] [1] : tensor<?xi32> to tensor<0xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %none into %out[%i, 0] [1, 0] [1, 1]
          : tensor<0xi32> into tensor<?x?xi32>
    }
  }
  return %all : tensor<?x?xi32>
}

func.func @view(%m: memref<1x2x1x8xi32>) -> index {
  %c0 = arith.constant 0 : index
  %v = memref.subview %m[0, 0, 0, 1] [1, 1, %c0, 7] [3, 3, 1, 1]
      : memref<1x2x1x8xi32> to memref<1x?x7xi32, strided<[48, 8, 1], offset: 1>>
  %t = bufferization.to_tensor %v
      : memref<1x?x7xi32, strided<[48, 8, 1], offset: 1>> to tensor<1x?x7xi32>
  %width = func.call @width(%t) : (tensor<1x?x7xi32>) -> index
  return %width : index
}

func.func @width(%t: tensor<1x?x7xi32>) -> index {
  %c1 = arith.constant 1 : index
  %width = tensor.dim %t, %c1 : tensor<1x?x7xi32>
  return %width : index
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %row = tensor.empty(%c3) : tensor<?xi32>
  %all = func.call @rows(%c3, %row) : (index, tensor<?xi32>) -> tensor<?x?xi32>
  %height = tensor.dim %all, %c0 : tensor<?x?xi32>
  vector.print %height : index // PRINTS: 3
  %m = memref.alloca() : memref<1x2x1x8xi32>
  %width = func.call @view(%m) : (memref<1x2x1x8xi32>) -> index
  vector.print %width : index // PRINTS: 0
  return
}

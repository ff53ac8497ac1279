// Sparse code that is not one of the products, and products among other code.
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
#csc = #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed), posWidth = 32, crdWidth = 32}>
#dcsr = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed), posWidth = 32, crdWidth = 32}>
#pairs = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton), posWidth = 32, crdWidth = 32}>
#coo = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton(soa)), posWidth = 32, crdWidth = 32}>
#bsr = #sparse_tensor.encoding<{map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense), posWidth = 32, crdWidth = 32}>
#two_four = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4]), posWidth = 32, crdWidth = 32}>
!csr = tensor<?x?xf32, #csr>
!csc = tensor<?x?xf32, #csc>
!dcsr = tensor<?x?xf32, #dcsr>
!pairs = tensor<?x?xf32, #pairs>
!coo = tensor<?x?xf32, #coo>
!bsr = tensor<?x?xf32, #bsr>
!two_four = tensor<?x?xf32, #two_four>
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>
#ij = affine_map<(i, j) -> (i, j)>
#i = affine_map<(i, j) -> (i)>

func.func @to_csr(%a: !matrix) -> !csr {
  %r = sparse_tensor.convert %a : !matrix to !csr
  return %r : !csr
}
func.func @to_two_four(%a: !matrix) -> !two_four {
  %r = sparse_tensor.convert %a : !matrix to !two_four
  return %r : !two_four
}
func.func @csr_to_csc(%a: !csr) -> !csc {
  %r = sparse_tensor.convert %a : !csr to !csc
  return %r : !csc
}
func.func @csc_to_pairs(%a: !csc) -> !pairs {
  %r = sparse_tensor.convert %a : !csc to !pairs
  return %r : !pairs
}
func.func @pairs_to_dcsr(%a: !pairs) -> !dcsr {
  %r = sparse_tensor.convert %a : !pairs to !dcsr
  return %r : !dcsr
}
func.func @dcsr_to_coo(%a: !dcsr) -> !coo {
  %r = sparse_tensor.convert %a : !dcsr to !coo
  return %r : !coo
}
func.func @coo_to_bsr(%a: !coo) -> !bsr {
  %r = sparse_tensor.convert %a : !coo to !bsr
  return %r : !bsr
}
func.func @bsr_to_csr(%a: !bsr) -> !csr {
  %r = sparse_tensor.convert %a : !bsr to !csr
  return %r : !csr
}
func.func @csr_to_dense(%a: !csr) -> !matrix {
  %r = sparse_tensor.convert %a : !csr to !matrix
  return %r : !matrix
}
func.func @two_four_to_dense(%a: !two_four) -> !matrix {
  %r = sparse_tensor.convert %a : !two_four to !matrix
  return %r : !matrix
}

func.func @dcsr_product(%a: !dcsr, %x: !vector, %y: !vector) -> !vector {
  %r = linalg.matvec ins(%a, %x : !dcsr, !vector) outs(%y : !vector) -> !vector
  return %r : !vector
}

func.func @squares_by_row(%a: !csr, %y: !vector) -> !vector {
  %r = linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%a : !csr) outs(%y : !vector) {
  ^bb0(%v: f32, %old: f32):
    %square = arith.mulf %v, %v : f32
    %sum = arith.addf %old, %square : f32
    linalg.yield %sum : f32
  } -> !vector
  return %r : !vector
}

func.func @squares_across(%a: !csc, %y: !vector) -> !vector {
  %r = linalg.generic {indexing_maps = [#ij, #i], iterator_types = ["parallel", "reduction"]}
      ins(%a : !csc) outs(%y : !vector) {
  ^bb0(%v: f32, %old: f32):
    %square = arith.mulf %v, %v : f32
    %sum = arith.addf %old, %square : f32
    linalg.yield %sum : f32
  } -> !vector
  return %r : !vector
}

func.func @into_dense(%a: !csr, %b: !csr, %c: !matrix) -> !matrix {
  %r = linalg.matmul ins(%a, %b : !csr, !csr) outs(%c : !matrix) -> !matrix
  return %r : !matrix
}

func.func @squared_constant() -> tensor<2x3xf32, #csr> {
  %a = arith.constant sparse<[[0, 1], [1, 2]], [1.0, 2.0]> : tensor<2x3xf32, #csr>
  %r = arith.mulf %a, %a : tensor<2x3xf32, #csr>
  return %r : tensor<2x3xf32, #csr>
}

func.func @total(%a: !csr) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %r = linalg.reduce { arith.addf } ins(%a : !csr) outs(%zero : tensor<f32>) dimensions = [0, 1]
  return %r : tensor<f32>
}

func.func @scale_rows(%a: !csc, %x: !vector) -> !csc {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %a, %c0 : !csc
  %columns = tensor.dim %a, %c1 : !csc
  %empty = tensor.empty(%rows, %columns) : !csc
  %r = linalg.generic {indexing_maps = [#ij, #i, #ij], iterator_types = ["parallel", "parallel"]}
      ins(%a, %x : !csc, !vector) outs(%empty : !csc) {
  ^bb0(%v: f32, %factor: f32, %old: f32):
    %scaled = arith.mulf %v, %factor : f32
    linalg.yield %scaled : f32
  } -> !csc
  return %r : !csc
}

func.func @weighted_sample(%s: !csr, %a: !matrix, %b: !matrix) -> !csr {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %s, %c0 : !csr
  %columns = tensor.dim %s, %c1 : !csr
  %empty = tensor.empty(%rows, %columns) : !csr
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j)>, affine_map<(i, j, k) -> (i, k)>,
                       affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%s, %a, %b : !csr, !matrix, !matrix) outs(%empty : !csr) {
  ^bb0(%weight: f32, %x: f32, %y: f32, %old: f32):
    %product = arith.mulf %x, %y : f32
    %term = arith.mulf %weight, %product : f32
    %sum = arith.addf %old, %term : f32
    linalg.yield %sum : f32
  } -> !csr
  return %r : !csr
}

func.func @union(%a: !csr, %b: !csr) -> !csr {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %a, %c0 : !csr
  %columns = tensor.dim %a, %c1 : !csr
  %empty = tensor.empty(%rows, %columns) : !csr
  %r = linalg.add ins(%a, %b : !csr, !csr) outs(%empty : !csr) -> !csr // ON THE HOST
  return %r : !csr
}

// Both the matrix that a loop carries and the one that it started from.
func.func @doubled(%a: !csr, %times: index) -> (!csr, !csr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %two = arith.constant 2.0 : f32
  %r = scf.for %n = %c0 to %times step %c1 iter_args(%now = %a) -> !csr {
    %next = linalg.generic {indexing_maps = [#ij], iterator_types = ["parallel", "parallel"]}
        outs(%now : !csr) {
    ^bb0(%v: f32):
      %twice = arith.mulf %v, %two : f32
      linalg.yield %twice : f32
    } -> !csr
    scf.yield %next : !csr
  }
  return %r, %a : !csr, !csr
}

// x += a x, where the input and the output are one tensor.
func.func @iterate(%a: !csr, %x: !vector, %times: index) -> !vector {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %n = %c0 to %times step %c1 iter_args(%now = %x) -> !vector {
    %next = linalg.matvec ins(%a, %now : !csr, !vector) outs(%now : !vector) -> !vector
    scf.yield %next : !vector
  }
  return %r : !vector
}

// Into the odd columns of the output.
func.func @strided(%a: !csr, %b: tensor<?x2xf32>, %c: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %c, %c0 : tensor<?x4xf32>
  %odd = tensor.extract_slice %c[0, 1] [%rows, 2] [1, 2] : tensor<?x4xf32> to tensor<?x2xf32>
  %sum = linalg.matmul ins(%a, %b : !csr, tensor<?x2xf32>) outs(%odd : tensor<?x2xf32>) -> tensor<?x2xf32>
  %r = tensor.insert_slice %sum into %c[0, 1] [%rows, 2] [1, 2] : tensor<?x2xf32> into tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}

func.func @assemble(%positions: tensor<?xi32>, %coordinates: tensor<?xi32>, %values: !vector) -> !matrix {
  %a = sparse_tensor.assemble (%positions, %coordinates), %values
      : (tensor<?xi32>, tensor<?xi32>), !vector to tensor<3x4xf32, #csr>
  %r = sparse_tensor.convert %a : tensor<3x4xf32, #csr> to !matrix
  return %r : !matrix
}

func.func @disassemble(%a: !csr, %room: tensor<8xi32>, %more: tensor<8xf32>)
    -> (tensor<8xi32>, tensor<8xi32>, tensor<8xf32>, index) {
  %positions, %coordinates, %values, %p, %c, %count = sparse_tensor.disassemble %a : !csr
      out_lvls(%room, %room : tensor<8xi32>, tensor<8xi32>) out_vals(%more : tensor<8xf32>)
      -> (tensor<8xi32>, tensor<8xi32>), tensor<8xf32>, (index, index), index
  return %positions, %coordinates, %values, %count : tensor<8xi32>, tensor<8xi32>, tensor<8xf32>, index
}

func.func @last_column(%a: !pairs) -> index {
  %c1 = arith.constant 1 : index
  %count = sparse_tensor.number_of_entries %a : !pairs
  %last = arith.subi %count, %c1 : index
  %columns = sparse_tensor.coordinates %a {level = 1 : index} : !pairs to memref<?xi32, strided<[?], offset: ?>>
  %column = memref.load %columns[%last] : memref<?xi32, strided<[?], offset: ?>>
  %r = arith.index_cast %column : i32 to index
  return %r : index
}

func.func @sum_of_rows(%a: !dcsr) -> index {
  %c0 = arith.constant 0 : index
  %r = sparse_tensor.foreach in %a init(%c0) : !dcsr, index -> index do {
  ^bb0(%i: index, %j: index, %v: f32, %sum: index):
    %next = arith.addi %sum, %i : index
    sparse_tensor.yield %next : index
  }
  return %r : index
}

func.func @fixed(%a: tensor<3x4xf32, #csr>) {
  return
}

#each = affine_map<(i) -> (i)>

ml_program.global private mutable @total(dense<0.0> : tensor<4xf32>) : tensor<4xf32>

// Adds table[ids] to the state, and gives the state before and after.
func.func @accumulate(%ids: tensor<4xi64>) -> (tensor<4xf32>, tensor<4xf32>) {
  %table = arith.constant dense<[1.0, 10.0, 100.0]> : tensor<3xf32>
  %rows = arith.constant 3 : index
  %old = ml_program.global_load @total : tensor<4xf32>
  %empty = tensor.empty() : tensor<4xf32>
  %new = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      ins(%ids, %old : tensor<4xi64>, tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%id: i64, %sum: f32, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %fits = arith.cmpi ult, %row, %rows : index
    cf.assert %fits, "no such row" loc("net.py":7:0)
    %found = tensor.extract %table[%row] : tensor<3xf32>
    %more = arith.addf %sum, %found : f32
    linalg.yield %more : f32
  } -> tensor<4xf32>
  ml_program.global_store @total = %new : tensor<4xf32>
  return %old, %new : tensor<4xf32>, tensor<4xf32>
}

func.func @product(%a: tensor<?x16xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x16xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// The size that must be 4 is no argument's.
func.func @add_prefix(%a: tensor<8xf32>, %n: index, %b: tensor<4xf32>) -> tensor<4xf32> {
  %prefix = tensor.extract_slice %a[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  %r = linalg.add ins(%prefix, %b : tensor<?xf32>, tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @as_four(%a: tensor<?xf32>) -> tensor<4xf32> {
  %four = tensor.cast %a : tensor<?xf32> to tensor<4xf32>
  %r = arith.negf %four : tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @flip(%a: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %r = tensor.generate %n {
  ^bb0(%i: index):
    %j = affine.apply affine_map<(i)[n] -> (n - 1 - i)>(%i)[%n]
    %x = tensor.extract %a[%j] : tensor<?xf32>
    tensor.yield %x : f32
  } : tensor<?xf32>
  return %r : tensor<?xf32>
}

func.func @flip_twice(%a: tensor<?xf32>) -> tensor<?xf32> {
  %once = call @flip(%a) {no_inline} : (tensor<?xf32>) -> tensor<?xf32>
  %r = call @flip(%once) {no_inline} : (tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

func.func @square_into(%a: tensor<?xf32>, %out: memref<?xf32>) {
  %square = arith.mulf %a, %a : tensor<?xf32>
  %r = arith.addf %square, %a : tensor<?xf32>
  bufferization.materialize_in_destination %r in restrict writable %out : (tensor<?xf32>, memref<?xf32>) -> ()
  return
}

func.func @nudge(%a: tensor<2xf64>) -> tensor<2xf64> {
  %tiny = arith.constant dense<[1.0e-12, 0.1]> : tensor<2xf64>
  %r = arith.addf %a, %tiny : tensor<2xf64>
  return %r : tensor<2xf64>
}

// The order in which torch-mlir-opt leaves a tm_tensor op.
func.func @running_sum(%a: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %given = bufferization.to_buffer %a : tensor<4xf32> to memref<4xf32>
  %sums = memref.alloc() : memref<4xf32>
  %r = bufferization.to_tensor %sums : memref<4xf32> to tensor<4xf32>
  memref.copy %given, %sums : memref<4xf32> to memref<4xf32>
  scf.for %i = %c1 to %c4 step %c1 {
    %j = arith.subi %i, %c1 : index
    %before = memref.load %sums[%j] : memref<4xf32>
    %own = memref.load %sums[%i] : memref<4xf32>
    %sum = arith.addf %before, %own : f32
    memref.store %sum, %sums[%i] : memref<4xf32>
  }
  return %r : tensor<4xf32>
}

func.func @scale(%a: tensor<4xf32>, %factor: tensor<f32>) -> tensor<4xf32> {
  %k = tensor.extract %factor[] : tensor<f32>
  %square = arith.mulf %k, %k : f32
  %empty = tensor.empty() : tensor<4xf32>
  %each = linalg.fill ins(%square : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %r = arith.mulf %a, %each : tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @window(%a: tensor<4xf32>, %starts: tensor<2xi64>) -> tensor<2xf32> {
  %c1 = arith.constant 1 : index
  %start = tensor.extract %starts[%c1] : tensor<2xi64>
  %at = arith.index_cast %start : i64 to index
  %part = tensor.extract_slice %a[%at] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %r = arith.negf %part : tensor<2xf32>
  return %r : tensor<2xf32>
}

ml_program.global private mutable @balance(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
memref.global "private" @tally : memref<2xi32> = dense<1>
func.func @start_as_constants(%x: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %start = arith.constant dense<[1, 2]> : tensor<2xi32>
  %ones = arith.constant dense<1> : tensor<2xi32>
  %old = ml_program.global_load @balance : tensor<2xi32>
  %new = arith.addi %old, %start : tensor<2xi32>
  ml_program.global_store @balance = %new : tensor<2xi32>
  %tally = memref.get_global @tally : memref<2xi32>
  bufferization.materialize_in_destination %x in writable %tally : (tensor<2xi32>, memref<2xi32>) -> ()
  return %new, %ones : tensor<2xi32>, tensor<2xi32>
}

func.func @both_signs(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %negated = arith.negf %x : tensor<4xf32>
  return %x, %negated : tensor<4xf32>, tensor<4xf32>
}

ml_program.global private mutable @last(dense<0.0> : tensor<4xf32>) : tensor<4xf32>
func.func @change(%x: tensor<4xf32>) -> tensor<4xf32> {
  %old = ml_program.global_load @last : tensor<4xf32>
  ml_program.global_store @last = %x : tensor<4xf32>
  %change = arith.subf %x, %old : tensor<4xf32>
  return %change : tensor<4xf32>
}

// bundle.py puts the types !line, !rows, !square and !half_square in front, each with its buffer.
// Every function writes its last argument, as the vendor's do.

// max(2x + 1, 0) * x, as separate ops.
func.func @chain(%x: !line, %out: !line_buffer) {
  %two = arith.constant dense<2.0> : !line
  %one = arith.constant dense<1.0> : !line
  %zero = arith.constant dense<0.0> : !line
  %scaled = arith.mulf %x, %two : !line
  %shifted = arith.addf %scaled, %one : !line
  %clipped = arith.maximumf %shifted, %zero : !line
  %old = bufferization.to_tensor %out restrict writable : !line_buffer to !line
  %y = linalg.mul ins(%clipped, %x : !line, !line) outs(%old : !line) -> !line
  bufferization.materialize_in_destination %y in writable %out : (!line, !line_buffer) -> ()
  return
}

func.func @sum(%x: !line, %out: memref<f32>) {
  %zero = arith.constant 0.0 : f32
  %old = bufferization.to_tensor %out restrict writable : memref<f32> to tensor<f32>
  %start = linalg.fill ins(%zero : f32) outs(%old : tensor<f32>) -> tensor<f32>
  %y = linalg.reduce { arith.addf } ins(%x : !line) outs(%start : tensor<f32>) dimensions = [0]
  bufferization.materialize_in_destination %y in writable %out : (tensor<f32>, memref<f32>) -> ()
  return
}

func.func @softmax(%x: !rows, %out: !rows_buffer) {
  %old = bufferization.to_tensor %out restrict writable : !rows_buffer to !rows
  %y = linalg.softmax dimension(1) ins(%x : !rows) outs(%old : !rows) -> !rows
  bufferization.materialize_in_destination %y in writable %out : (!rows, !rows_buffer) -> ()
  return
}

func.func @matmul_f32(%a: !square, %b: !square, %out: !square_buffer) {
  %zero = arith.constant 0.0 : f32
  %old = bufferization.to_tensor %out restrict writable : !square_buffer to !square
  %start = linalg.fill ins(%zero : f32) outs(%old : !square) -> !square
  %c = linalg.matmul ins(%a, %b : !square, !square) outs(%start : !square) -> !square
  bufferization.materialize_in_destination %c in writable %out : (!square, !square_buffer) -> ()
  return
}

// Sums in f32 and rounds once, as cuBLAS does.
func.func @matmul_f16(%a: !half_square, %b: !half_square, %out: !half_square_buffer) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !square
  %start = linalg.fill ins(%zero : f32) outs(%empty : !square) -> !square
  %wide = linalg.matmul ins(%a, %b : !half_square, !half_square) outs(%start : !square) -> !square
  %old = bufferization.to_tensor %out restrict writable : !half_square_buffer to !half_square
  %c = linalg.copy ins(%wide : !square) outs(%old : !half_square) -> !half_square
  bufferization.materialize_in_destination %c in writable %out
      : (!half_square, !half_square_buffer) -> ()
  return
}

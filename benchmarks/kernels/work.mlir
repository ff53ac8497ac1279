// bundle.py puts the types !line, !rows, !square and !half_square in front.

// max(2x + 1, 0) * x, as separate ops.
func.func @chain(%x: !line) -> !line {
  %two = arith.constant dense<2.0> : !line
  %one = arith.constant dense<1.0> : !line
  %zero = arith.constant dense<0.0> : !line
  %scaled = arith.mulf %x, %two : !line
  %shifted = arith.addf %scaled, %one : !line
  %clipped = arith.maximumf %shifted, %zero : !line
  %y = arith.mulf %clipped, %x : !line
  return %y : !line
}

func.func @sum(%x: !line) -> tensor<f32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %y = linalg.reduce { arith.addf } ins(%x : !line) outs(%start : tensor<f32>) dimensions = [0]
  return %y : tensor<f32>
}

func.func @softmax(%x: !rows) -> !rows {
  %empty = tensor.empty() : !rows
  %y = linalg.softmax dimension(1) ins(%x : !rows) outs(%empty : !rows) -> !rows
  return %y : !rows
}

func.func @matmul_f32(%a: !square, %b: !square) -> !square {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !square
  %start = linalg.fill ins(%zero : f32) outs(%empty : !square) -> !square
  %c = linalg.matmul ins(%a, %b : !square, !square) outs(%start : !square) -> !square
  return %c : !square
}

// Sums in f32 and rounds once, as cuBLAS does.
func.func @matmul_f16(%a: !half_square, %b: !half_square) -> !half_square {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !square
  %start = linalg.fill ins(%zero : f32) outs(%empty : !square) -> !square
  %wide = linalg.matmul ins(%a, %b : !half_square, !half_square) outs(%start : !square) -> !square
  %c = arith.truncf %wide : !square to !half_square
  return %c : !half_square
}

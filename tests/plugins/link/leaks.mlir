func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// It fails, if it does, while it holds memory of the host, of the device and of a workspace.
func.func @checked(%x: tensor<?xf32>, %ok: i1) -> (tensor<?xf32>, tensor<?xf32>) {
  %y = arith.addf %x, %x : tensor<?xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  %c0 = arith.constant 0 : index
  %first = tensor.extract %y[%c0] : tensor<?xf32>
  %is_number = arith.cmpf oeq, %first, %first : f32
  %never = arith.xori %is_number, %is_number : i1
  %passes = arith.ori %ok, %never : i1
  cf.assert %passes, "not ok"
  %sums = linalg.broadcast ins(%sum : tensor<f32>) outs(%x : tensor<?xf32>) dimensions = [0]
  %z = arith.mulf %y, %sums : tensor<?xf32>
  return %y, %z : tensor<?xf32>, tensor<?xf32>
}

func.func @on_host(%ok: i1, %n: index) -> memref<?xf32> {
  %kept = memref.alloc(%n) : memref<?xf32>
  cf.assert %ok, "not ok"
  return %kept : memref<?xf32>
}

func.func @in_kernel(%x: memref<?xf32>, %ok: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    cf.assert %ok, "not ok"
    memref.store %one, %x[%c0] : memref<?xf32>
    gpu.terminator
  }
  return
}

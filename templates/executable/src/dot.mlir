// The dot product of two vectors. Each block sums its 256 products, and adds that to the total.
func.func @dot(%x: memref<?xf32>, %y: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %threads = arith.constant 256 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  %blocks = arith.ceildivui %n, %threads : index
  %total = memref.alloca() : memref<f32>
  memref.store %zero, %total[] : memref<f32>

  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %i = gpu.global_id x
    %inside = arith.cmpi ult, %i, %n : index
    %product = scf.if %inside -> f32 {
      %a = memref.load %x[%i] : memref<?xf32>
      %b = memref.load %y[%i] : memref<?xf32>
      %ab = arith.mulf %a, %b : f32
      scf.yield %ab : f32
    } else {
      scf.yield %zero : f32
    }
    %sum = gpu.all_reduce add %product uniform {} : (f32) -> f32
    %first = arith.cmpi eq, %tx, %c0 : index
    scf.if %first {
      %old = memref.atomic_rmw addf %sum, %total[] : (f32, memref<f32>) -> f32
    }
    gpu.terminator
  }

  // gpubuild has moved x, y and the total to the device, and brings the total back here.
  %result = memref.load %total[] : memref<f32>
  return %result : f32
}

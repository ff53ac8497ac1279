// STEP: outline:sink
func.func @fill(%out: memref<4xf32>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %half = arith.constant 0.5 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    memref.store %half, %out[%x] : memref<4xf32>
    gpu.terminator
  }
  return
}

// CHECK-NOT:  f32{{$}}
// CHECK:      gpu.launch
// CHECK-NEXT:   %[[HALF:.*]] = arith.constant 5.000000e-01 : f32
// CHECK-NEXT:   memref.store %[[HALF]]

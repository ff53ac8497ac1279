// STEP: outline:check-bounds
// FLAGS: --set=stage.outline.check-bounds=true
func.func @fill(%out: memref<?xf32>, %value: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    memref.store %value, %out[%x] : memref<?xf32>
    gpu.terminator
  }
  return
}

// CHECK: gpu.func @fill_kernel
// CHECK:   %[[SIZE:.*]] = memref.dim
// CHECK:   %[[INSIDE:.*]] = arith.cmpi ult, %{{.*}}, %[[SIZE]]
// CHECK:   cf.assert %[[INSIDE]], "memref.store is out of bounds of memref<?xf32>"
// CHECK:   memref.store

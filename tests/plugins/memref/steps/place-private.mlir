// STEP: outline:place-private
// The size is at most 4, so the buffer fits on the stack.
func.func @f(%out: memref<4xf32>, %value: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %size = arith.addi %x, %c1 : index
    %own = memref.alloc(%size) : memref<?xf32>
    linalg.fill ins(%value : f32) outs(%own : memref<?xf32>)
    %last = memref.load %own[%x] : memref<?xf32>
    memref.store %last, %out[%x] : memref<4xf32>
    memref.dealloc %own : memref<?xf32>
    gpu.terminator
  }
  return
}

// CHECK: %[[STACK:.*]] = memref.alloca() {alignment = 16 : i64} : memref<4xf32>
// CHECK: memref.reinterpret_cast %[[STACK]] {{.*}} to memref<?xf32>
// CHECK-NOT: memref.dealloc

// STEP: schedule:place-shared
!shared = memref<4xf32, #gpu.address_space<workgroup>>

func.func @f(%out: memref<4xf32>, %value: f32) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %tile = memref.alloc() : !shared
    memref.store %value, %tile[%x] : !shared
    gpu.barrier
    %first = affine.load %tile[0] : !shared
    memref.store %first, %out[%x] : memref<4xf32>
    gpu.terminator
  }
  return
}

// CHECK: memref.global "private" @[[TILE:.*]] : memref<4xf32, #gpu.address_space<workgroup>> = uninitialized {alignment = 16
// CHECK: gpu.func
// CHECK:   memref.get_global @[[TILE]]

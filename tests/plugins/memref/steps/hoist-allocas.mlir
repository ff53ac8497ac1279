// STEP: lower:hoist-allocas
func.func @f(%n: index, %at: index, %out: memref<index>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    scf.for %i = %c1 to %n step %c1 {
      %scratch = memref.alloca() : memref<4xindex>
      memref.store %i, %scratch[%c1] : memref<4xindex>
      %loaded = memref.load %scratch[%at] : memref<4xindex>
      memref.store %loaded, %out[] : memref<index>
    }
    gpu.terminator
  }
  return
}

// CHECK: memref.alloca()
// CHECK: scf.for
// CHECK-NOT: memref.alloca

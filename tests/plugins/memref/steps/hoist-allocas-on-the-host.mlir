// STEP: runtime-calls:hoist-allocas
func.func @f(%n: index, %at: index, %out: memref<index>) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    %scratch = memref.alloca() : memref<4xindex>
    memref.store %i, %scratch[%c1] : memref<4xindex>
    %loaded = memref.load %scratch[%at] : memref<4xindex>
    memref.store %loaded, %out[] : memref<index>
  }
  return
}

// CHECK: memref.alloca()
// CHECK: scf.for
// CHECK-NOT: memref.alloca

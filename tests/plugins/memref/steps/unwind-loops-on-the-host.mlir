// STEP: runtime-calls:unwind-loops
func.func @f(%n: index, %at: index, %out: memref<index>) {
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    %scratch = memref.alloca(%n) : memref<?xindex>
    memref.store %i, %scratch[%c1] : memref<?xindex>
    %loaded = memref.load %scratch[%at] : memref<?xindex>
    memref.store %loaded, %out[] : memref<index>
  }
  return
}

// CHECK: scf.for
// CHECK:   %[[TOP:.*]] = llvm.intr.stacksave
// CHECK:   memref.alloca(
// CHECK:   llvm.intr.stackrestore %[[TOP]]

// STEP: lower:unwind-loops
// The descriptor of an unranked memref lies on the stack.
func.func private @rank(%any: memref<*xindex>) -> index attributes {no_inline} {
  %rank = memref.rank %any : memref<*xindex>
  return %rank : index
}

func.func @f(%n: index, %out: memref<index>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    scf.for %i = %c1 to %n step %c1 {
      %any = memref.cast %out : memref<index> to memref<*xindex>
      %rank = func.call @rank(%any) : (memref<*xindex>) -> index
      memref.store %rank, %out[] : memref<index>
    }
    gpu.terminator
  }
  return
}

// CHECK: scf.for
// CHECK:   %[[TOP:.*]] = llvm.intr.stacksave
// CHECK:   memref.cast
// CHECK:   llvm.intr.stackrestore %[[TOP]]

// STEP: memref:list-restricted
func.func @move(%a: memref<f32>, %b: memref<f32> {llvm.noalias}) {
  %x = memref.load %a[] : memref<f32>
  memref.store %x, %b[] : memref<f32>
  return
}

// CHECK: symbols[0] = Symbol(name='move'{{.*}} restricted=(1,)

// STEP: memref:note-writes
// Python may pass a read-only array for %from, and not for %to.
func.func @move(%from: memref<f32>, %to: memref<f32>) {
  %x = memref.load %from[] : memref<f32>
  memref.store %x, %to[] : memref<f32>
  return
}

// CHECK: symbols[0] = Symbol(name='move'{{.*}} unwritten=(0,)

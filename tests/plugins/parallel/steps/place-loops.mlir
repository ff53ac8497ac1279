// STEP: memref:place-loops
func.func @fill(%out: memref<8x32xf32>, %value: f32) {
  scf.forall (%i) in (8) {
    scf.forall (%j) in (32) {
      memref.store %value, %out[%i, %j] : memref<8x32xf32>
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}

// CHECK-NOT: scf.forall
// CHECK:     gpu.launch blocks({{.*}} = %c8{{.*}} threads({{.*}} = %c32
// CHECK:       memref.store

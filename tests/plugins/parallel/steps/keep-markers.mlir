// STEP: outline:keep-markers
func.func @fill(%out: memref<?x8xf32>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%out : memref<?x8xf32>)
  return
}

// CHECK:      derivations[fill_fill] = Derivation(role='whole', extents=(None, 8), lengths=()
// CHECK-SAME:   arguments=(0, 1, 2, 3)

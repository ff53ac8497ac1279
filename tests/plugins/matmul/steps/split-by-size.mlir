// STEP: outline:split-by-size
!m = memref<?x?xf32>
func.func @any(%a: !m, %b: !m, %c: !m) {
  linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
  return
}

// CHECK: scf.if
// CHECK:   scf.if
// CHECK:     gpu.launch {{.*}} function(@any_matmul)
// CHECK:   else
// CHECK:     gpu.launch {{.*}} function(@any_matmul_small)
// CHECK: else
// CHECK:   gpu.launch {{.*}} function(@any_matmul_thin)

// STEP: memref:open-softmaxes
func.func @rows(%x: memref<2x8xf32>, %y: memref<2x8xf32>, %n: index) {
  scf.forall (%i) in (%n) {
    linalg.softmax dimension(1) ins(%x : memref<2x8xf32>) outs(%y : memref<2x8xf32>)
  }
  return
}

// CHECK: scf.parallel
// CHECK:   scf.for
// CHECK:     arith.maximumf
// CHECK:   scf.for
// CHECK:     math.exp
// CHECK:   scf.for
// CHECK:     arith.divf

// STEP: transform:check-indices
func.func @gather(%table: memref<8xf32>, %positions: memref<4xindex>, %out: memref<4xf32>) {
  affine.for %i = 0 to 4 {
    %at = affine.load %positions[%i] : memref<4xindex>
    %value = memref.load %table[%at] : memref<8xf32>
    affine.store %value, %out[%i] : memref<4xf32>
  }
  return
}

// CHECK: %[[AT:.*]] = affine.load
// CHECK: %[[INSIDE:.*]] = arith.cmpi ult, %[[AT]], %c8
// CHECK: cf.assert %[[INSIDE]], "memref.load is out of bounds of memref<8xf32>"
// CHECK: memref.load %arg0[%[[AT]]]

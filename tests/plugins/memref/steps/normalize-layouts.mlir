// STEP: memref:normalize-layouts
!tiled = memref<16xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>>
!transposed = memref<2x3xf32, affine_map<(i, j) -> (j, i)>>

func.func @f(%tiled: !tiled, %transposed: !transposed) {
  affine.for %i = 0 to 16 {
    %value = affine.load %transposed[1, 2] : !transposed
    affine.store %value, %tiled[%i] : !tiled
  }
  return
}

// CHECK: func.func @f(%arg0: memref<4x4xf32>, %arg1: memref<2x3xf32, strided<[1, 2]>>)
// CHECK: affine.store %{{.*}}, %arg0[%[[I:.*]] floordiv 4, %[[I]] mod 4]

// STEP: memref:expand-dma
func.func @fetch(%from: memref<64xf32>, %to: memref<16xf32>, %at: index) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %tag = memref.alloca() : memref<1xi32>
  memref.dma_start %from[%at], %to[%c0], %c16, %tag[%c0]
      : memref<64xf32>, memref<16xf32>, memref<1xi32>
  memref.dma_wait %tag[%c0], %c16 : memref<1xi32>
  return
}

// CHECK-NOT: memref.alloca
// CHECK:     scf.for %[[I:.*]] = %{{.*}} to %c16
// CHECK:       %[[AT:.*]] = arith.addi %arg2, %[[I]]
// CHECK:       %[[X:.*]] = memref.load %arg0[%[[AT]]]
// CHECK:       memref.store %[[X]], %arg1
// CHECK-NOT: memref.dma_wait

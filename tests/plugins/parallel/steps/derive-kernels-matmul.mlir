// STEP: outline:derive-kernels
// A matmul with an epilogue is one kernel of structured ops, and its accumulator has no memory.
!t = tensor<32x32xf32>
func.func @layer(%a: !t, %b: !t, %c: !t) -> !t {
  %p = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %y = math.absf %p : !t
  return %y : !t
}

// CHECK:     memref.alloc
// CHECK-NOT: memref.alloc
// CHECK:     gpu.launch {{.*}} function(@layer_matmul)
// CHECK:       scf.execute_region
// CHECK:         %[[ACCUMULATOR:.*]] = builtin.unrealized_conversion_cast to memref<32x32xf32>
// CHECK:         linalg.generic {{.*}} outs(%[[ACCUMULATOR]]
// CHECK:         linalg.generic {{.*}}"reduction"{{.*}} outs(%[[ACCUMULATOR]]
// CHECK:         linalg.generic {{.*}} ins(%[[ACCUMULATOR]]
// CHECK:           math.absf
// CHECK-NOT: gpu.launch

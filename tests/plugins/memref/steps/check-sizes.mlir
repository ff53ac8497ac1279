// STEP: transform:check-sizes
func.func @add(%a: memref<?xf32>, %b: memref<?xf32>) {
  linalg.add ins(%a, %a : memref<?xf32>, memref<?xf32>) outs(%b : memref<?xf32>)
  return
}

// CHECK: %[[A:.*]] = memref.dim %arg0
// CHECK: %[[B:.*]] = memref.dim %arg1
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %[[B]], %[[A]]
// CHECK: cf.assert %[[SAME]], "linalg.add needs the size of its other operands on axis 0
// CHECK: linalg.add

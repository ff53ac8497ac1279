// STEP: transform:note-equal-sizes
// Axis 0 of argument 1 must be as long as axis 0 of argument 0.
func.func @add(%a: memref<?xf32>, %b: memref<?xf32>) {
  linalg.add ins(%a, %a : memref<?xf32>, memref<?xf32>) outs(%b : memref<?xf32>)
  return
}

// CHECK: func.func @add({{.*}}gpubuild.equal_sizes = [{{.*}}, array<i64: 1, 0, 0, 0>]

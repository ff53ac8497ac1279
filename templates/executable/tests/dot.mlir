// A test is a program. It passes if what it prints matches its check lines.
// It can call any public function of the project.
func.func private @dot(memref<?xf32>, memref<?xf32>) -> f32

memref.global "private" constant @sides : memref<2xf32> = dense<[3.0, 4.0]>

func.func @main() {
  %fixed = memref.get_global @sides : memref<2xf32>
  %sides = memref.cast %fixed : memref<2xf32> to memref<?xf32>
  %square = func.call @dot(%sides, %sides) : (memref<?xf32>, memref<?xf32>) -> f32
  // CHECK: 25
  vector.print %square : f32
  return
}

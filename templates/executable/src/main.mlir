// Defined in dot.mlir.
func.func private @dot(memref<?xf32>, memref<?xf32>) -> f32

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 1000 : index
  %two = arith.constant 2.0 : f32
  %x = memref.alloc(%n) : memref<?xf32>
  %y = memref.alloc(%n) : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %whole = arith.index_cast %i : index to i32
    %value = arith.sitofp %whole : i32 to f32
    memref.store %value, %x[%i] : memref<?xf32>
    memref.store %two, %y[%i] : memref<?xf32>
  }

  %result = func.call @dot(%x, %y) : (memref<?xf32>, memref<?xf32>) -> f32
  vector.print str "dot([0, 1, ..., 999], [2, 2, ..., 2]) = "
  vector.print %result : f32

  memref.dealloc %x : memref<?xf32>
  memref.dealloc %y : memref<?xf32>
  return
}

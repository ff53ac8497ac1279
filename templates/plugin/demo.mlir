// Prints the bits of 5 / 4 and of 5 / 3, as a kernel computes them.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %five = arith.constant 5.0 : f32
  %values = memref.alloca() : memref<2xf32>
  memref.store %five, %values[%c0] : memref<2xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %three = arith.constant 3.0 : f32
    %four = arith.constant 4.0 : f32
    %x = memref.load %values[%c0] : memref<2xf32>
    %quarter = arith.divf %x, %four : f32
    %third = arith.divf %x, %three : f32
    memref.store %quarter, %values[%c0] : memref<2xf32>
    memref.store %third, %values[%c1] : memref<2xf32>
    gpu.terminator
  }
  %results = vector.load %values[%c0] : memref<2xf32>, vector<2xf32>
  %bits = arith.bitcast %results : vector<2xf32> to vector<2xi32>
  vector.print %bits : vector<2xi32>
  return
}

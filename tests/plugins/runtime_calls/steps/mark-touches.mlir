// STEP: runtime-calls:mark-touches
// One touch before the loop covers all of its loads. After device work, the host needs another.
func.func @sum_and_clear(%m: memref<8xf32>) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %i = %c0 to %c8 step %c1 iter_args(%partial = %zero) -> f32 {
    %x = memref.load %m[%i] : memref<8xf32>
    %next = arith.addf %partial, %x : f32
    scf.yield %next : f32
  }
  gpu.memset %m, %zero : memref<8xf32>, f32
  %first = memref.load %m[%c0] : memref<8xf32>
  return %sum, %first : f32, f32
}

// CHECK:      call @gpubuild.stub.gb_touch{{.*}}%arg0)
// CHECK-NEXT: scf.for
// CHECK-NOT:    gb_touch
// CHECK:      gpu.memset
// CHECK:      call @gpubuild.stub.gb_touch{{.*}}%arg0)
// CHECK-NEXT: memref.load

// STEP: runtime-calls:printf
func.func @show(%x: f32) {
  gpu.printf "x = %g\n", %x : f32
  return
}

// CHECK: %[[DOUBLE:.*]] = arith.extf %arg0 : f32 to f64
// CHECK: llvm.call @printf(%{{.*}}, %[[DOUBLE]])
// CHECK: llvm.mlir.global private constant @{{.*}}("x = %g\0A\00")

// STEP: interface:check-symbols
// CHECK: main.mlir:[[@LINE+1]]: error: this declaration of `scale` disagrees with its definition
func.func private @scale(f64)
func.func @run(%x: f64) {
  call @scale(%x) : (f64) -> ()
  return
}

//--- other.mlir
func.func @scale(%x: f32) { return }

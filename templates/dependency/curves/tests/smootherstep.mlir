func.func private @smootherstep_f64(f64) -> f64

func.func @main() {
  %x = arith.constant 0.25 : f64
  %y = func.call @smootherstep_f64(%x) : (f64) -> f64
  // CHECK: 0.103516
  vector.print %y : f64
  return
}

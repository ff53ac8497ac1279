// STEP: transform:demote
// FLAGS: --set=stage.transform.demote-f64=true
// The arithmetic is in f32, and the signature keeps f64.
func.func @halve(%x: f64) -> f64 {
  %half = arith.constant 0.5 : f64
  %r = arith.mulf %x, %half : f64
  return %r : f64
}

// CHECK:      func.func @halve(%[[X:.*]]: f64) -> f64
// CHECK-NEXT:   %[[NARROW:.*]] = arith.truncf %[[X]] : f64 to f32
// CHECK-NEXT:   %[[HALF:.*]] = arith.constant 5.000000e-01 : f32
// CHECK-NEXT:   %[[R:.*]] = arith.mulf %[[NARROW]], %[[HALF]] : f32
// CHECK-NEXT:   arith.extf %[[R]] : f32 to f64

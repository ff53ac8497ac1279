// STEP: transform:reciprocals
func.func @quarter(%x: f32) -> f32 {
  %four = arith.constant 4.0 : f32
  %y = arith.divf %x, %four : f32
  return %y : f32
}

// CHECK: %[[FACTOR:.*]] = arith.constant 2.500000e-01 : f32
// CHECK: arith.mulf %{{.*}}, %[[FACTOR]]

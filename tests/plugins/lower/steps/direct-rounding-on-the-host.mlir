// STEP: runtime-calls:direct-rounding
// FLAGS: --set=stage.runtime-calls.directed-rounding=down
func.func @add(%x: f32, %y: f32) -> f32 {
  %sum = arith.addf %x, %y : f32
  return %sum : f32
}

// A sum moves only if it was rounded up, which its exact error tells.
// CHECK: %[[SUM:.*]] = arith.addf %arg0, %arg1
// CHECK: %[[LOWER:.*]] = arith.mulf %[[SUM]]
// CHECK: %[[ERROR:.*]] = arith.addf
// CHECK: %[[IS_OVER:.*]] = arith.cmpf olt, %[[ERROR]]
// CHECK: arith.select %[[IS_OVER]], %[[LOWER]], %[[SUM]]

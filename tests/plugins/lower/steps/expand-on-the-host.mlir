// STEP: runtime-calls:expand
func.func @grow(%x: f32, %n: index) -> f32 {
  %r = affine.for %i = 0 to %n iter_args(%y = %x) -> f32 {
    %next = math.expm1 %y : f32
    affine.yield %next : f32
  }
  return %r : f32
}

// CHECK: cf.cond_br
// CHECK: call @expm1f
// CHECK: cf.br

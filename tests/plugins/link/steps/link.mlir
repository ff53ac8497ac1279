// STEP: link:link
func.func @double(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}

// An ELF file with the export.
// CHECK:      outputs[binary] = 7f454c46
// CHECK-SAME: main_double

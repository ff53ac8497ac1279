// STEP: runtime-calls:emit-object
func.func @double(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}

// An ELF file, with the function and its entry.
// CHECK: object = 7f454c46
// CHECK-DAG: gb_public_double
// CHECK-DAG: gb_entry_double

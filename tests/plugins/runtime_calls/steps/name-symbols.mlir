// STEP: runtime-calls:name-symbols
// Only what C defines keeps its name, so this @read does not interpose on the C library's.
func.func private @cbrt(f64) -> f64
func.func private @helper(%x: f64) -> f64 attributes {no_inline} {
  %y = call @cbrt(%x) : (f64) -> f64
  return %y : f64
}
func.func @read(%x: f64) -> f64 {
  %y = call @helper(%x) : (f64) -> f64
  return %y : f64
}

// CHECK: func.func private @cbrt(
// CHECK: func.func private @gb_private_helper(
// CHECK:   call @cbrt(
// CHECK: func.func @gb_public_read(
// CHECK:   call @gb_private_helper(

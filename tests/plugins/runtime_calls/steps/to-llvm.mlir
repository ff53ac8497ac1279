// STEP: runtime-calls:to-llvm
// A public function also gets an entry, which takes its arguments and results through pointers.
func.func @double(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}

// CHECK: llvm.func @gb_public_double(%arg0: f32) -> f32
// CHECK:   llvm.fadd
// CHECK: llvm.func @gb_entry_double(%arg0: !llvm.ptr, %arg1: !llvm.ptr)
// CHECK:   %[[X:.*]] = llvm.load
// CHECK:   %[[Y:.*]] = llvm.call @gb_public_double(%[[X]])
// CHECK:   llvm.store %[[Y]]

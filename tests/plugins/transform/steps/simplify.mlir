// STEP: transform:simplify
// Constants fold, and a private function that nothing calls goes.
func.func private @unused() { return }

func.func @six() -> i32 {
  %two = arith.constant 2 : i32
  %three = arith.constant 3 : i32
  %r = arith.muli %two, %three : i32
  return %r : i32
}
// CHECK-NOT:   @unused
// CHECK-LABEL: func.func @six
// CHECK-NEXT:    %[[SIX:.*]] = arith.constant 6 : i32
// CHECK-NEXT:    return %[[SIX]]

// MLIR would drop a bare wait. Here it waits for everything, so it gets a token and stays.
func.func @wait() {
  gpu.wait
  return
}
// CHECK-LABEL: func.func @wait
// CHECK:         gpu.wait [%

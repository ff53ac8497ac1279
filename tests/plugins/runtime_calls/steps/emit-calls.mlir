// STEP: runtime-calls:emit-calls
// A token becomes an i64: `gb_after` gives the queue that follows tokens, and `gb_mark` a new token.
func.func @clear(%m: memref<8xf32>, %ok: i1) {
  %zero = arith.constant 0.0 : f32
  cf.assert %ok, "not ok"
  %filled = gpu.memset async %m, %zero : memref<8xf32>, f32
  gpu.wait [%filled]
  return
}

// CHECK: scf.if
// CHECK:   call @gb_assertion_failed(
// CHECK: %[[QUEUE:.*]] = call @gpubuild.stub.gb_after
// CHECK: call @gpubuild.stub.gb_fill{{.*}}(%[[QUEUE]],
// CHECK: %[[TOKEN:.*]] = call @gb_mark(%[[QUEUE]], {{.*}} -> i64
// CHECK: call @gpubuild.stub.gb_wait{{.*}}%[[TOKEN]])

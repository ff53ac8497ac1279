// STEP: runtime-calls:async
// The region becomes a coroutine, whose frame the runtime allocates so that a failure can free it.
func.func private @work()
func.func @run() {
  %done = async.execute {
    func.call @work() : () -> ()
    async.yield
  }
  async.await %done : !async.token
  return
}

// CHECK: func.func @gb_public_run()
// CHECK:   %[[DONE:.*]] = call @async_execute_fn()
// CHECK:   call @mlirAsyncRuntimeAwaitToken(%[[DONE]])
// CHECK: func.func private @async_execute_fn()
// CHECK:   llvm.call @_mlir_memref_to_llvm_aligned_alloc(
// CHECK:   call @mlirAsyncRuntimeExecute(
// CHECK:   call @work()

// STEP: outline:refuse-mpi
func.func @start() {
  // CHECK: main.mlir:[[@LINE+1]]: error: `mpi.init` is not supported
  mpi.init
  return
}

// STEP: memref:hide-device-functions
// A function that only a kernel can run leaves the host, and stays among the symbols.
func.func @lane() -> index {
  %lane = gpu.lane_id
  return %lane : index
}

// CHECK-NOT: func.func
// CHECK: symbols[0] = Symbol(name='lane', kind='device function'

//--- gpubuild.toml
project.targets = ["cpu"]

[library.main]
sources = ["main.mlir"]

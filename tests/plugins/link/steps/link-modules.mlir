// STEP: transform:link-modules
// A function that only a kernel can run leaves the host, and stays among the symbols.
func.func @lane() -> index {
  %lane = gpu.lane_id
  return %lane : index
}

// CHECK: func.func private @lane()
// CHECK: symbols[0] = Symbol(name='lane', kind='device function'

//--- gpubuild.toml
project.targets = ["cpu"]

[library.main]
sources = ["main.mlir"]

// STEP: memref:verify
// A step that comes after `bufferize` makes a tensor again.
func.func @f() { return }

// CHECK: error: `tensor.empty` was not bufferized

//--- gpubuild.toml
[project]
targets = ["cpu"]

[library.main]
sources = ["main.mlir"]

[[stage.memref.steps]]
name = "add-tensor"
after = ["bufferize"]
before = ["verify"]
command = ["sed", "s/return/%0 = tensor.empty() : tensor<4xf32> return/"]

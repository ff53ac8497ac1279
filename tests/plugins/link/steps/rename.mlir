// STEP: memref:rename
// A private function gives way to the new name.
func.func private @encode() attributes {no_inline} {
  vector.print str "private"
  return
}
func.func @forward() {
  call @encode() : () -> ()
  return
}

// CHECK: func.func private @encode_1()
// CHECK: func.func @encode()
// CHECK:   call @encode_1()

//--- gpubuild.toml
project.targets = ["cpu"]

[library.main]
sources = ["main.mlir"]
rename."main.mlir".forward = "encode"

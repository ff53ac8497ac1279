// STEP: transform:link-modules
// The loop may become a kernel, so the job stops to ask for `scale`, and not for `report`.
func.func private @scale(index)
func.func private @report()
func.func @run() {
  scf.forall (%i) in (8) {
    func.call @scale(%i) : (index) -> ()
  }
  call @report() : () -> ()
  return
}

// CHECK: summary[0][0] = run
// CHECK-NEXT: summary[1][0] = scale
// CHECK-NEXT: is_stopped = True

//--- gpubuild.toml
project.targets = ["cpu"]

[library.main]
sources = ["main.mlir"]

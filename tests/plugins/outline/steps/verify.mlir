// STEP: outline:verify
func.func @f() {
  builtin.module {
    // CHECK: main.mlir:[[@LINE+1]]: error: `gpu.binary` cannot be made into a kernel here
    gpu.binary @prebuilt [#gpu.object<#nvvm.target, "">]
  }
  return
}

// STEP: foreign:check-limits
// FLAGS: --target=sm_80 --target=sm_86
module attributes {gpu.container_module} {
  gpu.binary @prebuilt [#gpu.object<#nvvm.target,
    ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }">]
  func.func @f() {
    %c1 = arith.constant 1 : index
    %bytes = arith.constant 120000 : i32
    // CHECK: main.mlir:[[@LINE+1]]: error: kernel k needs 120,000 bytes of shared memory, {{.*}} sm_86 allows
    gpu.launch_func @prebuilt::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        dynamic_shared_memory_size %bytes
    return
  }
}

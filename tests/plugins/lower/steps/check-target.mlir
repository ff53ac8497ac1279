// STEP: foreign:check-target
// FLAGS: --target=vulkan
// CHECK: main.mlir:[[@LINE+1]]: error: the gpu.binary @prebuilt cannot serve the target vulkan
gpu.binary @prebuilt [#gpu.object<#nvvm.target, ".version 8.0\n.target sm_80\n.address_size 64">]

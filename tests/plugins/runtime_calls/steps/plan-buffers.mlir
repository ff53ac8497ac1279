// STEP: runtime-calls:plan-buffers
// FLAGS: --set stage.transform.fuse=false
// The intermediate tensor comes from the workspace, and the result is where the caller wants it.
!wide = tensor<64x32xf32>
!tall = tensor<32x64xf32>
func.func @transposed_exp(%x: !wide) -> !tall {
  %wide = tensor.empty() : !wide
  %tall = tensor.empty() : !tall
  %exp = linalg.exp ins(%x : !wide) outs(%wide : !wide) -> !wide
  %result = linalg.transpose ins(%exp : !wide) outs(%tall : !tall) permutation = [1, 0]
  return %result : !tall
}

// CHECK-NOT: memref.alloc
// CHECK: %[[EXP:.*]] = gpu.alloc () {gpubuild.scratch} : memref<64x32xf32>
// CHECK: gpu.launch_func
// CHECK: call @gpubuild.stub.gb_allocate_result
// CHECK: gpu.launch_func
// CHECK: gpu.dealloc %[[EXP]]

// STEP: runtime-calls:mark-lifetimes
// The runtime learns of each stack buffer and global that may reach a device.
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
func.func @upload(%device: memref<2xf32>) {
  %staging = memref.alloca() : memref<2xf32>
  %table = memref.get_global @table : memref<2xf32>
  gpu.memcpy %staging, %table : memref<2xf32>, memref<2xf32>
  gpu.memcpy %device, %staging : memref<2xf32>, memref<2xf32>
  return
}

// CHECK: %[[STAGING:.*]] = memref.alloca()
// CHECK: call @gpubuild.stub.gb_note_stack_buffer{{.*}}%[[STAGING]])
// CHECK: %[[TABLE:.*]] = memref.get_global
// CHECK: call @gpubuild.stub.gb_constant{{.*}}%[[TABLE]])
// CHECK-COUNT-2: gpu.memcpy
// CHECK: call @gpubuild.stub.gb_forget{{.*}}%[[STAGING]])
// CHECK-NEXT: return

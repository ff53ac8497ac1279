// STEP: outline:detach-foreign
module attributes {gpu.container_module} {
  gpu.module @scale {
    func.func private @run(memref<?xf32>) attributes {gpu.kernel}
  }
  gpu.binary @prebuilt [#gpu.object<#nvvm.target, "its code">]
  func.func @f(%x: memref<?xf32>, %n: index) {
    gpu.launch_func @scale::@run blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%x : memref<?xf32>)
    gpu.launch_func @prebuilt::@run blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
    return
  }
}

// Two kernels of one name get a symbol each.
// CHECK-NOT: gpu.binary
// CHECK: gpu.launch_func @gpubuild.foreign::@run.0
// CHECK: gpu.launch_func @gpubuild.foreign::@run.1
// CHECK: foreign_modules[0] = ForeignModule(name='scale', {{.*}}symbol='run.0'{{.*}}objects=None
// CHECK: foreign_modules[1] = ForeignModule(name='prebuilt', {{.*}}symbol='run.1'{{.*}}b'its code'

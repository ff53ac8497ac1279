// STEP: schedule:measure
gpu.module @kernels {
  gpu.func @buffers(%x: f32, %i: index)
      workgroup(%tile: memref<64xf32, 3>) private(%row: memref<8xf32, 5>) kernel {
    memref.store %x, %tile[%i] : memref<64xf32, 3>
    memref.store %x, %row[%i] : memref<8xf32, 5>
    gpu.return
  }
}

// CHECK: kernels[0] = Kernel(name='buffers', {{.*}} shared=256, private=32

// STEP: runtime-calls:skip-sequences
// The manifest unrolls the first loop to 65 launches. LLVM then optimizes only the second loop.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @step(%m: memref<8xf32>) kernel { gpu.return }
  }
  func.func @run(%m: memref<8xf32>) -> f32 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %zero = arith.constant 0.0 : f32
    affine.for %i = 0 to 65 {
      gpu.launch_func @kernels::@step blocks in (%c1, %c1, %c1) threads in (%c8, %c1, %c1)
          args(%m : memref<8xf32>)
    }
    %sum = scf.for %i = %c0 to %c8 step %c1 iter_args(%partial = %zero) -> f32 {
      %x = memref.load %m[%i] : memref<8xf32>
      %next = arith.addf %partial, %x : f32
      scf.yield %next : f32
    }
    return %sum : f32
  }
}

// CHECK: func.func private @gpubuild.loop.0.gb_public_run(
// CHECK:   scf.for
// CHECK: func.func @gb_public_run({{.*}}passthrough = ["noinline", "optnone"]
// CHECK-COUNT-65: gpu.launch_func
// CHECK:   call @gpubuild.loop.0.gb_public_run(

//--- gpubuild.toml
project.targets = ["cpu"]
library.main.sources = ["main.mlir"]

[[stage.transform.steps]]
name = "unroll"
passes = ["func.func(affine-loop-unroll{unroll-factor=-1})"]
before = ["simplify"]

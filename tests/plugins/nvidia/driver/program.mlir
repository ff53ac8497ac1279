// Every kind of memory and launch, for test_executable.py.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @scale(%factor: f32, %data: memref<?xf32>, %flag: i8) kernel {
      %i = gpu.thread_id x
      %old = memref.load %data[%i] : memref<?xf32>
      %extra = arith.sitofp %flag : i8 to f32
      %scaled = arith.mulf %old, %factor : f32
      %new = arith.addf %scaled, %extra : f32
      memref.store %new, %data[%i] : memref<?xf32>
      gpu.return
    }
  }

  func.func @main() {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %large = arith.constant 65536 : i32
    %factor = arith.constant 1.5 : f32
    %flag = arith.constant 3 : i8

    %device = gpu.alloc(%c4) : memref<?xf32>
    %shared = gpu.alloc host_shared (%c4) : memref<?xf32>
    %registered = memref.alloc(%c4) : memref<?xf32>
    %unranked = memref.cast %registered : memref<?xf32> to memref<*xf32>
    gpu.host_register %unranked : memref<*xf32>

    %start = gpu.wait async
    %filled = gpu.memset async [%start] %device, %factor : memref<?xf32>, f32
    %scaled = gpu.launch_func async [%filled] @kernels::@scale
        blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%factor : f32, %device : memref<?xf32>, %flag : i8)
    gpu.wait [%scaled]
    gpu.launch_func @kernels::@scale blocks in (%c1, %c2, %c1) threads in (%c4, %c1, %c1)
        dynamic_shared_memory_size %large
        args(%factor : f32, %shared : memref<?xf32>, %flag : i8)
    gpu.launch_func @kernels::@scale clusters in (%c2, %c1, %c1)
        blocks in (%c4, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%factor : f32, %registered : memref<?xf32>, %flag : i8)

    %host = memref.alloc(%c4) : memref<?xf32>
    gpu.memcpy %host, %device : memref<?xf32>, memref<?xf32>
    %printed = memref.cast %host : memref<?xf32> to memref<*xf32>
    call @printMemrefF32(%printed) : (memref<*xf32>) -> ()

    gpu.host_unregister %unranked : memref<*xf32>
    gpu.dealloc %shared : memref<?xf32>
    gpu.dealloc %device : memref<?xf32>
    memref.dealloc %registered : memref<?xf32>
    memref.dealloc %host : memref<?xf32>
    return
  }

  func.func private @printMemrefF32(memref<*xf32>)
}

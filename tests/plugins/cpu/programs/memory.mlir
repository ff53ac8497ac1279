// Each line that a thread prints starts with a tag, and goes on with numbers.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    // 64 elements leave the allocation no padding, so lanes that are masked off lie past it.
    gpu.func @masks(%data: memref<64xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %c61 = arith.constant 61 : index
      %values = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
      %none = arith.constant dense<100> : vector<4xi32>
      %places = arith.constant dense<[63, 61, 62, 9999]> : vector<4xi32>
      %front = arith.constant dense<[0, 1, 2, 9999]> : vector<4xi32>
      %gaps = arith.constant dense<[true, false, true, true]> : vector<4xi1>
      %mask = vector.create_mask %c3 : vector<4xi1>
      vector.maskedstore %data[%c61], %mask, %values : memref<64xi32>, vector<4xi1>, vector<4xi32>
      %a = vector.maskedload %data[%c61], %mask, %none
          : memref<64xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      %b = vector.gather %data[%c0][%places], %mask, %none
          : memref<64xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      %c = vector.expandload %data[%c61], %gaps, %none
          : memref<64xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      vector.scatter %data[%c0][%front], %mask, %b
          : memref<64xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32>
      %d = vector.load %data[%c0] : memref<64xi32>, vector<4xi32>
      func.call @show(%a) : (vector<4xi32>) -> ()
      func.call @show(%b) : (vector<4xi32>) -> ()
      func.call @show(%c) : (vector<4xi32>) -> ()
      func.call @show(%d) : (vector<4xi32>) -> ()
      gpu.return
    }

    func.func private @show(%v: vector<4xi32>) {
      %a = vector.extract %v[0] : i32 from vector<4xi32>
      %b = vector.extract %v[1] : i32 from vector<4xi32>
      %c = vector.extract %v[2] : i32 from vector<4xi32>
      %d = vector.extract %v[3] : i32 from vector<4xi32>
      gpu.printf "vector %d %d %d %d\n", %a, %b, %c, %d : i32, i32, i32, i32
      return
    }

    memref.global "private" constant @primes : memref<4xi32> = dense<[2, 3, 5, 7]>

    // From a constant to the heap, to a stack buffer sized at run time, and to the device.
    gpu.func @memcpy(%data: memref<64xi32>, %count: index) kernel {
      %c0 = arith.constant 0 : index
      %primes = memref.get_global @primes : memref<4xi32>
      %heap = memref.alloc(%count) : memref<?xi32>
      %stack = memref.alloca(%count) : memref<?xi32>
      %front = memref.subview %data[0][4][1] : memref<64xi32> to memref<4xi32, strided<[1]>>
      memref.copy %primes, %heap : memref<4xi32> to memref<?xi32>
      memref.copy %heap, %stack : memref<?xi32> to memref<?xi32>
      memref.copy %stack, %front : memref<?xi32> to memref<4xi32, strided<[1]>>
      memref.dealloc %heap : memref<?xi32>
      %v = vector.load %data[%c0] : memref<64xi32>, vector<4xi32>
      %last = vector.extract %v[3] : i32 from vector<4xi32>
      gpu.printf "copied %d\n", %last : i32
      gpu.return
    }

    gpu.func @add(%f: memref<f32>, %h: memref<f16>, %b: memref<bf16>) kernel {
      %one = arith.constant 1.0 : f32
      %half = arith.constant 1.0 : f16
      %brain = arith.constant 1.0 : bf16
      %0 = memref.atomic_rmw addf %one, %f[] : (f32, memref<f32>) -> f32
      %1 = memref.atomic_rmw addf %half, %h[] : (f16, memref<f16>) -> f16
      %2 = memref.atomic_rmw addf %brain, %b[] : (bf16, memref<bf16>) -> bf16
      gpu.return
    }

    gpu.func @sums(%f: memref<f32>, %h: memref<f16>, %b: memref<bf16>) kernel {
      %0 = memref.load %f[] : memref<f32>
      %1 = memref.load %h[] : memref<f16>
      %2 = memref.load %b[] : memref<bf16>
      gpu.printf "sums %f %f %f\n", %0, %1, %2 : f32, f16, bf16
      gpu.return
    }

    gpu.func @divide(%a: i32, %b: i32) kernel {
      %0 = arith.divsi %a, %b : i32
      %1 = arith.remsi %a, %b : i32
      %2 = arith.divui %a, %b : i32
      %va = vector.broadcast %a : i32 to vector<4xi32>
      %vb = vector.broadcast %b : i32 to vector<4xi32>
      %v = arith.divsi %va, %vb : vector<4xi32>
      %3 = vector.extract %v[2] : i32 from vector<4xi32>
      gpu.printf "quotients %d %d %u %d\n", %0, %1, %2, %3 : i32, i32, i32, i32
      gpu.return
    }

    gpu.func @far(%data: memref<?xi8>, %at: index) kernel {
      %c7 = arith.constant 7 : i8
      %fresh = memref.load %data[%at] : memref<?xi8>
      %new = arith.addi %fresh, %c7 : i8
      memref.store %new, %data[%at] : memref<?xi8>
      gpu.printf "far %d %d\n", %fresh, %new : i8, i8
      gpu.return
    }
  }

  func.func @main() {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c50 = arith.constant 50 : index
    %data = gpu.alloc() : memref<64xi32>
    gpu.launch_func @kernels::@masks blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%data : memref<64xi32>)
    gpu.launch_func @kernels::@memcpy blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%data : memref<64xi32>, %c4 : index)

    %f = gpu.alloc() : memref<f32>
    %h = gpu.alloc() : memref<f16>
    %b = gpu.alloc() : memref<bf16>
    %f0 = arith.constant 0.5 : f32
    %h0 = arith.constant 1.0 : f16
    %b0 = arith.constant 2.0 : bf16
    gpu.memset %f, %f0 : memref<f32>, f32
    gpu.memset %h, %h0 : memref<f16>, f16
    gpu.memset %b, %b0 : memref<bf16>, bf16
    gpu.launch_func @kernels::@add blocks in (%c50, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%f : memref<f32>, %h : memref<f16>, %b : memref<bf16>)
    gpu.launch_func @kernels::@sums blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%f : memref<f32>, %h : memref<f16>, %b : memref<bf16>)

    %zero = arith.constant 0 : i32
    %seven = arith.constant 7 : i32
    %minus_one = arith.constant -1 : i32
    %lowest = arith.constant -2147483648 : i32
    gpu.launch_func @kernels::@divide blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%seven : i32, %minus_one : i32)
    gpu.launch_func @kernels::@divide blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%seven : i32, %zero : i32)
    gpu.launch_func @kernels::@divide blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%lowest : i32, %minus_one : i32)

    %size = arith.constant 6000000000 : index
    %last = arith.subi %size, %c1 : index
    %huge = gpu.alloc(%size) : memref<?xi8>
    gpu.launch_func @kernels::@far blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%huge : memref<?xi8>, %last : index)
    gpu.dealloc %huge : memref<?xi8>
    return
  }
}

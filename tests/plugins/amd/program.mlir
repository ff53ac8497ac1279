// Each thing that AMD's lowering does in its own way.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    memref.global "private" constant @table : memref<3xi32> = dense<[10, 20, 30]>

    gpu.func @mixed(%flag: i1, %small: i8, %half: f16, %wide: i128, %pair: vector<3xi16>,
                    %out: memref<?xi32>)
        workgroup(%fixed: memref<3xi32, #gpu.address_space<workgroup>>)
        private(%own: memref<3xi32, #gpu.address_space<private>>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %t = gpu.thread_id x
      %size = gpu.block_dim x
      %blocks = gpu.grid_dim y
      %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      %words = memref.view %bytes[%c0][%size]
          : memref<?xi8, #gpu.address_space<workgroup>>
          to memref<?xi32, #gpu.address_space<workgroup>>
      %table = memref.get_global @table : memref<3xi32>
      scf.for %k = %c0 to %c3 step %c1 {
        %entry = memref.load %table[%k] : memref<3xi32>
        memref.store %entry, %own[%k] : memref<3xi32, #gpu.address_space<private>>
        memref.store %entry, %fixed[%k] : memref<3xi32, #gpu.address_space<workgroup>>
      }
      %scaled = arith.muli %t, %blocks : index
      %number = arith.index_cast %scaled : index to i32
      memref.store %number, %words[%t] : memref<?xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %opposite = affine.apply affine_map<()[t, n] -> (n - 1 - t)>()[%t, %size]
      %pick = arith.remui %t, %c3 : index
      %a = memref.load %words[%opposite] : memref<?xi32, #gpu.address_space<workgroup>>
      %b = memref.load %own[%pick] : memref<3xi32, #gpu.address_space<private>>
      %c = memref.load %fixed[%pick] : memref<3xi32, #gpu.address_space<workgroup>>
      %d = arith.extsi %small : i8 to i32
      %e = arith.fptosi %half : f16 to i32
      %shift = arith.constant 100 : i128
      %top = arith.shrui %wide, %shift : i128
      %f = arith.trunci %top : i128 to i32
      %last = vector.extract %pair[2] : i16 from vector<3xi16>
      %g = arith.extsi %last : i16 to i32
      %all = vector.from_elements %a, %b, %c, %d, %e, %f, %g : vector<7xi32>
      %sum = vector.reduction <add>, %all : vector<7xi32> into i32
      %result = arith.select %flag, %sum, %d : i32
      memref.store %result, %out[%t] : memref<?xi32>
      gpu.return
    }

    func.func @checked(%i: index) -> index {
      %bad = arith.constant 70 : index
      %fine = arith.cmpi ne, %i, %bad : index
      cf.assert %fine, "not seventy"
      return %i : index
    }

    // A store after the assertion would fault, since it is far outside the buffer.
    gpu.func @failing(%out: memref<?xi32>) kernel {
      %t = gpu.thread_id x
      %i = func.call @checked(%t) : (index) -> index
      %far = affine.apply affine_map<()[i] -> ((i floordiv 70) * 1099511627776)>()[%i]
      %zero = arith.constant 0 : i32
      memref.store %zero, %out[%far] : memref<?xi32>
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c71 = arith.constant 71 : index
    %c600 = arith.constant 600 : index
    %bytes = arith.constant 2400 : i32
    %flag = arith.constant true
    %small = arith.constant -3 : i8
    %half = arith.constant 500.0 : f16
    %wide = arith.constant 0x70000000000000000000000001 : i128
    %pair = arith.constant dense<[1, 2, 4000]> : vector<3xi16>
    %out = memref.alloc(%c600) : memref<?xi32>
    scf.for %threads = %c2 to %c600 step %c71 {
      gpu.launch_func @kernels::@mixed blocks in (%c1, %c2, %c1) threads in (%threads, %c1, %c1)
          dynamic_shared_memory_size %bytes
          args(%flag : i1, %small : i8, %half : f16, %wide : i128, %pair : vector<3xi16>,
               %out : memref<?xi32>)
      %first = vector.load %out[%c0] : memref<?xi32>, vector<2xi32>
      vector.print %first : vector<2xi32>
    }
    gpu.launch_func @kernels::@failing blocks in (%c1, %c1, %c1) threads in (%c71, %c1, %c1)
        args(%out : memref<?xi32>)
    return
  }
}

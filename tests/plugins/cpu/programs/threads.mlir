// Each line that a thread prints starts with a tag, and goes on with integers.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @registers() kernel {
      %tx = nvvm.read.ptx.sreg.tid.x : i32
      %ty = nvvm.read.ptx.sreg.tid.y : i32
      %tz = nvvm.read.ptx.sreg.tid.z : i32
      %bx = nvvm.read.ptx.sreg.ctaid.x : i32
      %by = nvvm.read.ptx.sreg.ctaid.y : i32
      %bz = nvvm.read.ptx.sreg.ctaid.z : i32
      %lane = nvvm.read.ptx.sreg.laneid : i32
      %warp = nvvm.read.ptx.sreg.warpid : i32
      %ny = nvvm.read.ptx.sreg.ntid.y : i32
      %gx = nvvm.read.ptx.sreg.nctaid.x : i32
      %cx = nvvm.read.ptx.sreg.clusterid.x : i32
      %cz = nvvm.read.ptx.sreg.cluster.ctaid.z : i32
      %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
      %ranks = nvvm.read.ptx.sreg.cluster.nctarank : i32
      %ncy = nvvm.read.ptx.sreg.nclusterid.y : i32
      %lt = nvvm.read.ptx.sreg.lanemask.lt : i32
      %le = nvvm.read.ptx.sreg.lanemask.le : i32
      %gt = nvvm.read.ptx.sreg.lanemask.gt : i32
      gpu.printf "ids %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %u %u %u\n",
          %bz, %by, %bx, %tz, %ty, %tx, %warp, %lane, %ny, %gx, %cx, %cz, %rank, %ranks, %ncy,
          %lt, %le, %gt
          : i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32
      gpu.return
    }

    gpu.func @shuffles(%offset: i32, %clamp: i32) kernel {
      %all = arith.constant -1 : i32
      %t = nvvm.read.ptx.sreg.tid.x : i32
      %real = arith.sitofp %t : i32 to f32
      %bfly = nvvm.shfl.sync bfly %all, %t, %offset, %clamp : i32 -> i32
      %idx = nvvm.shfl.sync idx %all, %real, %offset, %clamp : f32 -> f32
      %pair = nvvm.shfl.sync down %all, %t, %offset, %clamp {return_value_and_is_valid}
          : i32 -> !llvm.struct<(i32, i1)>
      %down = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i1)>
      %flag = llvm.extractvalue %pair[1] : !llvm.struct<(i32, i1)>
      %valid = arith.extui %flag : i1 to i32
      %segments = arith.constant 0x1F00 : i32
      %floor = arith.andi %clamp, %segments : i32
      %up = nvvm.shfl.sync up %all, %t, %offset, %floor : i32 -> i32
      gpu.printf "shuffle %d %d %d %d %.0f %d %d %d\n", %offset, %clamp, %t, %bfly, %idx, %down,
          %valid, %up : i32, i32, i32, i32, f32, i32, i32, i32
      gpu.return
    }

    gpu.func @narrow() kernel {
      %c1 = arith.constant 1 : i32
      %c16 = arith.constant 16 : i32
      %t = nvvm.read.ptx.sreg.tid.x : i32
      %value, %valid = gpu.shuffle xor %t, %c1, %c16 : i32
      scf.if %valid {
        gpu.printf "narrow %d\n", %value : i32
      }
      gpu.return
    }

    // Even and odd lanes form groups of their own.
    gpu.func @groups() kernel {
      %c1 = arith.constant 1 : i32
      %c7 = arith.constant 7 : i32
      %c20 = arith.constant 20 : i32
      %evens = arith.constant 0x55555555 : i32
      %t = nvvm.read.ptx.sreg.tid.x : i32
      %odd = arith.andi %t, %c1 : i32
      %mask = arith.shli %evens, %odd : i32
      %p = arith.cmpi ne, %t, %c7 : i32
      %ballot = nvvm.vote.sync ballot %mask, %p -> i32
      %all = nvvm.vote.sync all %mask, %p -> i1
      %any = nvvm.vote.sync any %mask, %p -> i1
      %uni = nvvm.vote.sync uni %mask, %p -> i1
      %seventh = arith.divui %t, %c7 : i32
      %wide = arith.extui %seventh : i32 to i64
      %same = nvvm.match.sync any %mask, %wide : i64 -> i32
      %pair = nvvm.match.sync all %mask, %odd : i32 -> !llvm.struct<(i32, i1)>
      %agree = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i1)>
      %v = arith.subi %t, %c20 : i32
      %sum = nvvm.redux.sync add %v, %mask : i32 -> i32
      %min = nvvm.redux.sync min %v, %mask : i32 -> i32
      %umin = nvvm.redux.sync umin %v, %mask : i32 -> i32
      nvvm.bar.warp.sync %mask : i32
      %leader = nvvm.elect.sync %mask -> i1
      %flags = vector.from_elements %all, %any, %uni, %leader : vector<4xi1>
      %nibble = llvm.bitcast %flags : vector<4xi1> to i4
      %bits = arith.extui %nibble : i4 to i32
      gpu.printf "group %d %u %u %u %d %d %d %d\n", %t, %ballot, %same, %agree, %sum, %min, %umin,
          %bits : i32, i32, i32, i32, i32, i32, i32, i32
      gpu.return
    }

    gpu.func @barriers() workgroup(%fixed: memref<1024xi32, 3>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c1023 = arith.constant 1023 : index
      %c5 = arith.constant 5 : i32
      %t = gpu.thread_id x
      %other = arith.subi %c1023, %t : index
      %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      %dynamic = memref.view %bytes[%c0][] : memref<?xi8, #gpu.address_space<workgroup>>
          to memref<50000xi32, #gpu.address_space<workgroup>>
      %fresh = memref.load %fixed[%t] : memref<1024xi32, 3>
      %own = arith.index_cast %t : index to i32
      %five_times = arith.muli %own, %c5 : i32
      memref.store %own, %fixed[%t] : memref<1024xi32, 3>
      memref.store %five_times, %dynamic[%t] : memref<50000xi32, #gpu.address_space<workgroup>>
      gpu.barrier
      %a = memref.load %fixed[%other] : memref<1024xi32, 3>
      %b = memref.load %dynamic[%other] : memref<50000xi32, #gpu.address_space<workgroup>>
      %p = arith.remui %own, %c5 : i32
      %count = nvvm.barrier #nvvm.reduction<popc> %p -> i32
      %and = nvvm.barrier #nvvm.reduction<and> %p -> i32
      %or = nvvm.barrier #nvvm.reduction<or> %p -> i32
      gpu.printf "barrier %d %d %d %d %d %d %d\n", %own, %fresh, %a, %b, %count, %and, %or
          : i32, i32, i32, i32, i32, i32, i32
      gpu.return
    }

    llvm.mlir.global internal @mailbox() {addr_space = 3 : i32} : !llvm.struct<(i8, i64)>

    // Each block reads what the next in its cluster left in shared memory.
    gpu.func @neighbours() kernel {
      %c1 = arith.constant 1 : i32
      %block = nvvm.read.ptx.sreg.ctaid.x : i32
      %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
      %box = llvm.mlir.addressof @mailbox : !llvm.ptr<3>
      %own = llvm.getelementptr %box[0, 1] : (!llvm.ptr<3>) -> !llvm.ptr<3>, !llvm.struct<(i8, i64)>
      llvm.store %block, %own : i32, !llvm.ptr<3>
      nvvm.cluster.arrive
      nvvm.cluster.wait
      %next = arith.xori %rank, %c1 : i32
      %theirs = nvvm.mapa %own, %next : !llvm.ptr<3> -> !llvm.ptr<7>
      %value = llvm.load %theirs : !llvm.ptr<7> -> i32
      gpu.printf "neighbour %d %d\n", %block, %value : i32, i32
      gpu.return
    }

    llvm.mlir.global internal @turn(39 : i32) {addr_space = 1 : i32} : i32

    // The last thread goes first, and each other one spins until its turn.
    gpu.func @turns() kernel {
      %c1 = arith.constant 1 : i32
      %t = nvvm.read.ptx.sreg.tid.x : i32
      %turn = llvm.mlir.addressof @turn : !llvm.ptr<1>
      scf.while : () -> () {
        %now = llvm.load volatile %turn : !llvm.ptr<1> -> i32
        %wait = arith.cmpi ne, %now, %t : i32
        scf.condition(%wait)
      } do {
        scf.yield
      }
      gpu.printf "turn %d\n", %t : i32
      nvvm.memory.barrier #nvvm.mem_scope<gpu>
      nvvm.nanosleep %c1
      %old = llvm.atomicrmw sub %turn, %c1 syncscope("device") acq_rel : !llvm.ptr<1>, i32
      gpu.return
    }

    gpu.func @exits() kernel {
      %c3 = arith.constant 3 : i32
      %t = nvvm.read.ptx.sreg.tid.x : i32
      %late = arith.cmpi uge, %t, %c3 : i32
      scf.if %late {
        nvvm.exit
      }
      gpu.barrier
      gpu.printf "stayed %d\n", %t : i32
      gpu.return
    }
  }

  func.func @main() {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c7 = arith.constant 7 : index
    %c32 = arith.constant 32 : index
    %c40 = arith.constant 40 : index
    %c64 = arith.constant 64 : index
    %c1024 = arith.constant 1024 : index
    %bytes = arith.constant 200000 : i32
    %three = arith.constant 3 : i32
    %five = arith.constant 5 : i32
    %whole = arith.constant 0x1F : i32
    %eights = arith.constant 0x181F : i32
    gpu.launch_func @kernels::@registers clusters in (%c2, %c1, %c2)
        blocks in (%c4, %c3, %c2) threads in (%c7, %c3, %c2)
    gpu.launch_func @kernels::@shuffles blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%five : i32, %whole : i32)
    gpu.launch_func @kernels::@shuffles blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
        args(%three : i32, %eights : i32)
    gpu.launch_func @kernels::@narrow blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1)
    gpu.launch_func @kernels::@groups blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1)
    gpu.launch_func @kernels::@barriers blocks in (%c3, %c1, %c1) threads in (%c1024, %c1, %c1)
        dynamic_shared_memory_size %bytes
    gpu.launch_func @kernels::@neighbours clusters in (%c2, %c1, %c1)
        blocks in (%c4, %c1, %c1) threads in (%c1, %c1, %c1)
    gpu.launch_func @kernels::@turns blocks in (%c1, %c1, %c1) threads in (%c40, %c1, %c1)
    gpu.launch_func @kernels::@exits blocks in (%c1, %c1, %c1) threads in (%c40, %c1, %c1)
    return
  }
}

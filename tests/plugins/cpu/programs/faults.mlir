// The kernel goes wrong in the way that the environment variable WAY picks.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.mlir.global internal constant @fixed(1 : i32) {addr_space = 4 : i32} : i32
    llvm.mlir.global internal constant @text("odd\00")
    llvm.func @__assertfail(!llvm.ptr, !llvm.ptr, i32, !llvm.ptr, i64)

    func.func private @descend(%depth: index) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %frame = memref.alloca() : memref<1024xindex>
      %slot = arith.andi %depth, %c1 : index
      memref.store %depth, %frame[%slot] : memref<1024xindex>
      %done = arith.cmpi eq, %depth, %c0 : index
      %below = scf.if %done -> index {
        scf.yield %c0 : index
      } else {
        %less = arith.subi %depth, %c1 : index
        %r = func.call @descend(%less) : (index) -> index
        scf.yield %r : index
      }
      %again = arith.andi %below, %c1 : index
      %kept = memref.load %frame[%again] : memref<1024xindex>
      return %kept : index
    }

    gpu.func @wrong(%way: index, %data: memref<64xi32>, %far: index)
        workgroup(%tile: memref<32xi32, 3>) kernel {
      %own = memref.alloca() : memref<4xi32>
      %c0 = arith.constant 0 : index
      %c33 = arith.constant 33 : index
      %one = arith.constant 1 : i32
      %t = gpu.thread_id x
      %early = arith.cmpi ult, %t, %c33 : index
      scf.index_switch %way
      case 0 {
        memref.store %one, %data[%far] : memref<64xi32>
        scf.yield
      }
      case 1 {
        memref.store %one, %tile[%t] : memref<32xi32, 3>
        %first = memref.load %tile[%c0] : memref<32xi32, 3>
        memref.store %first, %data[%t] : memref<64xi32>
        scf.yield
      }
      case 2 {
        memref.store %one, %own[%t] : memref<4xi32>
        %first = memref.load %own[%c0] : memref<4xi32>
        memref.store %first, %data[%t] : memref<64xi32>
        scf.yield
      }
      case 3 {
        %v = vector.broadcast %one : i32 to vector<4xi32>
        vector.store %v, %data[%t] {alignment = 16} : memref<64xi32>, vector<4xi32>
        scf.yield
      }
      case 4 {
        scf.if %early {
          gpu.barrier
        }
        scf.yield
      }
      case 5 {
        scf.if %early {
          gpu.barrier
          memref.store %one, %data[%c0] : memref<64xi32>
        } else {
          gpu.barrier
        }
        scf.yield
      }
      case 6 {
        "llvm.intr.trap"() : () -> ()
        scf.yield
      }
      case 7 {
        %large = memref.alloca(%far) : memref<?xi32>
        memref.store %one, %large[%t] : memref<?xi32>
        %first = memref.load %large[%c0] : memref<?xi32>
        memref.store %first, %data[%t] : memref<64xi32>
        scf.yield
      }
      case 8 {
        %depth = func.call @descend(%far) : (index) -> index
        gpu.printf "%lld\n", %depth : index
        scf.yield
      }
      case 9 {
        %constant = llvm.mlir.addressof @fixed : !llvm.ptr<4>
        %fixed = llvm.addrspacecast %constant : !llvm.ptr<4> to !llvm.ptr
        llvm.inline_asm has_side_effects "st.b32 [$0], 0;", "l" %fixed : (!llvm.ptr) -> ()
        scf.yield
      }
      case 11 {
        %text = llvm.mlir.addressof @text : !llvm.ptr
        %size = arith.constant 1 : i64
        llvm.call @__assertfail(%text, %text, %one, %text, %size)
            : (!llvm.ptr, !llvm.ptr, i32, !llvm.ptr, i64) -> ()
        scf.yield
      }
      case 10 {
        cf.assert %early, "only the first threads may pass"
        gpu.barrier
        scf.yield
      }
      default {
      }
      gpu.return
    }
  }

  func.func private @getenv(!llvm.ptr) -> !llvm.ptr
  func.func private @atol(!llvm.ptr) -> index
  llvm.mlir.global internal constant @variable("WAY\00")

  func.func @main() {
    %c1 = arith.constant 1 : index
    %c34 = arith.constant 34 : index
    %far = arith.constant 1000000 : index
    %name = llvm.mlir.addressof @variable : !llvm.ptr
    %text = func.call @getenv(%name) : (!llvm.ptr) -> !llvm.ptr
    %way = func.call @atol(%text) : (!llvm.ptr) -> index
    %data = gpu.alloc() : memref<64xi32>
    gpu.launch_func @kernels::@wrong blocks in (%c1, %c1, %c1) threads in (%c34, %c1, %c1)
        args(%way : index, %data : memref<64xi32>, %far : index)
    gpu.dealloc %data : memref<64xi32>
    return
  }
}

// The names of MLIR's support libraries as compiled code calls them, for test_program.py.
func.func private @fillResource2DInt8(memref<?x?xi8>, i8)
func.func private @fillResource1DFloat(memref<?xf32>, f32) attributes {llvm.emit_c_interface}
func.func private @printMemrefI8(memref<*xi8>)
func.func private @printMemref1dF32(memref<?xf32>)
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64
func.func private @mgpuMemGetDeviceMemRef1dFloat(memref<?xf32>) -> memref<?xf32>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c100 = arith.constant 100 : index

  %letter = arith.constant 120 : i8
  %letters = memref.alloc(%c1, %c2) : memref<?x?xi8>
  call @fillResource2DInt8(%letters, %letter) : (memref<?x?xi8>, i8) -> ()
  %any_letters = memref.cast %letters : memref<?x?xi8> to memref<*xi8>
  call @printMemrefI8(%any_letters) : (memref<*xi8>) -> ()

  %third = arith.constant 0.333333 : f32
  %reals = memref.alloc(%c2) : memref<?xf32>
  call @fillResource1DFloat(%reals, %third) : (memref<?xf32>, f32) -> ()
  %any_reals = memref.cast %reals : memref<?xf32> to memref<*xf32>
  gpu.host_register %any_reals : memref<*xf32>
  %mapped = call @mgpuMemGetDeviceMemRef1dFloat(%reals) : (memref<?xf32>) -> memref<?xf32>
  call @printMemref1dF32(%mapped) : (memref<?xf32>) -> ()
  %differences = call @verifyMemRefF32(%any_reals, %any_reals)
      : (memref<*xf32>, memref<*xf32>) -> i64
  vector.print %differences : i64

  %pair = vector.load %reals[%c0] : memref<?xf32>, vector<2xf32>
  %halves = arith.truncf %pair : vector<2xf32> to vector<2xf16>
  %brains = arith.truncf %pair : vector<2xf32> to vector<2xbf16>
  vector.print %halves : vector<2xf16>
  vector.print %brains : vector<2xbf16>

  %squares = memref.alloc() : memref<100xindex>
  %group = async.create_group %c100 : !async.group
  scf.for %i = %c0 to %c100 step %c1 {
    %token = async.execute {
      %square = arith.muli %i, %i : index
      memref.store %square, %squares[%i] : memref<100xindex>
      async.yield
    }
    %rank = async.add_to_group %token, %group : !async.token
  }
  %done, %future = async.execute -> !async.value<index> {
    async.await_all %group
    %total = scf.for %i = %c0 to %c100 step %c1 iter_args(%sum = %c0) -> index {
      %square = memref.load %squares[%i] : memref<100xindex>
      %next = arith.addi %sum, %square : index
      scf.yield %next : index
    }
    async.yield %total : index
  }
  %total = async.await %future : !async.value<index>
  vector.print %total : index
  return
}

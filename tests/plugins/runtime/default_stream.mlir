memref.global "private" constant @table : memref<4xi32> = dense<[7, 7, 7, 7]>

func.func private @produce(!llvm.ptr)
func.func private @produce_memref(memref<4xi32>) attributes {llvm.emit_c_interface}

func.func @peek(%data: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %first = memref.load %data[%c0] : memref<?xi32>
  return %first : i32
}

func.func @peek_pointer(%data: !llvm.ptr) -> i32 {
  %first = llvm.load %data : !llvm.ptr -> i32
  return %first : i32
}

func.func @after_c(%by_pointer: i1) -> i32 {
  %c0 = arith.constant 0 : index
  %shared = gpu.alloc host_shared () : memref<4xi32>
  %zero = arith.constant 0 : i32
  memref.store %zero, %shared[%c0] : memref<4xi32>
  scf.if %by_pointer {
    %index = memref.extract_aligned_pointer_as_index %shared : memref<4xi32> -> index
    %word = arith.index_cast %index : index to i64
    %pointer = llvm.inttoptr %word : i64 to !llvm.ptr
    func.call @produce(%pointer) : (!llvm.ptr) -> ()
  } else {
    func.call @produce_memref(%shared) : (memref<4xi32>) -> ()
  }
  %first = memref.load %shared[%c0] : memref<4xi32>
  gpu.dealloc %shared : memref<4xi32>
  return %first : i32
}

func.func @copy(%from: memref<?xi32>, %to: memref<?xi32>) {
  gpu.memcpy %to, %from : memref<?xi32>, memref<?xi32>
  return
}

func.func @assign(%to: memref<?xi32>) {
  %table = memref.get_global @table : memref<4xi32>
  %from = memref.cast %table : memref<4xi32> to memref<?xi32>
  memref.copy %from, %to : memref<?xi32> to memref<?xi32>
  return
}

func.func @look_up(%to: memref<?xi32>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %table = memref.get_global @table : memref<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %value = memref.load %table[%tx] : memref<4xi32>
    memref.store %value, %to[%tx] : memref<?xi32>
    gpu.terminator
  }
  return
}

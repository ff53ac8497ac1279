"""A tensor is a value: no memref changes it, and no later tensor changes a memref of it."""

import pytest

from gpubuild.testing import Project
from support import snippets

T, M, ID = "tensor<4xi32>", "memref<4xi32>", "affine_map<(i) -> (i)>"
STRIDED = "memref<4xi32, strided<[2], offset: 1>>"
DESCRIPTOR = "!llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>"
RAMP = f"""%e = tensor.empty() : {T}
  %t = linalg.generic {{indexing_maps = [{ID}], iterator_types = ["parallel"]}} outs(%e : {T}) {{
  ^bb0(%o: i32):
    %i = linalg.index 0 : index
    %v = arith.index_cast %i : index to i32
    linalg.yield %v : i32
  }} -> {T}
"""
ONES = f"%m = memref.alloc() : {M}\n linalg.fill ins(%k1 : i32) outs(%m : {M})\n"
BUFFER = f"{RAMP} %m = bufferization.to_buffer %t : {T} to {M}\n"
VIEW = f"{RAMP} %m = bufferization.to_buffer %t read_only : {T} to {M}\n"
INSERT = f"%u = tensor.insert %k9 into %t[%c1] : {T}\n"
SUM_CHANGED = f"""%u = tensor.insert %k9 into %t[%at] : {T}
  %all = vector.transfer_read %u[%c0], %k0 : {T}, vector<4xi32>
  %sum = vector.reduction <add>, %all : vector<4xi32> into i32
"""
POKE = f"memref.store %k9, %m[%c1] : {M}\n"
BORROWED = f"{ONES} %b = bufferization.to_tensor %m restrict : {M} to {T}\n"
COPIED = f"""{BORROWED} %e = tensor.empty() : {T}
  %t = linalg.copy ins(%b : {T}) outs(%e : {T}) -> {T}
"""
DUE = f"bufferization.materialize_in_destination %t in restrict writable %m : ({T}, {M}) -> ()\n"
SPARSE = "tensor<4x4xi32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : dense)}>>"
MATVEC = f"""%d = arith.constant dense<[[1, 0, 0, 0], [0, 2, 0, 0], [0, 0, 3, 0], [1, 0, 0, 4]]>
    : tensor<4x4xi32>
  %a = sparse_tensor.convert %d : tensor<4x4xi32> to {SPARSE}
  %x = arith.constant dense<[1, 2, 3, 4]> : {T}
  %zeros = arith.constant dense<0> : {T}
  %t = linalg.matvec ins(%a, %x : {SPARSE}, {T}) outs(%zeros : {T}) -> {T}
"""
MATVEC_AGAIN = f"""%r = linalg.matvec ins(%a, %t : {SPARSE}, {T}) outs(%zeros : {T}) -> {T}
  SHOW %r : {T}"""
SUMS = [15, 14, 13, 12]
FUNCTIONS = f"""
func.func @poke(%m: {M}) {{
  %k = arith.constant 9 : i32
  affine.store %k, %m[1] : {M}
  return
}}
func.func @drop(%m: {M}) {{
  memref.dealloc %m : {M}
  return
}}
func.func @poke_and_extract(%m: {M}, %t: {T}) -> i32 {{
  %c1 = arith.constant 1 : index
  call @poke(%m) : ({M}) -> ()
  %x = tensor.extract %t[%c1] : {T}
  return %x : i32
}}
func.func @poke_argument(%t: {T}) -> i32 {{
  %m = bufferization.to_buffer %t : {T} to {M}
  call @poke(%m) : ({M}) -> ()
  %x = affine.load %m[1] : {M}
  return %x : i32
}}
"""
CASES = {
    "load_after_store": (
        f"""{BUFFER} memref.store %k9, %m[%c1] : {M}
        %x = memref.load %m[%c1] : {M}
        vector.print %x : i32
        SHOW %t : {T}""",
        [9, 0, 1, 2, 3],
    ),
    "empty_used_again": (
        f"""{BUFFER} memref.store %k9, %m[%c1] : {M}
        %u = linalg.fill ins(%k5 : i32) outs(%e : {T}) -> {T}
        SHOW %m : {M}
        SHOW %u : {T}""",
        [0, 9, 2, 3, 5, 5, 5, 5],
    ),
    "two_buffers_of_one_tensor": (
        f"""{BUFFER} %n = bufferization.to_buffer %t : {T} to {M}
        call @poke(%m) : ({M}) -> ()
        SHOW %m : {M}
        SHOW %n : {M}""",
        [0, 9, 2, 3, 0, 1, 2, 3],
    ),
    "buffer_of_an_argument": (
        f"""{RAMP} %x = call @poke_argument(%t) : ({T}) -> i32
        vector.print %x : i32
        SHOW %t : {T}""",
        [9, 0, 1, 2, 3],
    ),
    "buffer_of_a_constant_in_a_loop": (
        f"""%t = arith.constant dense<[1, 2, 3, 4]> : {T}
        scf.for %i = %c0 to %c2 step %c1 {{
          %m = bufferization.to_buffer %t : {T} to {M}
          memref.store %k9, %m[%i] : {M}
          SHOW %m : {M}
        }}""",
        [9, 2, 3, 4, 1, 9, 3, 4],
    ),
    "chosen_buffer": (
        f"""{BUFFER} %n = bufferization.to_buffer %t : {T} to {M}
        %either = arith.select %yes, %m, %n : {M}
        memref.store %k9, %either[%c1] : {M}
        SHOW %m : {M}
        SHOW %n : {M}""",
        [0, 9, 2, 3, 0, 1, 2, 3],
    ),
    "buffer_with_a_layout": (
        f"""{RAMP} %m = bufferization.to_buffer %t : {T} to {STRIDED}
        memref.store %k9, %m[%c1] : {STRIDED}
        scf.for %i = %c0 to %c4 step %c1 {{
          %x = memref.load %m[%i] : {STRIDED}
          vector.print %x : i32
        }}""",
        [0, 9, 2, 3],
    ),
    "view_outlasts_an_insertion": (
        f"{VIEW} {INSERT} SHOW %m : {M}\n SHOW %u : {T}",
        [0, 1, 2, 3, 0, 9, 2, 3],
    ),
    "view_outlasts_its_empty": (
        f"""{VIEW} %u = linalg.fill ins(%k5 : i32) outs(%e : {T}) -> {T}
        scf.if %yes {{ SHOW %m : {M} }}
        SHOW %u : {T}""",
        [0, 1, 2, 3, 5, 5, 5, 5],
    ),
    "view_read_while_a_loop_updates": (
        f"""{VIEW} %r = scf.for %i = %c1 to %c4 step %c1 iter_args(%s = %t) -> {T} {{
          %j = arith.subi %i, %c1 : index
          %x = memref.load %m[%j] : {M}
          %u = tensor.insert %x into %s[%i] : {T}
          scf.yield %u : {T}
        }}
        SHOW %r : {T}""",
        [0, 0, 1, 2],
    ),
    "view_read_by_the_op_that_overwrites": (
        f"""{VIEW} %r = linalg.map ins(%t : {T}) outs(%t : {T}) (%x: i32, %o: i32) {{
          %i = linalg.index 0 : index
          %j = arith.subi %c3, %i : index
          %y = memref.load %m[%j] : {M}
          linalg.yield %y : i32
        }}
        SHOW %r : {T}""",
        [3, 2, 1, 0],
    ),
    "tensor_of_a_view": (
        f"""{VIEW} %w = bufferization.to_tensor %m restrict : {M} to {T}
        {INSERT} SHOW %w : {T}\n SHOW %u : {T}""",
        [0, 1, 2, 3, 0, 9, 2, 3],
    ),
    "tensor_is_a_copy": (
        f"""{ONES} %t = bufferization.to_tensor %m : {M} to {T}
        memref.store %k9, %m[%c1] : {M}
        %n = bufferization.to_buffer %t read_only : {T} to {M}
        SHOW %n : {M}
        SHOW %t : {T}""",
        [1] * 8,
    ),
    "buffer_of_a_borrowed_tensor": (
        f"""{ONES} %t = bufferization.to_tensor %m restrict : {M} to {T}
        %n = bufferization.to_buffer %t : {T} to {M}
        memref.store %k9, %n[%c1] : {M}
        SHOW %m : {M}
        SHOW %n : {M}""",
        [1, 1, 1, 1, 1, 9, 1, 1],
    ),
    "destination_read_before_it_is_due": (
        f"""{ONES} {RAMP} SHOW %m : {M}
        bufferization.materialize_in_destination %t in restrict writable %m : ({T}, {M}) -> ()
        SHOW %m : {M}""",
        [1, 1, 1, 1, 0, 1, 2, 3],
    ),
    "destination_changed_afterwards": (
        f"""{ONES} {RAMP}
        bufferization.materialize_in_destination %t in restrict writable %m : ({T}, {M}) -> ()
        memref.store %k9, %m[%c1] : {M}
        SHOW %t : {T}""",
        [0, 1, 2, 3],
    ),
    "destination_is_the_source_reversed": (
        f"""{BUFFER} %w = bufferization.to_tensor %m : {M} to {T}
        %f = tensor.empty() : {T}
        %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (3 - i)>, {ID}],
            iterator_types = ["parallel"]}} ins(%w : {T}) outs(%f : {T}) {{
        ^bb0(%x: i32, %o: i32):
          linalg.yield %x : i32
        }} -> {T}
        bufferization.materialize_in_destination %r in restrict writable %m : ({T}, {M}) -> ()
        SHOW %m : {M}
        SHOW %w : {T}""",
        [3, 2, 1, 0, 0, 1, 2, 3],
    ),
    "destination_in_an_untaken_branch": (
        f"{ONES} {RAMP} scf.if %yes {{ }} else {{ {DUE} }} SHOW %m : {M}",
        [1] * 4,
    ),
    "destination_in_a_loop_of_no_iterations": (
        f"{ONES} {RAMP} scf.for %i = %late to %c1 step %c1 {{ {DUE} }} SHOW %m : {M}",
        [1] * 4,
    ),
    "destination_of_a_tensor_that_is_updated": (
        f"{ONES} {RAMP} {DUE} {INSERT} SHOW %u : {T}\n SHOW %m : {M}",
        [0, 9, 2, 3, 0, 1, 2, 3],
    ),
    "destination_of_a_viewed_tensor": (
        f"""{ONES} {RAMP} %n = bufferization.to_buffer %t read_only : {T} to {M}
        {DUE} {POKE} SHOW %n : {M}""",
        [0, 1, 2, 3],
    ),
    "destination_copied_before_it_is_due": (
        f"{ONES} {RAMP} %w = bufferization.to_tensor %m : {M} to {T}\n {DUE} SHOW %w : {T}",
        [1] * 4,
    ),
    "copy_of_a_borrowed_tensor": (f"{COPIED} {POKE} SHOW %t : {T}", [1] * 4),
    "view_of_a_copy_of_a_borrowed_tensor": (
        f"""{COPIED} %n = bufferization.to_buffer %t read_only : {T} to {M}
        call @poke(%m) : ({M}) -> ()
        SHOW %n : {M}""",
        [1] * 4,
    ),
    "slice_of_a_borrowed_tensor": (
        f"""{BORROWED} %s = tensor.extract_slice %b[0] [2] [1] : {T} to tensor<2xi32>
        scf.for %i = %c0 to %c2 step %c1 {{ SHOW %s : tensor<2xi32>\n {POKE} }}""",
        [1] * 4,
    ),
    "update_of_a_writable_tensor": (
        f"""{ONES} %b = bufferization.to_tensor %m restrict writable : {M} to {T}
        %u = tensor.insert %k5 into %b[%c0] : {T}
        {POKE} SHOW %u : {T}""",
        [5, 1, 1, 1],
    ),
    "borrowed_tensor_that_is_yielded": (
        f"""{BORROWED} {RAMP} %r = scf.if %yes -> {T} {{
          vector.print %k0 : i32
          scf.yield %b : {T}
        }} else {{
          scf.yield %t : {T}
        }}
        {POKE} SHOW %r : {T}""",
        [0, 1, 1, 1, 1],
    ),
    "borrowed_tensor_passed_with_its_memref": (
        f"""{BORROWED} %x = call @poke_and_extract(%m, %b) : ({M}, {T}) -> i32
        vector.print %x : i32""",
        [1],
    ),
    "stored_address_keeps_its_buffer": (
        f"""{BUFFER} %address = memref.extract_aligned_pointer_as_index %m : {M} -> index
        %number = arith.index_cast %address : index to i64
        %slot = llvm.alloca %k1 x i64 : (i32) -> !llvm.ptr
        llvm.store %number, %slot : i64, !llvm.ptr
        %pointer = llvm.load volatile %slot : !llvm.ptr -> !llvm.ptr
        %x = llvm.load %pointer : !llvm.ptr -> i32
        vector.print %x : i32""",
        [0],
    ),
    "descriptor_keeps_its_buffer": (
        f"""{BUFFER} %descriptor = builtin.unrealized_conversion_cast %m : {M} to {DESCRIPTOR}
        %pointer = llvm.extractvalue %descriptor[1] : {DESCRIPTOR}
        %x = llvm.load %pointer : !llvm.ptr -> i32
        vector.print %x : i32""",
        [0],
    ),
    "unranked_tensor_is_a_copy": (
        f"""{ONES} %n = memref.cast %m : {M} to memref<*xi32>
        %u = bufferization.to_tensor %n : memref<*xi32> to tensor<*xi32>
        {POKE} %t = tensor.cast %u : tensor<*xi32> to {T}
        SHOW %t : {T}""",
        [1] * 4,
    ),
    "pointer_outlasts_an_insertion": (
        f"""{VIEW} %address = memref.extract_aligned_pointer_as_index %m : {M} -> index
        %number = arith.index_cast %address : index to i64
        %pointer = llvm.inttoptr %number : i64 to !llvm.ptr
        %u = tensor.insert %k9 into %t[%c0] : {T}
        %x = llvm.load %pointer : !llvm.ptr -> i32
        vector.print %x : i32
        SHOW %u : {T}""",
        [0, 9, 1, 2, 3],
    ),
    "buffer_meets_a_memref_in_a_block": (
        f"""{ONES} {RAMP} cf.cond_br %yes, ^join(%m : {M}), ^other
        ^other:
          %n = bufferization.to_buffer %t : {T} to {M}
          vector.print %k0 : i32
          cf.br ^join(%n : {M})
        ^join(%either: {M}):
          memref.store %k9, %either[%c1] : {M}
          SHOW %m : {M}""",
        [1, 9, 1, 1],
    ),
    "buffer_freed_by_a_callee": (
        f"{BUFFER} SHOW %m : {M}\n call @drop(%m) : ({M}) -> ()\n SHOW %t : {T}",
        [0, 1, 2, 3] * 2,
    ),
    "captured_by_affine_for": (
        f"{RAMP} affine.for %at = 0 to 4 {{ {SUM_CHANGED} vector.print %sum : i32 }}",
        SUMS,
    ),
    "captured_by_linalg": (
        f"""{RAMP} %f = tensor.empty() : {T}
        %r = linalg.map outs(%f : {T}) (%o: i32) {{
          %at = linalg.index 0 : index
          {SUM_CHANGED} linalg.yield %sum : i32
        }}
        SHOW %r : {T}""",
        SUMS,
    ),
    "captured_by_linalg_on_memrefs": (
        f"""{ONES} {RAMP} linalg.map outs(%m : {M}) (%o: i32) {{
          %at = linalg.index 0 : index
          {SUM_CHANGED} linalg.yield %sum : i32
        }}
        SHOW %m : {M}""",
        SUMS,
    ),
    "captured_by_generate": (
        f"""{RAMP} %r = tensor.generate {{
        ^bb0(%at: index):
          {SUM_CHANGED} tensor.yield %sum : i32
        }} : {T}
        SHOW %r : {T}""",
        SUMS,
    ),
    "captured_by_pad": (
        f"""{RAMP} %none = tensor.empty() : tensor<0xi32>
        %r = tensor.pad %none low[0] high[4] {{
        ^bb0(%at: index):
          {SUM_CHANGED} tensor.yield %sum : i32
        }} : tensor<0xi32> to {T}
        SHOW %r : {T}""",
        SUMS,
    ),
    "captured_by_a_loop_in_linalg": (
        f"""{RAMP} %r = linalg.map outs(%e : {T}) (%o: i32) {{
          %i = linalg.index 0 : index
          %end = arith.addi %i, %c1 : index
          %u = scf.for %j = %i to %end step %c1 iter_args(%s = %t) -> {T} {{
            %w = tensor.insert %k9 into %s[%j] : {T}
            scf.yield %w : {T}
          }}
          %all = vector.transfer_read %u[%c0], %k0 : {T}, vector<4xi32>
          %sum = vector.reduction <add>, %all : vector<4xi32> into i32
          linalg.yield %sum : i32
        }}
        SHOW %r : {T}""",
        SUMS,
    ),
    "captured_by_forall": (
        f"""{ONES} {RAMP} scf.forall (%at) in (4) {{
          {SUM_CHANGED} memref.store %sum, %m[%at] : {M}
        }}
        SHOW %m : {M}""",
        SUMS,
    ),
    "captured_by_while": (
        f"""{RAMP} %last = scf.while (%at = %c0) : (index) -> index {{
          {SUM_CHANGED} vector.print %sum : i32
          %more = arith.cmpi ult, %at, %c3 : index
          scf.condition(%more) %at : index
        }} do {{
        ^bb0(%i: index):
          %next = arith.addi %i, %c1 : index
          scf.yield %next : index
        }}""",
        SUMS,
    ),
    "yielded_by_while": (
        f"""{RAMP} %zeros = arith.constant dense<0> : {T}
        %r:2 = scf.while (%i = %c0, %s = %zeros) : (index, {T}) -> (index, {T}) {{
          %u = tensor.insert %k9 into %s[%i] : {T}
          %more = arith.cmpi ult, %i, %c2 : index
          scf.condition(%more) %i, %u : index, {T}
        }} do {{
        ^bb0(%i: index, %s: {T}):
          %next = arith.addi %i, %late : index
          scf.yield %next, %t : index, {T}
        }}
        SHOW %r#1 : {T}""",
        [0, 1, 9, 3],
    ),
    "yielded_twice_by_while": (
        f"""{RAMP} %zeros = arith.constant dense<0> : {T}
        %r:3 = scf.while (%i = %c0, %a = %zeros, %b = %t)
            : (index, {T}, {T}) -> (index, {T}, {T}) {{
          %u = tensor.insert %k9 into %a[%i] : {T}
          %more = arith.cmpi ult, %i, %c1 : index
          scf.condition(%more) %i, %u, %b : index, {T}, {T}
        }} do {{
        ^bb0(%i: index, %a: {T}, %b: {T}):
          %next = arith.addi %i, %late : index
          scf.yield %next, %b, %b : index, {T}, {T}
        }}
        SHOW %r#1 : {T}
        SHOW %r#2 : {T}""",
        [0, 9, 2, 3, 0, 1, 2, 3],
    ),
    "chosen_among_two_lengths": (
        f"""{RAMP} %short = tensor.extract_slice %t[2] [%late] [1] : {T} to tensor<?xi32>
        %three = arith.addi %late, %c2 : index
        %long = tensor.extract_slice %t[1] [%three] [1] : {T} to tensor<?xi32>
        %r = scf.if %yes -> tensor<?xi32> {{
          scf.yield %long : tensor<?xi32>
        }} else {{
          scf.yield %short : tensor<?xi32>
        }}
        %no = arith.cmpi ne, %late, %c1 : index
        %s = arith.select %no, %short, %r : tensor<?xi32>
        %doubled = arith.addi %s, %s : tensor<?xi32>
        %all = vector.transfer_read %doubled[%c0], %k0 : tensor<?xi32>, vector<4xi32>
        vector.print %all : vector<4xi32>""",
        [2, 4, 6, 0],
    ),
    "shared_output_inserted_into_another": (
        f"""{RAMP} %zeros = arith.constant dense<0> : {T}
        %r:2 = scf.forall (%i) = (0) to (4) step (2) shared_outs(%a = %t, %b = %zeros)
            -> ({T}, {T}) {{
          %old = tensor.extract_slice %a[%i] [2] [1] : {T} to tensor<2xi32>
          %new = tensor.insert %k9 into %old[%c0] : tensor<2xi32>
          scf.forall.in_parallel {{
            tensor.parallel_insert_slice %new into %a[%i] [2] [1] : tensor<2xi32> into {T}
            tensor.parallel_insert_slice %old into %b[%i] [2] [1] : tensor<2xi32> into {T}
          }}
        }}
        SHOW %r#0 : {T}
        SHOW %r#1 : {T}""",
        [9, 1, 9, 3, 0, 1, 2, 3],
    ),
    "shared_output_carried_and_inserted_into_another": (
        f"""{RAMP} %zeros = arith.constant dense<0> : {T}
        %r:2 = scf.forall (%i) = (0) to (4) step (2) shared_outs(%a = %t, %b = %zeros)
            -> ({T}, {T}) {{
          %old = tensor.extract_slice %a[%i] [2] [1] : {T} to tensor<2xi32>
          %new = tensor.from_elements %k9, %k8 : tensor<2xi32>
          %no = arith.cmpi ne, %late, %c1 : index
          %chosen = scf.while (%x = %old) : (tensor<2xi32>) -> tensor<2xi32> {{
            scf.condition(%no) %x : tensor<2xi32>
          }} do {{
          ^body(%x: tensor<2xi32>):
            %changed = tensor.insert %k1 into %x[%late] : tensor<2xi32>
            scf.yield %changed : tensor<2xi32>
          }}
          scf.forall.in_parallel {{
            tensor.parallel_insert_slice %new into %a[%i] [2] [1] : tensor<2xi32> into {T}
            tensor.parallel_insert_slice %chosen into %b[%i] [2] [1] : tensor<2xi32> into {T}
          }}
        }}
        SHOW %r#0 : {T}
        SHOW %r#1 : {T}""",
        [9, 8, 9, 8, 0, 1, 2, 3],
    ),
    "one_destination_in_both_regions_of_a_while": (
        f"""{RAMP} %shared = tensor.insert %k0 into %t[%late] : {T}
        %zeros = arith.constant dense<0> : {T}
        scf.while (%i = %c0, %carried = %zeros) : (index, {T}) -> index {{
          %sevens = linalg.fill ins(%k7 : i32) outs(%shared : {T}) -> {T}
          SHOW %carried : {T}
          SHOW %sevens : {T}
          %more = arith.cmpi ult, %i, %late : index
          scf.condition(%more) %i : index
        }} do {{
        ^body(%i: index):
          %fives = linalg.fill ins(%k5 : i32) outs(%shared : {T}) -> {T}
          %next = arith.addi %i, %c1 : index
          scf.yield %next, %fives : index, {T}
        }}""",
        [n for n in (0, 7, 5, 7) for _ in range(4)],
    ),
    "sparse_result_read_by_a_sparse_op": (f"{MATVEC} {MATVEC_AGAIN}", [1, 8, 27, 69]),
    "sparse_result_updated_and_read_by_a_sparse_op": (
        f"{MATVEC} {INSERT} SHOW %u : {T}\n {MATVEC_AGAIN}",
        [1, 9, 9, 17, 1, 8, 27, 69],
    ),
    "view_of_a_writable_tensor_that_is_updated": (
        f"""{ONES} %t = bufferization.to_tensor %m restrict writable : {M} to {T}
        %view = bufferization.to_buffer %t read_only : {T} to {M}
        {INSERT} SHOW %u : {T}
        SHOW %view : {M}""",
        [1, 9, 1, 1, 1, 1, 1, 1],
    ),
    "captured_by_branches": (
        f"""{RAMP} cf.br ^again(%c0 : index)
        ^again(%at: index):
          {SUM_CHANGED} vector.print %sum : i32
          %next = arith.addi %at, %c1 : index
          %more = arith.cmpi ult, %next, %c4 : index
          cf.cond_br %more, ^again(%next : index), ^done
        ^done:""",
        SUMS,
    ),
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("conversions"))
    return snippets.numbers(CASES, project.run(snippets.program(CASES, FUNCTIONS)).stdout)


@pytest.mark.parametrize("name", CASES)
def test_each_side_keeps_its_own_values(printed, name):
    assert printed[name] == CASES[name][1]

"""A failed `cf.assert` in a kernel records itself and ends its thread.

A trap would poison the device's context for the whole process. The record's layout, and the two
parameters that lead to it, are in `gpubuild/program.h`.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Assertion, rewrite
from gpubuild.api.kernel import ASSERTION_FAILURE, END_THREAD
from gpubuild_outline.calls import hand_down

_FAIL = "gpubuild.fail"
_COORDINATES = [f"gpu.{what}_id {axis}" for what in ("block", "thread") for axis in "xyz"]
_STORES = "".join(
    f"""
    %at{n} = {coordinate}
    %narrow{n} = arith.index_cast %at{n} : index to i32
    %field{n} = llvm.getelementptr %entry[{3 + n}] : (!llvm.ptr) -> !llvm.ptr, i32
    llvm.store %narrow{n}, %field{n} : i32, !llvm.ptr"""
    for n, coordinate in enumerate(_COORDINATES)
)
_SUPPORT = f"""
func.func private @{END_THREAD}()
func.func private @{_FAIL}(%faults: !llvm.ptr, %kernel: i64, %assertion: i32) {{
  %one = arith.constant 1 : i32
  %capacity = arith.constant 16 : i32
  %slot = llvm.atomicrmw add %faults, %one monotonic : !llvm.ptr, i32
  %failed = llvm.getelementptr %faults[1] : (!llvm.ptr) -> !llvm.ptr, i32
  llvm.store %one, %failed : i32, !llvm.ptr
  %fits = arith.cmpi ult, %slot, %capacity : i32
  scf.if %fits {{
    %entries = llvm.getelementptr %faults[8] : (!llvm.ptr) -> !llvm.ptr, i8
    %entry = llvm.getelementptr %entries[%slot]
        : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.array<40 x i8>
    llvm.store %kernel, %entry : i64, !llvm.ptr
    %field = llvm.getelementptr %entry[2] : (!llvm.ptr) -> !llvm.ptr, i32
    llvm.store %assertion, %field : i32, !llvm.ptr{_STORES}
  }}
  func.call @{END_THREAD}() : () -> ()
  return
}}
"""


def record_assertions(module: ir.Operation) -> dict[str, tuple[Assertion, ...]]:
    """Rewrite the module's assertions, and return them for each function that can reach one."""
    ops = rewrite.find(module, "cf.assert")
    if not ops:
        return {}
    assertions = tuple(Assertion.of(op) for op in ops)
    word, number = ir.IntegerType.get_signless(64), ir.IntegerType.get_signless(32)
    arguments = hand_down(module, ops, [ir.Type.parse("!llvm.ptr"), word])
    for index, op in enumerate(ops):
        record = arguments[rewrite.symbol_name(rewrite.function_of(op))]
        with rewrite.before(op), rewrite.unless(op.operands[0]):
            operands = [*record, rewrite.constant(index, number)]
            call = rewrite.create("func.call", operands, callee=ir.FlatSymbolRefAttr.get(_FAIL))
        ASSERTION_FAILURE.set(call)
        op.erase()
    rewrite.declare(module, _SUPPORT)
    return dict.fromkeys(arguments, assertions)

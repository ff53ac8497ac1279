"""Tensor-core ops and async copies: the compiler's half of c/instructions/matrix.h."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from string import ascii_lowercase

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.codegen import case_of
from gpubuild_cpu.accesses import Accesses
from gpubuild_cpu.nvvm import Lowering
from gpubuild_cpu.program import Program
from gpubuild_cpu.routines import Routines, cast_pointer
from gpubuild_cpu.types import llvm_type

_DECLARATIONS = (
    "declare hidden void @gb_cpu_multiply(i32, ptr) nounwind",
    "declare hidden void @gb_cpu_move_rows(i32, ptr, ptr, i32, i32, i32) nounwind",
    f"declare hidden void @gb_cpu_move_fragment(i32, ptr, i32, ptr{', i32' * 7}) nounwind",
    "declare hidden void @gb_cpu_forget_copies() nounwind",
    "declare hidden void @gb_cpu_copy_async(i32, ptr, ptr, i32, i32) nounwind",
    "declare hidden void @gb_cpu_commit_copies() nounwind",
    "declare hidden void @gb_cpu_await_copies(i32) nounwind",
)

# In the order of gb_cpu_element.
_ELEMENTS = ("f16", "bf16", "tf32", "f32", "f64", "s32", "s8", "u8", "s4", "u4", "b1")
_SIZES = {"f16": 2, "bf16": 2, "tf32": 4, "f32": 4, "f64": 8, "s32": 4, "s8": 1, "u8": 1}
# Each is a bit, in the order of c/instructions/matrix.h.
_FLAGS = ("saturate", "xor", "sparse", "ordered", "quarters", "a by column", "b by row")
# Of the members of gb_cpu_product.
_A, _B, _C, _METADATA, _SHAPE = 0, 64, 96, 128, 136

_BUFFER = "%buffer = alloca [168 x i8], align 8\n"


def _replace(routines: Routines, op: ir.Operation, body: str, result_at: int = 0) -> None:
    """The result, if there is one, is what `body` leaves in the buffer."""
    ending = "ret void"
    if len(op.results):
        ending = f"""%result = getelementptr i8, ptr %buffer, i64 {result_at}
            %returned = load $R, ptr %result, align 4
            ret $R %returned"""
    routines.replace(op, f"{_BUFFER}{body}\n{ending}", declarations=_DECLARATIONS)


def _store(op: ir.Operation, indices: range, offset: int) -> str:
    """Puts these operands in the buffer, one after another."""
    body = ""
    for index in indices:
        name = ascii_lowercase[index]
        body += f"%{name}.at = getelementptr i8, ptr %buffer, i64 {offset}\n"
        body += f"store {llvm_type(op.operands[index].type)} %{name}, ptr %{name}.at, align 4\n"
        offset += _bytes_of(op.operands[index].type)
    return body


def _bytes_of(register: ir.Type) -> int:
    return 8 if isinstance(register, ir.F64Type) else 4


def _registers(type: ir.Type) -> list[str]:
    return str(type).removeprefix("!llvm.struct<(").removesuffix(")>").split(", ")


def _element_of(register: ir.Type | str) -> str:
    return {"vector<2xf16>": "f16", "i32": "s32"}.get(str(register), str(register))


def _case(op: ir.Operation, attribute: str, default: str = "") -> str:
    return case_of(op, attribute) if attribute in op.attributes else default


def _shape(op: ir.Operation) -> list[int]:
    """It prints as `#nvvm.shape<m = 16, n = 8, k = 16>`."""
    return [int(size) for size in re.findall(r"= (\d+)", str(op.attributes["shape"]))]


def _call_mma(
    routines: Routines,
    op: ir.Operation,
    counts: Sequence[int],
    shape: Sequence[int],
    operand_types: Sequence[str],
    flags: dict[str, bool],
) -> None:
    """`counts` are of the registers of A, B and C. Metadata and its selector may follow them."""
    a, b, c = counts[0], sum(counts[:2]), sum(counts[:3])
    types = (
        *operand_types,
        *map(_element_of, (op.operands[b].type, _registers(op.result.type)[0])),
    )
    if not set(types) <= set(_ELEMENTS):
        return
    bits = sum(1 << _FLAGS.index(flag) for flag, holds in flags.items() if holds)
    words = ", ".join(f"i32 {word}" for word in (*shape, *map(_ELEMENTS.index, types), bits))
    body = _store(op, range(a), _A) + _store(op, range(a, b), _B) + _store(op, range(b, c), _C)
    body += f"""{_store(op, range(c, len(op.operands)), _METADATA)}
        %shape = getelementptr i8, ptr %buffer, i64 {_SHAPE}
        store <8 x i32> <{words}>, ptr %shape, align 4
        call void @gb_cpu_multiply(i32 {routines.next_site()}, ptr %buffer)"""
    _replace(routines, op, body, _C)


def _mma(routines: Routines, op: ir.Operation) -> None:
    if "kind" in op.attributes:
        return
    plain = _element_of(op.operands[0].type)
    operand_types = [_case(op, f"multiplicand{side}PtxType", plain) for side in "AB"]
    shape = _shape(op)
    flags = {
        "saturate": _case(op, "intOverflowBehavior") == "satfinite",
        "xor": operand_types[0] == "b1" and _case(op, "b1Op", "xor_popc") == "xor_popc",
        "sparse": op.name == "nvvm.mma.sp.sync",
        "ordered": "orderedMetadata" in op.attributes,
        "quarters": operand_types[0] == "f16" and shape == [8, 8, 4],
        "a by column": _case(op, "layoutA") == "col",
        "b by row": _case(op, "layoutB") == "row",
    }
    _call_mma(routines, op, list(op.attributes["operandSegmentSizes"]), shape, operand_types, flags)


def _wmma(routines: Routines, op: ir.Operation) -> None:
    m, n, k = (op.attributes[name].value for name in "mnk")
    element, c = case_of(op, "eltypeA"), len(_registers(op.result.type))
    # A fragment of f16 has eight registers whatever its shape, and repeats itself to fill them.
    a = 8 if element == "f16" else m * k * _SIZES[element] // 32 // _bytes_of(op.operands[0].type)
    _call_mma(routines, op, (a, len(op.operands) - a - c, c), (m, n, k), (element, element), {})


def _round_to_tf32(routines: Routines, op: ir.Operation) -> None:
    """Of the 23 bits of a fraction it keeps 10."""
    bias = {"rna": "add i32 0, 4096", "rn": "add i32 %odd, 4095", "rz": "add i32 0, 0"}
    bounded = _case(op, "sat") == "satfinite"
    rectified = "relu" in op.attributes and op.attributes["relu"].value
    body = f"""%bits = bitcast float %a to i32
        %size = and i32 %bits, {0x7FFFFFFF}
        %sign = xor i32 %bits, %size
        %kept = lshr i32 %size, 13
        %odd = and i32 %kept, 1
        %bias = {bias[case_of(op, "rnd")]}
        %sum = add i32 %size, %bias
        %rounded = and i32 %sum, -8192
        %finite = call i32 @llvm.umin(i32 %rounded, i32 {0x7F7FE000 if bounded else 0x7F800000})
        %signed = or i32 %finite, %sign
        %number = call i32 @llvm.smax(i32 %signed, i32 {0 if rectified else -(2**31)})
        %nan = fcmp uno float %a, %a
        %r = select i1 %nan, i32 {0x7FFFE000}, i32 %number
        ret i32 %r"""
    routines.replace(op, body)


def _move_fragment(routines: Routines, op: ir.Operation) -> None:
    m, n, k = (op.attributes[name].value for name in "mnk")
    part, size = _case(op, "frag", "c"), _SIZES[case_of(op, "eltype")]
    rows, columns = {"a": (m, k), "b": (n, k), "c": (m, n)}[part]
    run = 2 if part == "c" else max(4 // size, 1)
    transposes = (case_of(op, "layout") == "col") != (part == "b")
    writes, last = not len(op.results), len(op.operands) - 1
    registers = last - 1 if writes else len(_registers(op.result.type))
    numbers = (registers * max(size, 4), rows, columns, run, size, transposes, writes)
    body = f"""{_store(op, range(1, last), 0)}{_flat(op, 0)}
        call void @gb_cpu_move_fragment(i32 {routines.next_site()}, ptr %a.flat,
            i32 %{ascii_lowercase[last]}, ptr %buffer, {_words(*numbers)})"""
    _replace(routines, op, body)


def _move_rows(accesses: Accesses, routines: Routines, op: ir.Operation) -> None:
    if _shape(op) != [8, 8] or case_of(op, "eltType") != "b16":
        return
    writes = not len(op.results)
    count = len(op.operands) - 1 if writes else op.attributes["num"].value
    with rewrite.before(op):
        accesses.bound(op.operands[0], 16, writes, lanes=8 * count)
    body = f"""{_store(op, range(1, len(op.operands)), 0)}{_flat(op, 0)}
        call void @gb_cpu_move_rows(i32 {routines.next_site()}, ptr %a.flat, ptr %buffer,
            {_words(count, case_of(op, "layout") == "col", writes)})"""
    _replace(routines, op, body)


def _flat(op: ir.Operation, index: int) -> str:
    name = ascii_lowercase[index]
    return cast_pointer(f"%{name}.flat", f"%{name}", op.operands[index].type, "ptr")


def _words(*numbers: int) -> str:
    return ", ".join(f"i32 {number:d}" for number in numbers)


def _copy(accesses: Accesses, routines: Routines, op: ir.Operation) -> None:
    size = op.attributes["size"].value
    with rewrite.before(op):
        accesses.bound(op.operands[0], size, writes=True)
    body = f"""{_flat(op, 0)}{_flat(op, 1)}
        call void @gb_cpu_copy_async(i32 {routines.next_site()}, ptr %a.flat, ptr %b.flat,
            i32 {size}, i32 {"%c" if len(op.operands) == 3 else size})"""
    _replace(routines, op, body)


def _commit(routines: Routines, op: ir.Operation) -> None:
    _replace(routines, op, "call void @gb_cpu_commit_copies()")


def _wait(routines: Routines, op: ir.Operation) -> None:
    _replace(routines, op, f"call void @gb_cpu_await_copies(i32 {op.attributes['n'].value})")


def start_without_copies(program: Program, routines: Routines) -> None:
    """Threads share fibers, so each drops the copies that the one before it never waited for."""
    names = (op.name for ops in program.bodies.values() for op in ops)
    if any(name.startswith("nvvm.cp.async.") for name in names):
        for kernel in program.kernels:
            with rewrite.before(program.bodies[kernel][0].block.operations[0].operation):
                routines.call("call void @gb_cpu_forget_copies()\nret void", (), (), _DECLARATIONS)


def lowerings(accesses: Accesses) -> dict[str, Lowering]:
    return {
        "nvvm.mma.sync": _mma,
        "nvvm.mma.sp.sync": _mma,
        "nvvm.convert.float.to.tf32": _round_to_tf32,
        "nvvm.wmma.mma": _wmma,
        "nvvm.wmma.load": _move_fragment,
        "nvvm.wmma.store": _move_fragment,
        "nvvm.ldmatrix": partial(_move_rows, accesses),
        "nvvm.stmatrix": partial(_move_rows, accesses),
        "nvvm.cp.async.shared.global": partial(_copy, accesses),
        "nvvm.cp.async.commit.group": _commit,
        "nvvm.cp.async.wait.group": _wait,
    }

"""What `memref.alloc`, `memref.alloca` and `memref.copy` become inside a kernel.

A dynamic size is replaced with its upper bound. A buffer is aligned to 16 bytes, or to more if it
or a tensor-core op asks for that. Each thread runs a whole `memref.copy`.
"""

from __future__ import annotations

import functools
import math

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, ModuleUnit, Source, analysis, rewrite
from gpubuild_memref.allocation import stack
from gpubuild_memref.ir import buffers, indices, loops

# A chip reserves a stack for every thread that it can hold, so a loose bound would be costly.
_MAX_STACK_BYTES = 16 * 1024
_WIDEST_ACCESS = 16
# The ops that need shared memory to be aligned further, by prefix.
# A swizzled tile must begin where its pattern does, which repeats every 1,024 bytes at most.
_ALIGNMENTS = {
    **dict.fromkeys(("nvgpu.tma.", "nvgpu.warpgroup.", "nvvm.wgmma."), 1024),
    "nvvm.cp.async.bulk.tensor": 1024,
    **dict.fromkeys(("gpu.subgroup_mma_", "nvvm.wmma."), 32),
}


def place_private_buffers(source: Source) -> None:
    """Put each thread's own buffers on its stack, or on the device's heap if they have no bound."""
    for module in rewrite.symbols_in(source.module.operation).values():
        if module.name == "gpu.module":
            if rewrite.find(module, "memref.realloc"):
                rewrite.run_passes(module, "expand-realloc")
            names = (*buffers.ALLOCATIONS, "memref.dealloc")
            if ops := [op for op in rewrite.find(module, *names) if not _is_shared(op)]:
                _place(source, ops)
                # Already now, so that the count of a thread's stack sees it.
                stack.restore_each_iteration(
                    [op for op in rewrite.find(module, "memref.alloca") if op.operands]
                )


def _is_shared(op: ir.Operation) -> bool:
    memref = op.operands[0] if op.name == "memref.dealloc" else op.result
    return rewrite.space_of(memref.type) == "workgroup"


def _place(source: Source, ops: list[ir.Operation]) -> None:
    frees = [
        (op, rewrite.defining_op(analysis.root_of(op.operands[0])))
        for op in ops
        if op.name == "memref.dealloc"
    ]
    reasons = [(op, _why_not_on_stack(op)) for op in ops if op.name in buffers.ALLOCATIONS]
    on_heap = [op for op, reason in reasons if reason and op.name == "memref.alloc"]
    if on_heap and not all(
        allocation and allocation.name == "memref.alloc" for _, allocation in frees
    ):
        reason = "may be freed in the place of a buffer that is on the heap"
        reasons = [
            (op, why or (reason if op.name == "memref.alloc" else "")) for op, why in reasons
        ]
        on_heap = [op for op, _ in reasons if op.name == "memref.alloc"]
    for free, allocation in frees:
        if not on_heap or (
            allocation and allocation.name == "memref.alloc" and allocation not in on_heap
        ):
            free.erase()
    for op, reason in reasons:
        if not reason:
            with rewrite.before(op):
                new = rewrite.allocate("memref.alloca", _bounding_type(op))
                buffers.align(new.owner.operation, _alignment(new.type, buffers.alignment_of(op)))
                _replace_with(op, new)
        elif op.name == "memref.alloc":
            help = "give it a static size, or bound its size with arith.minsi or affine.min"
            source.warn(
                f"each thread calls malloc for this buffer, which {reason}", at=op, help=help
            )
            _check_heap(op)


def _why_not_on_stack(op: ir.Operation) -> str:
    if (type := _bounding_type(op)) is None:
        return "has no known bound"
    if len(op.operands) and (size := stack.bytes_of(type) or 0) > _MAX_STACK_BYTES:
        return f"may take {size:,} bytes"
    if op.name == "memref.alloc":
        if analysis.outlives_iteration(op):
            return "outlives an iteration of its loop"
        attributes = analysis.frame_of(op).attributes
        if (
            analysis.outlives_frame(op)
            and "gpu.kernel" not in attributes
            and "kernel" not in attributes
        ):
            return "outlives its function"
    return ""


def _bounding_type(op: ir.Operation) -> ir.Type | None:
    """The static type that holds the buffer, whatever its sizes."""
    sizes = indices.mixed(op.result.type.shape, op.operands)
    most = [analysis.range_of(size)[1] for size in sizes]
    shape = [max(int(size), 0) for size in most if math.isfinite(size)]
    return rewrite.memref_like(op.result.type, shape=shape) if len(shape) == len(most) else None


def _replace_with(op: ir.Operation, buffer: ir.Value) -> None:
    if buffer.type != op.result.type:
        sizes = indices.mixed(op.result.type.shape, op.operands)
        buffer = rewrite.reinterpret(buffer, op.result.type, 0, sizes, indices.row_major(sizes))
    rewrite.replace_op(op, [buffer])


def _alignment(type: ir.Type, asked: int, wanted: int = _WIDEST_ACCESS) -> int:
    """Enough for the widest access that fits in the buffer, since a view may change its type."""
    size = stack.bytes_of(type) or 8
    element = rewrite.byte_size(type.element_type) or 8
    return max(asked, element & -element, min(wanted, 1 << size.bit_length() - 1))


def _check_heap(op: ir.Operation) -> None:
    if buffers.alignment_of(op) <= _WIDEST_ACCESS and "alignment" in op.attributes:
        del op.attributes["alignment"]
    with rewrite.after(op):
        address = rewrite.address_of(op.result).value
        count = indices.product(indices.sizes_of(op.result))
        is_valid = rewrite.any_of(
            [rewrite.compare_indices("ult", 0, address), rewrite.compare_indices("eq", count, 0)]
        )
        rewrite.require(is_valid, "memref.alloc: the device's heap is full")


def place_shared_buffers(code: DeviceCode) -> None:
    """Make each allocation in workgroup memory one buffer for the block, and align them all."""
    module = code.module.body.operations[0].operation
    ops = rewrite.find(module)
    names = [op.name for op in ops]
    needs = (n for key, n in _ALIGNMENTS.items() if any(name.startswith(key) for name in names))
    wanted = max(needs, default=_WIDEST_ACCESS)
    for number, (op, name) in enumerate(zip(ops, names, strict=True)):
        if name in buffers.ALLOCATIONS and _is_shared(op):
            _share(module, op, f"{code.kernels[0].name}$shared${number}", wanted)
        elif name == "memref.dealloc" and _is_shared(op):
            op.erase()
        elif name == "gpu.func":
            _align_attributions(op, wanted)
        elif name == "memref.global":
            type = op.attributes["type"].value
            if rewrite.space_of(type) == "workgroup":
                # One with no size is the block's dynamic shared memory.
                least = _alignment(type, 1, wanted) if stack.bytes_of(type) else wanted
                buffers.align(op, least)
            elif wanted > _WIDEST_ACCESS and not rewrite.is_declaration(op):
                buffers.align(op, _alignment(type, 1, wanted))


def _share(module: ir.Operation, op: ir.Operation, name: str, wanted: int) -> None:
    if (type := _bounding_type(op)) is None:
        raise BuildError(
            "the size of this workgroup buffer has no known bound",
            at=op,
            help="give it a static size, or take it from gpu.dynamic_shared_memory",
        )
    uses = analysis.results_of(op)
    is_returned = any(user.name in ("func.return", "gpu.return") for user in uses.users)
    if (analysis.outlives_iteration(op) and not uses.escapes) or is_returned:
        raise BuildError(
            "this workgroup buffer may still be in use when it is allocated again",
            at=op,
            help="allocate each buffer once, at the start of the kernel",
        )
    with rewrite.at_start(module.regions[0].blocks[0]), op.location:
        variable = rewrite.create(
            "memref.global",
            sym_name=ir.StringAttr.get(name),
            sym_visibility=ir.StringAttr.get("private"),
            type=ir.TypeAttr.get(type),
            initial_value=ir.UnitAttr.get(),
        )
    buffers.align(variable, _alignment(type, buffers.alignment_of(op), wanted))
    with rewrite.before(op):
        symbol = ir.FlatSymbolRefAttr.get(name)
        _replace_with(op, rewrite.create("memref.get_global", (), [type], name=symbol).result)


def _align_attributions(function: ir.Operation, wanted: int) -> None:
    for key, group in zip(("workgroup", "private"), rewrite.attributions_of(function), strict=True):
        name = f"{key}_attrib_attrs"
        given = list(function.attributes[name]) if name in function.attributes else []
        tables = [{entry.name: entry.attr for entry in table} for table in given]
        tables += [{} for _ in group[len(tables) :]]
        for value, table in zip(group, tables, strict=True):
            asked = table["llvm.align"].value if "llvm.align" in table else 1
            least = _alignment(value.type, asked, wanted if key == "workgroup" else _WIDEST_ACCESS)
            table["llvm.align"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), least)
        if tables:
            function.attributes[name] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, tables)))


def expand_copies(unit: ModuleUnit) -> None:
    """Turn each `memref.copy` into a loop, since a kernel has no library to call."""
    for op in rewrite.find(unit.module.operation, "memref.copy"):
        source, target = (_ranked(value, op) for value in op.operands)
        with rewrite.before(op):
            known = zip(indices.static(target.type.shape), indices.sizes_of(source), strict=True)
            sizes = [size if static is None else static for static, size in known]
            loops.parallel(sizes, functools.partial(loops.copy_element, source, target))
        op.erase()


def _ranked(memref: ir.Value, copy: ir.Operation) -> ir.Value:
    while isinstance(memref.type, ir.UnrankedMemRefType):
        if (cast := rewrite.defining_op(memref, "memref.cast")) is None:
            message = "a kernel cannot copy a memref whose rank is unknown"
            raise BuildError(message, at=copy, help="memref.cast it to a ranked one first")
        memref = cast.operands[0]
    return memref

"""Buffers on the stack: promotion to it, hoisting, and restoring it in loops."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import ModuleUnit, Source, analysis, frozen, option, rewrite
from gpubuild_memref.ir import buffers

_BUFFERS_IN_A_FRAME = 32
_STAYS_ON_HOST = ("memref.", "affine.", "vector.", "linalg.")


@frozen
class StackOptions:
    stack_limit: int = option(
        1024,
        "Bytes of the largest host buffer that moves from the heap to the stack; 0 for none.",
        check=lambda size: None if 0 <= size <= 65536 else "from 0 to 65536",
    )


def bytes_of(type: ir.Type) -> int | None:
    size = rewrite.byte_size(type.element_type)
    return size * math.prod(type.shape) if size and type.has_static_shape else None


def promote_host_buffers(source: Source, options: StackOptions) -> None:
    """Move small buffers that only their own function touches to its stack."""
    module = source.module.operation
    small = [
        op
        for op in rewrite.find(module, "memref.alloc")
        if 0 < (bytes_of(op.result.type) or 0) <= options.stack_limit
    ]
    calls = _calls(module) if small else {}
    counts: dict[str, int] = {}
    for op in small:
        frame, uses = analysis.frame_of(op), analysis.results_of(op)
        if (
            frame.name != "func.func"
            or analysis.outlives_frame(op)
            or not all(map(_stays_on_host, uses.users))
        ):
            continue
        name = rewrite.symbol_name(frame)
        counts[name] = counts.get(name, 0) + 1
        if counts[name] <= _BUFFERS_IN_A_FRAME and not _is_recursive(name, calls):
            for dealloc in (user for user in uses.users if user.name == "memref.dealloc"):
                dealloc.erase()
            with rewrite.before(frame.regions[0].blocks[0].operations[0]):
                new = buffers.recreate(op, [], name="memref.alloca")
            rewrite.replace_op(op, new.results)


def _stays_on_host(user: ir.Operation) -> bool:
    return user.name.startswith(_STAYS_ON_HOST) and not user.name.endswith(
        (".realloc", ".yield", ".return", ".for")
    )


def _calls(module: ir.Operation) -> dict[str, list[str]]:
    return {name: list(rewrite.symbols_used(op)) for name, op in rewrite.symbols_in(module).items()}


def _is_recursive(function: str, calls: dict[str, list[str]]) -> bool:
    reached = list(calls.get(function, ()))
    for name in reached:
        reached += [callee for callee in calls.get(name, ()) if callee not in reached]
    return function in reached


def hoist_allocas(unit: ModuleUnit) -> None:
    """Allocate each stack buffer of a fixed size once, at the start of its function."""
    for op in rewrite.find(unit.module.operation, "memref.alloca"):
        frame = analysis.frame_of(op)
        is_scoped = any(outer.name == "memref.alloca_scope" for outer in rewrite.ancestors(op))
        is_first = op.block == frame.regions[0].blocks[0]
        if not (len(op.operands) or is_first or is_scoped or analysis.outlives_iteration(op)):
            op.move_before(frame.regions[0].blocks[0].operations[0])


def restore_stack_in_loops(unit: ModuleUnit) -> None:
    """Release the stack that each iteration of a loop takes, as unranked memrefs do."""
    restore_each_iteration(
        [op for op in rewrite.find(unit.module.operation, *_MAY_GROW) if _takes_stack(op)]
    )


def restore_each_iteration(growing: list[ir.Operation]) -> None:
    """End each iteration of the loops around these ops with the stack that it began with."""
    safe: dict[ir.Block, bool] = {}
    for op in growing:
        frame, around = analysis.frame_of(op), list(rewrite.ancestors(op))
        for block in (each.block for each in (op, *around[: around.index(frame)])):
            if analysis.is_repeated(block):
                safe[block] = safe.get(block, True) and _dies_in(op, block)
    for block in (block for block, is_safe in safe.items() if is_safe and not _suspends(block)):
        with rewrite.before(block.operations[0].operation):
            top = rewrite.create("llvm.intr.stacksave", (), [ir.Type.parse("!llvm.ptr")]).result
        with rewrite.before(block.operations[-1].operation):
            rewrite.create("llvm.intr.stackrestore", [top])


_MAY_GROW = (
    *("memref.alloca", "memref.cast", "memref.reshape", "memref.memory_space_cast"),
    *("func.call", "func.call_indirect"),
)


def _takes_stack(op: ir.Operation) -> bool:
    """The descriptor of an unranked memref lies on the stack of the function that has it."""
    unranked = (isinstance(result.type, ir.UnrankedMemRefType) for result in op.results)
    return op.name == "memref.alloca" or any(unranked)


def _dies_in(op: ir.Operation, block: ir.Block) -> bool:
    return analysis.results_of(op).are_within(block) and not analysis.outlives_frame(op)


def _suspends(block: ir.Block) -> bool:
    """A task may go on with another stack after it waits."""
    first = block.operations[0].operation
    return analysis.frame_of(first).name.startswith("async.") and any(
        "async." in rewrite.op_names(op.operation) for op in block.operations
    )

"""Telling the runtime of globals and stack buffers: where each lies, and for how long."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, HostCode, analysis, rewrite
from gpubuild_runtime_calls.call_builder import Runtime

_STAYS_ON_HOST = ("memref.", "affine.", "vector.", "linalg.")
_HANDS_ON = ("memref.copy", "memref.alloca_scope.return", "affine.for", "affine.yield")


def mark_lifetimes(host: HostCode) -> None:
    """Mark globals, and the starts and ends of stack buffers, where they may reach a device."""
    module = host.module.operation
    runtime, symbols = Runtime(module), rewrite.symbols_in(module)
    for op in rewrite.find(module, "memref.get_global", "memref.alloca"):
        users = analysis.Uses(op.result).users
        if rewrite.byte_size(op.result.type.element_type) is None or not any(
            map(_may_leave, users)
        ):
            continue
        if op.name == "memref.alloca":
            note = "gb_note_stack_buffer"
            for end in _ends(op, users):
                with rewrite.before(end):
                    runtime.on_memrefs("gb_forget", [], [op.result])
        else:
            is_constant = "constant" in symbols[op.attributes["name"].value].attributes
            note = "gb_constant" if is_constant else "gb_note_global"
        with rewrite.after(op):
            runtime.on_memrefs(note, [], [op.result])


def _may_leave(user: ir.Operation) -> bool:
    stores_it = user.name.endswith(".store") and rewrite.is_memref(user.operands[0].type)
    return stores_it or user.name in _HANDS_ON or not user.name.startswith(_STAYS_ON_HOST)


def _ends(alloca: ir.Operation, users: list[ir.Operation]) -> list[ir.Operation]:
    """The terminators before which the buffer is dead."""
    block, owner = alloca.block, alloca.parent
    blocks = list(block.region.blocks)
    last = _terminator(block)
    if owner.name.endswith(".func") and block == blocks[0]:
        return [op for op in map(_terminator, blocks) if op.name.endswith(".return")]
    is_local = all(user != last and rewrite.op_in(block, user) is not None for user in users)
    if not is_local:
        raise BuildError(
            "this stack buffer may reach a device, and it outlives the block that allocates it",
            at=alloca,
            help="allocate it at the start of the function, or with memref.alloc",
        )
    return [last]


def _terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation

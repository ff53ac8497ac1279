"""Lifetime markers: calls that tell the runtime where each global and stack buffer is live."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, HostCode, analysis, rewrite
from gpubuild_runtime_calls.call_builder import CallBuilder

_HOST_DIALECTS = ("memref.", "affine.", "vector.", "linalg.")
_FORWARDING_OPS = ("memref.copy", "memref.alloca_scope.return", "affine.for", "affine.yield")


def mark_lifetimes(host: HostCode) -> None:
    """Mark globals, and the starts and ends of stack buffers, where they may reach a device."""
    module = host.module.operation
    runtime, symbols = CallBuilder(module), rewrite.symbols_in(module)
    for op in rewrite.find(module, "memref.get_global", "memref.alloca"):
        users = analysis.Uses(op.result).users
        is_sized = rewrite.byte_size(op.result.type.element_type) is not None
        if not is_sized or not any(map(_may_escape, users)):
            continue
        if op.name == "memref.alloca":
            callee = "gb_note_stack_buffer"
            for end in _lifetime_ends(op, users):
                with rewrite.before(end):
                    runtime.call_on_memrefs("gb_forget", [], [op.result])
        else:
            is_constant = "constant" in symbols[op.attributes["name"].value].attributes
            callee = "gb_constant" if is_constant else "gb_note_global"
        with rewrite.after(op):
            runtime.call_on_memrefs(callee, [], [op.result])


def _may_escape(user: ir.Operation) -> bool:
    stores_it = user.name.endswith(".store") and rewrite.is_memref(user.operands[0].type)
    return stores_it or user.name in _FORWARDING_OPS or not user.name.startswith(_HOST_DIALECTS)


def _lifetime_ends(alloca: ir.Operation, users: list[ir.Operation]) -> list[ir.Operation]:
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
    return block.operations[-1].operation

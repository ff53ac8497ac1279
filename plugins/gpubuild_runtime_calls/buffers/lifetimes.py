"""Lifetime markers: calls that tell the runtime where each global and stack buffer is live."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import HostCode, analysis, rewrite
from gpubuild_runtime_calls.call_builder import CallBuilder

_HOST_DIALECTS = ("memref.", "affine.", "vector.", "linalg.")
_FORWARDING_OPS = ("memref.copy", "memref.alloca_scope.return", "affine.for", "affine.yield")
_SCOPES = (".func", "async.execute", "memref.alloca_scope")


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
            _forget_when_dead(op, users, runtime)
        else:
            is_constant = "constant" in symbols[op.attributes["name"].value].attributes
            callee = "gb_constant" if is_constant else "gb_note_global"
        with rewrite.after(op):
            runtime.call_on_memrefs(callee, [], [op.result])


def _may_escape(user: ir.Operation) -> bool:
    stores_it = user.name.endswith(".store") and rewrite.is_memref(user.operands[0].type)
    return stores_it or user.name in _FORWARDING_OPS or not user.name.startswith(_HOST_DIALECTS)


def _forget_when_dead(
    alloca: ir.Operation, users: list[ir.Operation], runtime: CallBuilder
) -> None:
    """At the end of its block; or, if it outlives that, where its stack is released."""
    block, last = alloca.block, alloca.block.operations[-1].operation
    scope = next(outer for outer in rewrite.ancestors(alloca) if outer.name.endswith(_SCOPES))
    entry, *_ = blocks = list(scope.regions[0].blocks)
    terminators = (each.operations[-1].operation for each in blocks)
    ends = [terminator for terminator in terminators if not len(terminator.successors)]
    if block != entry:
        if any(user == last or rewrite.op_in(block, user) is None for user in users):
            _forget_every_instance(alloca, entry, ends, runtime)
            return
        ends = [last]
    for end in ends:
        with rewrite.before(end):
            runtime.call_on_memrefs("gb_forget", [], [alloca.result])


def _forget_every_instance(
    alloca: ir.Operation, entry: ir.Block, ends: list[ir.Operation], runtime: CallBuilder
) -> None:
    """Keep a linked list on the stack: a node is a link, then a descriptor of a buffer's bytes."""

    def words(*numbers: rewrite.Index) -> ir.Value:
        type = ir.MemRefType.get([len(numbers)], ir.IndexType.get())
        buffer = rewrite.allocate("memref.alloca", type)
        for position, number in enumerate(numbers):
            rewrite.store(rewrite.index_value(number), buffer, [position])
        return buffer

    def pointer(address: ir.Value) -> ir.Value:
        bits = rewrite.cast("index_cast", address, runtime.i64)
        return rewrite.create("llvm.inttoptr", [bits], [runtime.pointer]).result

    def forget(node: ir.Value) -> list[ir.Value]:
        descriptor = pointer(rewrite.compute("addi", node, 8))
        runtime.call("gb_forget", [runtime.int64(1), runtime.int64(1), descriptor])
        link = rewrite.create("llvm.load", [pointer(node)], [runtime.i64]).result
        return [rewrite.cast("index_cast", link, node.type)]

    with rewrite.at_start(entry):
        head = words(0)
    with rewrite.after(alloca):
        low, high = rewrite.address_span(alloca.result)
        node = words(rewrite.load(head, [0]), low.value, low.value, 0, (high - low).value, 1)
        rewrite.store(rewrite.address_of(node).value, head, [0])
    for end in ends:
        with rewrite.before(end):
            rewrite.repeat([rewrite.load(head, [0])], lambda n: rewrite.compare("ne", n, 0), forget)

"""The code of a source that may run in a kernel, and the functions that can run nowhere else."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import Source, Symbol, analysis, position_of, rewrite
from gpubuild_link.modules.symbol_graph import (
    FUNCTIONS,
    SymbolGraph,
    forget_rename,
    is_public_definition,
    linked_name,
    make_private,
    signature_of,
)

_MAY_BE_KERNELS = (
    *("gpu.launch", "scf.parallel", "scf.forall", "affine.parallel", "affine.for", "linalg."),
    *("tensor.generate", "tensor.pad"),
)
_DEVICE_OPS = (
    *("gpu.thread_id", "gpu.block_", "gpu.grid_dim", "gpu.global_id", "gpu.lane_id"),
    *("gpu.cluster_", "gpu.subgroup_", "gpu.num_subgroups", "gpu.barrier", "gpu.shuffle"),
    *("gpu.rotate", "gpu.all_reduce", "gpu.printf", "gpu.dynamic_shared_memory", "gpu.warp_"),
    *("nvvm.", "nvgpu.", "rocdl.", "amdgpu."),
)
_HOST_OPS = ("nvgpu.tma.create.descriptor",)


def device_references(table: ir.Operation) -> dict[str, list[ir.Operation]]:
    """For each function that the module only declares, its uses that may end up in a kernel."""
    graph = SymbolGraph(table)
    functions = {n: op for n, op in graph.symbols.items() if op.name.endswith(".func")}
    declared = {n for n, op in functions.items() if _is_import_candidate(op)}
    if not declared:
        return {}
    if table.name == "gpu.module":
        roots = [table]
    else:
        host = (op for function in functions.values() for op in _host_ops(function))
        roots = [op for op in host if op.name.startswith(_MAY_BE_KERNELS)]
        called = [name for op in roots for name in rewrite.symbols_used(op) if name in functions]
        called += _device_functions(graph)
        roots += [graph.symbols[name] for name in graph.closure(called)]
    found: dict[str, dict[ir.Operation, None]] = {}
    for root in roots:
        for name, users in rewrite.symbols_used(root).items():
            if name in declared:
                found.setdefault(name, {}).update(dict.fromkeys(users))
    return {name: list(users) for name, users in found.items()}


def hide_device_functions(source: Source) -> None:
    """Take each public function that only a kernel can run from the host, and keep its symbol."""
    if source.linkage.is_alone:
        return
    graph = SymbolGraph(module := source.module.operation)
    found = {name: graph.symbols[name] for name in _device_functions(graph)}
    # A program lacks its launch, which the error at the op itself says best.
    found = {n: op for n, op in found.items() if n != "main" and signature_of(op) != "() -> ()"}
    hidden = [n for n, op in found.items() if is_public_definition(op) and not _launches(graph, n)]
    for name in hidden:
        linked, op = linked_name(source, name), found[name]
        source.symbols.append(
            Symbol(linked, "device function", signature_of(op), True, position_of(op))
        )
        make_private(op)
    if hidden:
        rewrite.run_passes(module, "symbol-dce")
        for name in graph.symbols.keys() - rewrite.symbols_in(module).keys() | {*hidden}:
            forget_rename(source, name)


def has_kernels(function: ir.Operation) -> bool:
    """Whether it has a launch, or an op that may become one."""
    return any(op.name.startswith(_MAY_BE_KERNELS) for op in _host_ops(function))


def _is_import_candidate(op: ir.Operation) -> bool:
    return rewrite.is_declaration(op) and not (
        op.name == "func.func" and analysis.is_device_math(op)
    )


def _device_functions(graph: SymbolGraph) -> list[str]:
    """Those that use a thread's number, a barrier or the like outside any kernel of their own."""
    found, callers = [], dict[str, list[str]]()
    for name, function in graph.symbols.items():
        if function.name in FUNCTIONS and not rewrite.is_declaration(function):
            ops = list(_host_ops(function))
            values = [*rewrite.body_arguments(function), *(r for op in ops for r in op.results)]
            if any(map(_is_device_op, ops)) or any(map(_is_shared_memory, values)):
                found.append(name)
            for call in ops:
                if call.name in ("func.call", "llvm.call") and "callee" in call.attributes:
                    callers.setdefault(call.attributes["callee"].value, []).append(name)
    for name in found:  # which grows
        found += [caller for caller in dict.fromkeys(callers.get(name, ())) if caller not in found]
    return found


def _launches(graph: SymbolGraph, name: str) -> bool:
    ops = (graph.symbols[other] for other in graph.closure([name]))
    return any(rewrite.find(op, "gpu.launch", "gpu.launch_func") for op in ops)


def _is_device_op(op: ir.Operation) -> bool:
    return bool(op.name.startswith(_DEVICE_OPS) and op.name not in _HOST_OPS)


def _is_shared_memory(value: ir.Value) -> bool:
    """The host may name a global in it, but only for a launch to use."""
    is_shared = rewrite.is_memref(value.type) and rewrite.space_of(value.type) == "workgroup"
    return is_shared and (isinstance(value.owner, ir.Block) or _is_accessed(value))


def _is_accessed(memref: ir.Value) -> bool:
    return any(
        any(rewrite.access_of(user, number))
        and not any(outer.name.startswith(_MAY_BE_KERNELS) for outer in rewrite.ancestors(user))
        for user, number in rewrite.uses_of(memref)
    )


def _host_ops(function: ir.Operation) -> Iterator[ir.Operation]:
    """Its ops, but for those inside one that may become a kernel."""
    pending = [function]
    for outer in pending:  # which grows
        for op in (o for region in outer.regions for b in region.blocks for o in b.operations):
            yield op.operation
            if len(op.regions) and not op.operation.name.startswith(_MAY_BE_KERNELS):
                pending.append(op.operation)

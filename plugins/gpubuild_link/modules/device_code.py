"""The code of a source that may run in a kernel, and the functions that can run nowhere else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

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
    *("gpu.rotate", "gpu.all_reduce", "gpu.dynamic_shared_memory", "gpu.warp_"),
    *("nvvm.", "nvgpu.", "rocdl.", "amdgpu."),
)
_HOST_OPS = ("nvgpu.tma.create.descriptor",)


def device_references(source: Source, table: ir.Operation) -> dict[str, list[ir.Operation]]:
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
        called += _device_functions(source, graph)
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
    hidden = [name for name in _device_functions(source, graph) if _may_hide(graph, name)]
    used = {one for name in graph.symbols if hidden for one in graph.uses(name) if one != name}
    for name in hidden:
        linked, op = linked_name(source, name), graph.symbols[name]
        symbol = Symbol(linked, "device function", signature_of(op), True, position_of(op))
        source.symbols.append(symbol)
        if name in used:  # as another source would declare it
            source.symbols.append(replace(symbol, defined=False))
        make_private(op)
    if hidden:
        rewrite.run_passes(module, "symbol-dce")
        for name in graph.symbols.keys() - rewrite.symbols_in(module).keys() | {*hidden}:
            forget_rename(source, name)


def device_summary(source: Source) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """As `Summary` has them: its device functions, and the functions that could turn out to be."""
    graph = SymbolGraph(source.module.operation)
    public = {n: op for n, op in graph.symbols.items() if is_public_definition(op) and n != "main"}
    plain = {n for n, op in public.items() if op.name in FUNCTIONS and not _has_tensors(op)}
    if not plain:
        return (), {}
    own = [name for name in _device_functions(source, graph) if _may_hide(graph, name)]
    callers, found = _host_callers(graph), dict[str, list[str]]()
    for callee in (name for name in callers if name in graph.symbols):
        if rewrite.is_declaration(op := graph.symbols[callee]) or is_public_definition(op):
            for name in _with_callers([callee], callers)[1:]:
                found.setdefault(name, []).append(linked_name(source, callee))
    return tuple(linked_name(source, name) for name in own), {
        linked_name(source, name): tuple(callees)
        for name, callees in found.items()
        if name in plain and _may_hide(graph, name)
    }


def has_kernels(function: ir.Operation) -> bool:
    """Whether it has a launch, or an op that may become one."""
    return any(op.name.startswith(_MAY_BE_KERNELS) for op in _host_ops(function))


def _has_tensors(function: ir.Operation) -> bool:
    return "tensor<" in signature_of(function)


def _is_import_candidate(op: ir.Operation) -> bool:
    return rewrite.is_declaration(op) and not (
        op.name == "func.func" and analysis.is_device_math(op)
    )


def _device_functions(source: Source, graph: SymbolGraph) -> list[str]:
    """Those that use a thread's number, a barrier or the like outside any kernel of their own."""
    found, declared = [], []
    for name, function in graph.symbols.items():
        if function.name in FUNCTIONS and not rewrite.is_declaration(function):
            ops = list(_host_ops(function))
            values = [*rewrite.body_arguments(function), *(r for op in ops for r in op.results)]
            if any(map(_is_device_op, ops)) or any(map(_is_shared_memory, values)):
                found.append(name)
        elif linked_name(source, name) in source.linkage.on_device:
            declared.append(name)
    if not found and not declared:
        return []
    return _with_callers([*declared, *found], _host_callers(graph))[len(declared) :]


def _host_callers(graph: SymbolGraph) -> dict[str, list[str]]:
    callers: dict[str, list[str]] = {}
    for name, function in graph.symbols.items():
        for call in _host_ops(function) if function.name in FUNCTIONS else ():
            if call.name in ("func.call", "llvm.call") and "callee" in call.attributes:
                callers.setdefault(call.attributes["callee"].value, []).append(name)
    return callers


def _with_callers(names: list[str], callers: dict[str, list[str]]) -> list[str]:
    for name in (found := list(names)):  # which grows
        found += [caller for caller in dict.fromkeys(callers.get(name, ())) if caller not in found]
    return found


def _may_hide(graph: SymbolGraph, name: str) -> bool:
    # A program lacks its launch, which the error at the op itself says best.
    is_public = is_public_definition(graph.symbols[name])
    return is_public and not _is_program(graph, name) and not _launches(graph, name)


def _is_program(graph: SymbolGraph, name: str) -> bool:
    """One that takes and returns nothing is, unless it only wraps barriers, fences and the like."""

    def may_wrap(op: ir.Operation) -> bool:
        if _is_device_op(op):
            return not len(op.results)
        return str(op.name).endswith((".call", ".return", ".constant"))

    if name == "main" or signature_of(graph.symbols[name]) != "() -> ()":
        return name == "main"
    ops = (op for other in graph.closure([name]) for op in _host_ops(graph.symbols[other]))
    return not all(map(may_wrap, ops))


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

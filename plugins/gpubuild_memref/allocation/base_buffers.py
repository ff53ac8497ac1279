"""Kernels that are given the base of a buffer, and rebuild a view of it.

Such a base has rank 0, and may lie before the elements that the runtime knows of.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, analysis, rewrite

_METADATA = "memref.extract_strided_metadata"


def pass_whole_buffers(source: Source) -> None:
    """Give a kernel the memref itself in the place of its base."""
    module = source.module.operation
    if not rewrite.find(module, _METADATA):
        return
    launches: dict[tuple[str, ...], list[ir.Operation]] = {}
    for op in rewrite.find(module, "gpu.launch_func"):
        launches.setdefault(tuple(op.attributes["kernel"].value), []).append(op)
    modules = rewrite.symbols_in(module)
    for path, ops in launches.items():
        kernel = rewrite.symbols_in(modules[path[0]])[path[-1]]
        given = zip(*(list(op.operands)[analysis.first_argument(op) :] for op in ops), strict=False)
        for index, values in enumerate(given if kernel.name == "gpu.func" else ()):
            sources = [op for op in map(_metadata_of, values) if op is not None]
            if len(sources) == len(ops) and len({op.operands[0].type for op in sources}) == 1:
                _take_whole(kernel, index, sources[0])
                for op, metadata in zip(ops, sources, strict=True):
                    op.operands[analysis.first_argument(op) + index] = metadata.operands[0]


def _metadata_of(base: ir.Value) -> ir.Operation | None:
    op = rewrite.defining_op(base, _METADATA)
    return op if op is not None and base == op.results[0] else None


def _take_whole(kernel: ir.Operation, index: int, like: ir.Operation) -> None:
    entry = kernel.regions[0].blocks[0]
    argument, inputs = entry.arguments[index], list(kernel.attributes["function_type"].value.inputs)
    inputs[index] = like.operands[0].type
    argument.set_type(inputs[index])
    kernel.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, []))
    with rewrite.before(entry.operations[0].operation):
        metadata = rewrite.create(_METADATA, [argument], [result.type for result in like.results])
    argument.replace_all_uses_except(metadata.results[0], metadata)

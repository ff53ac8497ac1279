"""The `async` dialect, which upstream lowers to coroutines and `mlirAsyncRuntime*` calls."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import HostCode, rewrite
from gpubuild_runtime_calls.ops.assertions import lower_assertions

_CAST = "builtin.unrealized_conversion_cast"
_REFERENCE_COUNTED = ("!async.token", "!async.value", "!async.group")
_FRAME_ALLOCATORS = {
    "aligned_alloc": "_mlir_memref_to_llvm_aligned_alloc",
    "free": "_mlir_memref_to_llvm_free",
}


def lower_async(host: HostCode) -> None:
    """Lower `async.execute` and the other `async` ops to tasks of the runtime."""
    module = host.module.operation
    if "async." not in (present := rewrite.op_names(module)):
        return
    rewrite.run_passes(
        module, "async-func-to-async-runtime", "async-to-async-runtime", "convert-scf-to-cf"
    )
    _pass_as_pointers(module)
    rewrite.run_passes(module, "async-runtime-ref-counting", "async-runtime-ref-counting-opt")
    lower_assertions(module)
    if "async.func" in present:  # One that never waits has a block that no conversion reaches.
        rewrite.run_passes(module, "canonicalize")
    rewrite.run_passes(module, "convert-scf-to-cf", "convert-async-to-llvm")
    # The runtime must know of the coroutines' frames, to free them when a failure unwinds.
    if not host.foreign.intersection(_FRAME_ALLOCATORS):
        rewrite.rename_symbols(module, _FRAME_ALLOCATORS)


def _pass_as_pointers(module: ir.Operation) -> None:
    """MLIR cannot count references across a branch, so each edge passes an owning pointer."""
    for branch in rewrite.find(module, "cf.cond_br"):
        if any(map(_is_reference_counted, branch.operands)):
            _split_edges(branch)
    pointer = ir.Type.parse("!llvm.ptr")
    for branch in rewrite.find(module, "cf.br"):
        for number, value in enumerate(branch.operands):
            if _is_reference_counted(value):
                with rewrite.before(branch):
                    rewrite.create("async.runtime.add_ref", [value], count="1 : i64")
                    branch.operands[number] = rewrite.create(_CAST, [value], [pointer]).result
        for argument in filter(_is_reference_counted, branch.successors[0].arguments):
            rewrite.retype_value(argument, pointer, _CAST)


def _split_edges(branch: ir.Operation) -> None:
    (condition,), *passed = rewrite.operand_groups(branch)
    edges = []
    for target, values in zip(branch.successors, passed, strict=True):
        edges.append(branch.block.create_after())
        with ir.InsertionPoint(edges[-1]), branch.location:
            ir.Operation.create("cf.br", operands=values, successors=[target])
    with rewrite.before(branch):
        segments = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0, 0])}
        ir.Operation.create("cf.cond_br", [], [condition], segments, edges)
    branch.erase()


def _is_reference_counted(value: ir.Value) -> bool:
    return not rewrite.is_memref(value.type) and str(value.type).startswith(_REFERENCE_COUNTED)

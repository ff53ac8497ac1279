"""Inlining of private functions on tensors.

A call stops fusion, and costs a copy of each tensor that the callee updates. MLIR's inliner is not
used because it would also inline every function that has nothing to do with tensors.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite

_MOST_REPEATED_OPS = 200


def inline_tensor_functions(module: ir.Operation) -> None:
    """Inline those that are small or are called once."""
    functions = {n: op for n, op in rewrite.symbols_in(module).items() if _is_candidate(op)}
    if not functions:
        return
    calls_of: dict[str, list[ir.Operation]] = {name: [] for name in functions}

    def record_calls(root: ir.Operation) -> None:
        for call in rewrite.find(root, "func.call"):
            calls_of.get(call.attributes["callee"].value, []).append(call)

    for op in rewrite.body_ops(module):
        if op.name == "func.func":
            record_calls(op)
    for name, function in functions.items():
        calls = calls_of[name]
        is_recursive = any(function in rewrite.ancestors(call) for call in calls)
        is_small = len(calls) == 1 or len(rewrite.find(function)) <= _MOST_REPEATED_OPS
        for call in calls if is_small and not is_recursive else ():
            if "no_inline" not in call.attributes:
                record_calls(copy := function.clone(ip=ir.InsertionPoint(function)).operation)
                with rewrite.before(call):
                    results = rewrite.inline_block(copy.regions[0].blocks[0], call.operands)
                rewrite.replace_op(call, results)
                copy.erase()
    rewrite.run_passes(module, "symbol-dce")


def _is_candidate(op: ir.Operation) -> bool:
    attributes = op.attributes
    return (
        op.name == "func.func"
        and "sym_visibility" in attributes
        and attributes["sym_visibility"].value == "private"
        and "no_inline" not in attributes
        and len(op.regions[0].blocks) == 1
        and "tensor<" in str(attributes["function_type"])
        # A stack buffer would outlive its call, and a kernel is named after its function.
        and not rewrite.find(op, "memref.alloca", "llvm.alloca", "gpu.launch")
    )

"""Private functions on tensors, moved into their callers.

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
    for name, function in functions.items():
        calls = [
            call
            for op in rewrite.symbols_in(module).values()
            if op.name == "func.func"
            for call in rewrite.find(op, "func.call")
            if call.attributes["callee"].value == name
        ]
        is_recursive = any(function in rewrite.ancestors(call) for call in calls)
        is_small = len(calls) == 1 or len(rewrite.find(function)) <= _MOST_REPEATED_OPS
        for call in calls if is_small and not is_recursive else ():
            if "no_inline" not in call.attributes:
                _inline(function, call)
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


def _inline(function: ir.Operation, call: ir.Operation) -> None:
    copy = function.clone(ip=ir.InsertionPoint(function)).operation
    block = copy.regions[0].blocks[0]
    for argument, operand in zip(block.arguments, call.operands, strict=True):
        argument.replace_all_uses_with(operand)
    *body, end = (view.operation for view in block.operations)
    for op in body:
        op.move_before(call)
    rewrite.replace_op(call, list(end.operands))
    copy.erase()

"""Private functions on tensors are inlined through any depth of calls, but not into themselves."""

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.fusion.inlining import inline_tensor_functions

T = "tensor<4xf32>"


def function(name, callee=None, visibility="private"):
    op = f"func.call @{callee}(%n) : ({T}) -> {T}" if callee else f"math.exp %n : {T}"
    return f"""func.func {visibility} @{name}(%a: {T}) -> {T} {{
      %n = arith.negf %a : {T}
      %r = {op}
      return %r : {T}
    }}"""


def inlined(*functions):
    """The ops of each function that is left."""
    with ir.Context(), ir.Location.unknown():
        module = ir.Module.parse("".join(functions))
        inline_tensor_functions(module.operation)
        module.operation.verify()
        symbols = rewrite.symbols_in(module.operation).items()
        return {name: [op.name for op in rewrite.body_ops(f)[:-1]] for name, f in symbols}


def test_a_call_that_inlining_has_copied_is_inlined_too():
    found = inlined(function("outer", "inner"), function("inner"), function("f", "outer", ""))
    assert found == {"f": ["arith.negf"] * 3 + ["math.exp"]}


def test_mutual_recursion_ends_as_one_function_that_calls_itself():
    found = inlined(function("even", "odd"), function("odd", "even"), function("f", "even", ""))
    assert found == dict.fromkeys(("odd", "f"), ["arith.negf"] * 2 + ["func.call"])

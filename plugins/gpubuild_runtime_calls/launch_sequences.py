"""Functions that are long sequences of launches.

LLVM's time for such a function grows much faster than its length, and gains nothing: the function
spends its time in the runtime. So it is left unoptimized, once its host loops are outlined.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import HostCode, analysis, rewrite

_MAX_LAUNCHES = 64
_DEVICE_WORK = ("gpu.", "async.")


def skip_long_sequences(host: HostCode) -> None:
    """Keep LLVM from optimizing a function of many launches, but for its host loops."""
    module = host.module.operation
    if len(rewrite.find(module, "gpu.launch_func")) <= _MAX_LAUNCHES:
        return
    for function in rewrite.find(module, "func.func"):
        is_short = len(rewrite.find(function, "gpu.launch_func")) <= _MAX_LAUNCHES
        if is_short or len(function.regions[0].blocks) > 1 or "passthrough" in function.attributes:
            continue
        loops = _host_loops(function)
        if all(map(_can_outline, loops)) and "async." not in rewrite.op_names(function):
            for number, loop in enumerate(loops):
                _outline(loop, f"gpubuild.loop.{number}.{rewrite.symbol_name(function)}", function)
            function.attributes["passthrough"] = ir.Attribute.parse('["noinline", "optnone"]')


def _host_loops(outer: ir.Operation) -> list[ir.Operation]:
    """The outermost loops and linalg ops that start no device work."""
    found = []
    for op in (op for op in rewrite.child_ops(outer) if len(op.regions)):
        is_loop = op.name in analysis.LOOPS or op.name.startswith("linalg.")
        if is_loop and not any(name in rewrite.op_names(op) for name in _DEVICE_WORK):
            found.append(op)
        else:
            found += _host_loops(op)
    return found


def _can_outline(loop: ir.Operation) -> bool:
    """Not if a stack buffer, which would die with the new function, may leave the loop."""
    has_stack = any(map(analysis.outlives_frame, rewrite.find(loop, "memref.alloca")))
    types = (value.type for value in (*rewrite.captured_by(loop), *loop.results))
    is_plain = all(rewrite.describe_type(type).kind != "opaque" for type in types)
    gives_memref = any(map(rewrite.is_memref, loop.results.types))
    return is_plain and not (has_stack or gives_memref or rewrite.find(loop, "llvm.alloca"))


def _outline(loop: ir.Operation, name: str, caller: ir.Operation) -> None:
    used = rewrite.captured_by(loop)
    constants = {v: op for v in used if (op := rewrite.defining_op(v, "arith.constant"))}
    passed = [value for value in used if value not in constants]
    type = ir.FunctionType.get([value.type for value in passed], list(loop.results.types))
    with rewrite.before(caller), loop.location:
        function = rewrite.create(
            "func.func",
            regions=1,
            sym_name=ir.StringAttr.get(name),
            sym_visibility=ir.StringAttr.get("private"),
            function_type=ir.TypeAttr.get(type),
        )
        with ir.InsertionPoint(block := function.regions[0].blocks.append(*type.inputs)):
            mapping = dict(zip(passed, block.arguments, strict=True))
            *_, copy = rewrite.copy_here([*constants.values(), loop], mapping)
            rewrite.create("func.return", list(copy.results))
    with rewrite.before(loop):
        callee = ir.FlatSymbolRefAttr.get(name)
        call = rewrite.create("func.call", passed, type.results, callee=callee)
    rewrite.replace_op(loop, list(call.results))

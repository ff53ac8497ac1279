"""A kernel's parameters, and those that a back end would lay out differently from the host."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.codegen.argument_packs import signature_of
from gpubuild.model.interface import ValueType
from gpubuild.model.kernels import Kernel

_PLAIN = ("index", "i8", "i16", "i32", "i64", "f32", "f64")


def parameter_types(kernel: Kernel) -> list[ValueType]:
    """For each parameter of the lowered kernel, the type of the argument that it is a part of."""
    types = []
    for type in (argument.type for argument in kernel.arguments):
        descriptor = 2 if type.shape is None else 3 + 2 * len(type.shape)
        types += [type] * (descriptor if type.kind == "memref" else 1)
    return types


def pass_as_bytes(kernel: Kernel, function: ir.Operation) -> None:
    """Have the kernel take each unusual scalar or vector as its bytes in the argument pack."""
    types = enumerate(parameter_types(kernel))
    sizes = {n: t.size for n, t in types if t.kind == "scalar" and t.element not in _PLAIN}
    if not sizes:
        return
    parameters, entry = signature_of(function)[0], function.regions[0].blocks[0]
    word, pointer = ir.IntegerType.get_signless(32), ir.Type.parse("!llvm.ptr")
    with rewrite.at_start(entry):
        one = rewrite.create("llvm.mlir.constant", (), [word], value="1 : i32").result
        for index, size in sizes.items():
            argument, real = entry.arguments[index], parameters[index]
            parameters[index] = ir.Type.parse(f"!llvm.array<{size} x i8>")
            slot = rewrite.create("llvm.alloca", [one], [pointer], elem_type=str(real)).result
            value = rewrite.create("llvm.load", [slot], [real])
            argument.replace_all_uses_with(value.result)
            argument.set_type(parameters[index])
            with rewrite.before(value):
                rewrite.create("llvm.store", [argument, slot])
    signature = f"!llvm.func<void ({', '.join(map(str, parameters))})>"
    function.attributes["function_type"] = ir.TypeAttr.get(ir.Type.parse(signature))

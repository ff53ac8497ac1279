"""The types of `nvgpu` where upstream's pass leaves them: in signatures and branches."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import Kernel, codegen, rewrite

_PLAIN = {
    "!nvgpu.device.async.token": "i32",
    "!nvgpu.mbarrier.token": "i64",
    "!nvgpu.warpgroup.descriptor": "i64",
    "!nvgpu.tensormap.descriptor": "!llvm.ptr",
}
_WGMMA_ROWS = 64


def convert_nvgpu_types(module: ir.Operation) -> None:
    """Give each the type that `convert-nvgpu-to-nvvm`, which has run, expects of it."""
    rewrite.retype(module, _converted)


def _converted(type: ir.Type) -> ir.Type:
    name, _, inside = str(type).partition("<")
    if name in _PLAIN:
        return ir.Type.parse(_PLAIN[name])
    if name == "!nvgpu.mbarrier.group":
        count = found[1] if (found := re.search(r"num_barriers = (\d+)", inside)) else 1
        is_shared = re.match(r"memorySpace = (3\b|#gpu.address_space<workgroup>)", inside)
        return ir.Type.parse(f"memref<{count}xi64{', 3' if is_shared else ''}>")
    if name == "!nvgpu.warpgroup.accumulator":
        whole = ir.Type.parse(inside.removeprefix("fragmented = ")[:-1])
        (rows, columns), element = whole.shape, whole.element_type
        registers = ", ".join([str(element)] * (columns * element.width // 64))
        parts = ", ".join([f"struct<({registers})>"] * -(-rows // _WGMMA_ROWS))
        return ir.Type.parse(f"!llvm.struct<({parts})>")
    return type


def takes_tensor_maps(kernel: Kernel) -> bool:
    kinds = (argument.type.kind for argument in kernel.arguments)
    return bool(kernel.tensor_maps) or "tensor-map" in kinds


def pass_tensor_maps(kernel: Kernel, function: ir.Operation) -> None:
    """Have the kernel take each tensor map by value, as CUDA's `__grid_constant__` does."""
    if not takes_tensor_maps(kernel):
        return
    by_value = "{llvm.byval = !llvm.array<128 x i8>, llvm.align = 64 : i64, nvvm.grid_constant}"
    attributes, count = function.attributes, len(rewrite.body_arguments(function))
    empty = [ir.DictAttr.get({})] * count
    tables = list(attributes["arg_attrs"]) if "arg_attrs" in attributes else empty
    own = (n for n, type in enumerate(codegen.parameter_types(kernel)) if type.kind == "tensor-map")
    for position in (*own, *range(count - len(kernel.tensor_maps), count)):
        tables[position] = ir.Attribute.parse(by_value)
    attributes["arg_attrs"] = ir.ArrayAttr.get(tables)

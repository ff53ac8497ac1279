"""A derived kernel's static buffers become views of its dynamic shared memory."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from gpubuild.api import DeviceCode, rewrite
from gpubuild_schedule.footprint import measure
from gpubuild_schedule.kernels import kernels_of
from gpubuild_schedule.shared_memory.buffers import BANK_ROW, buffers_of, view


def move_to_dynamic(code: DeviceCode) -> None:
    static = min(target.limits.static_shared for target in code.targets)
    total = min(target.limits.shared for target in code.targets)
    for number, (kernel, function) in enumerate(kernels_of(code)):
        shape = kernel.shape
        if shape and not shape.dynamic_shared and static < kernel.shared <= total:
            shape = replace(shape, dynamic_shared=_move_buffers(function))
            code.kernels[number] = replace(kernel, shape=shape)
    measure(code)


def _move_buffers(function: ir.Operation) -> int:
    """Returns the bytes that they take."""
    buffers = [each for each in buffers_of(function) if each.bytes and not each.is_used_elsewhere]
    views, end = [], 0
    with rewrite.at_start(function.regions[0].blocks[0]):
        type = ir.Type.parse("memref<?xi8, #gpu.address_space<workgroup>>")
        memory = rewrite.create("gpu.dynamic_shared_memory", (), [type]).result
        for buffer in buffers:
            old, start = buffer.values[0].type, end + -end % BANK_ROW
            named = rewrite.memref_like(old, memory_space=type.memory_space)
            value = view(memory, named, rewrite.constant(start)).result
            if named != old:
                value = rewrite.create("memref.memory_space_cast", [value], [old]).result
            views.append(value)
            end = start + buffer.bytes
    for buffer, new in reversed(list(zip(buffers, views, strict=True))):
        for value in buffer.values:
            value.replace_all_uses_with(new)
        if buffer.variable is None:
            _drop_attribution(function, ir.BlockArgument(buffer.values[0]).arg_number)
        else:
            for op in (*(value.owner for value in buffer.values), buffer.variable):
                op.erase()
    return end


def _drop_attribution(function: ir.Operation, argument: int) -> None:
    attributes, key = function.attributes, "workgroup_attrib_attrs"
    function.regions[0].blocks[0].erase_argument(argument)
    count = attributes["workgroup_attributions"]
    attributes["workgroup_attributions"] = ir.IntegerAttr.get(count.type, count.value - 1)
    if key in attributes:
        dropped = argument - len(attributes["function_type"].value.inputs)
        kept = [table for number, table in enumerate(attributes[key]) if number != dropped]
        attributes[key] = ir.ArrayAttr.get(kept)

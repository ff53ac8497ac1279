"""How far a kernel's shared memory may grow, and its move to dynamic shared memory."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from gpubuild.api import DeviceCode, Kernel, rewrite
from gpubuild_schedule.footprint import measure
from gpubuild_schedule.kernels import kernels_of
from gpubuild_schedule.shared_memory import buffers
from gpubuild_schedule.shared_memory.buffers import BANK_ROW, Tile
from gpubuild_schedule.shared_memory.obstacles import Obstacle

# Code for sm_80 also runs on sm_86 and sm_89, and PTX on sm_120, which have no more than this.
_PORTABLE = 99 * 1024


def fit_slots(
    code: DeviceCode, name: str, staged: list[Tile], wanted: int, is_asked: bool
) -> tuple[int, Obstacle | None]:
    """The most slots that fit, up to `wanted`; and why, if they are fewer."""
    measure(code)
    kernel = next(kernel for kernel in code.kernels if kernel.name == name)
    if kernel.shape is None and any(each.dynamic_shared is None for each in kernel.launches):
        return 1, Obstacle(
            "the kernel's dynamic shared memory has no known size, and may need the room"
        )
    most, target = min(
        (_room(kernel, t.limits.static_shared, t.limits.shared), t.name) for t in code.targets
    )
    most = most if is_asked else min(most, _PORTABLE)

    def need(slots: int) -> int:
        return kernel.shared + sum(tile.growth(slots) for tile in staged)

    slots = next((count for count in range(wanted, 1, -1) if need(count) <= most), 1)
    reason = f"{wanted} copies take {need(wanted):,} bytes of shared memory; {target} has {most:,}"
    return slots, None if slots == wanted else Obstacle(reason, help="use smaller tiles")


def _room(kernel: Kernel, static: int, total: int) -> int:
    if kernel.shape is None:
        dynamic = max((launch.dynamic_shared or 0 for launch in kernel.launches), default=0)
        return min(static, total - dynamic)
    dynamic = kernel.shape.dynamic_shared
    return min(static, total - dynamic) if dynamic else total


def move_to_dynamic(code: DeviceCode) -> None:
    static = min(target.limits.static_shared for target in code.targets)
    total = min(target.limits.shared for target in code.targets)
    for number, (kernel, function) in enumerate(list(kernels_of(code))):
        shape = kernel.shape
        if shape and not shape.dynamic_shared and static < kernel.shared <= total:
            found = [tile for tile in buffers.tiles_of(function) if tile.bytes and not tile.is_lent]
            shape = replace(shape, dynamic_shared=_move(function, found))
            code.kernels[number] = replace(kernel, shape=shape)
    measure(code)


def _move(function: ir.Operation, found: list[Tile]) -> int:
    entry, end = function.regions[0].blocks[0], 0
    with ir.InsertionPoint.at_block_begin(entry), function.location:
        type = ir.Type.parse("memref<?xi8, #gpu.address_space<workgroup>>")
        memory = rewrite.create("gpu.dynamic_shared_memory", (), [type]).result
        views = []
        for tile in found:
            old, start = tile.values[0].type, end + -end % BANK_ROW
            named = rewrite.memref_like(old, memory_space=type.memory_space)
            value = buffers.view(memory, named, rewrite.constant(start)).result
            if named != old:
                value = rewrite.create("memref.memory_space_cast", [value], [old]).result
            views.append(value)
            end = start + tile.bytes
    for tile, new in reversed(list(zip(found, views, strict=True))):
        for value in tile.values:
            value.replace_all_uses_with(new)
        if tile.variable is None:
            _drop_attribution(function, ir.BlockArgument(tile.values[0]).arg_number)
        else:
            for op in (*(value.owner for value in tile.values), tile.variable):
                op.erase()
    return end


def _drop_attribution(function: ir.Operation, argument: int) -> None:
    attributes = function.attributes
    function.regions[0].blocks[0].erase_argument(argument)
    count = attributes["workgroup_attributions"]
    attributes["workgroup_attributions"] = ir.IntegerAttr.get(count.type, count.value - 1)
    tables = list(attributes["workgroup_attrib_attrs"])
    del tables[argument - len(attributes["function_type"].value.inputs)]
    attributes["workgroup_attrib_attrs"] = ir.ArrayAttr.get(tables)

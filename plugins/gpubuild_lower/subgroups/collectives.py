"""Reductions and broadcasts across a subgroup or a block, from shuffles and shared memory."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, codegen, rewrite
from gpubuild.api.kernel import COLLECTIVE_BUFFER
from gpubuild.api.rewrite import compare, compute, constant, select
from gpubuild_lower import values
from gpubuild_lower.subgroups import active_lanes, lanes
from gpubuild_lower.values import integer

_OPS = ("gpu.all_reduce", "gpu.subgroup_reduce", "gpu.subgroup_broadcast")


def expand_collectives(code: DeviceCode) -> None:
    """Turn reductions and broadcasts across a subgroup or a block into shuffles."""
    module = code.module.body.operations[0].operation
    if not (ops := rewrite.find(module, *_OPS)):
        return
    if any(map(_may_diverge, ops)):
        active_lanes.structure(module)
        ops = rewrite.find(module, *_OPS)
    size = code.targets[0].limits.subgroup
    active = active_lanes.ActiveLanes(module, size)
    for op in ops:
        mask = active.reaching(op) if _may_diverge(op) else active.existing(op)
        with rewrite.before(op):
            if op.name == "gpu.all_reduce":
                result = _block_reduce(op, mask, size)
            elif op.name == "gpu.subgroup_reduce":
                steps = _cluster_steps(op, size, code.targets[0].name)
                result = _subgroup_reduce(op, op.operands[0], mask, steps)
            else:
                lane = op.operands[1] if len(op.operands) > 1 else lanes.lowest_lane(mask)
                result = lanes.read_lane(mask, op.operands[0], lane)
        rewrite.replace_op(op, [result])


def _may_diverge(op: ir.Operation) -> bool:
    """A block's reduction is like a barrier: all threads must reach it, promised or not."""
    return op.name != "gpu.all_reduce" and not active_lanes.is_uniform(op)


def _steps(count: int, stride: int = 1) -> list[int]:
    return [stride << shift for shift in range(count.bit_length() - 1)]


def _cluster_steps(op: ir.Operation, size: int, target: str) -> list[int]:
    attributes = op.attributes
    count = attributes["cluster_size"].value if "cluster_size" in attributes else size
    stride = attributes["cluster_stride"].value if "cluster_stride" in attributes else 1
    if count * stride > size:
        message = f"these clusters span {count * stride} lanes; a subgroup of {target} has {size}"
        raise BuildError(message, at=op, help="use a smaller size or stride")
    return _steps(count, stride)


def _combine(op: ir.Operation, left: ir.Value, right: ir.Value) -> ir.Value:
    if "op" in op.attributes:
        return values.combine(codegen.case_of(op, "op"), left, right)
    # A copy of the op is the only way to get a copy of its region.
    copy = op.clone(ir.InsertionPoint.current).operation
    inline = rewrite.create("scf.execute_region", (), [left.type], regions=1)
    for block in list(copy.regions[0].blocks):
        block.append_to(inline.regions[0])
    copy.erase()
    entry = inline.regions[0].blocks[0]
    for value in (left, right):
        entry.arguments[0].replace_all_uses_with(value)
        entry.erase_argument(0)
    for end in rewrite.find(inline, "gpu.yield"):
        with rewrite.before(end):
            rewrite.create("scf.yield", list(end.operands))
        end.erase()
    return inline.result


def _subgroup_reduce(
    op: ir.Operation, value: ir.Value, mask: ir.Value, steps: list[int]
) -> ir.Value:
    """A butterfly: each step joins two groups of lanes, in each of which all have one value."""
    size, lane = mask.type.width, lanes.lane_id()
    joined, group = 0, 1
    for step in steps:
        if rewrite.constant_of(mask) == -1:
            other, found = lanes.shuffle("xor", value, constant(step, lane.type), size)[0], None
        else:
            first = compute("andi", compute("xori", lane, step), ~joined)
            partners = compute("andi", compute("shli", group, values.resize(first, size)), mask)
            found = compare("ne", partners, 0)
            source = select(found, lanes.lowest_lane(partners), lane)
            other = lanes.read_lane(mask, value, source)
        pair = value, other
        if "op" not in op.attributes:  # A region need not commute, and all lanes must agree.
            is_low = compare("eq", compute("andi", lane, step), 0)
            pair = select(is_low, value, other), select(is_low, other, value)
        both = _combine(op, *pair)
        value = both if found is None else select(found, both, value)
        joined, group = joined | step, group | group << step
    return value


def _block_reduce(op: ir.Operation, mask: ir.Value, size: int) -> ir.Value:
    """Each subgroup leaves its partial result in shared memory, and every thread combines them."""
    type, threads = op.result.type, active_lanes.known_threads(rewrite.function_of(op))
    partial = _subgroup_reduce(op, op.operands[0], mask, _steps(size))
    if threads is not None and threads <= size and active_lanes.is_uniform(op):
        return partial
    bits = 8 * (rewrite.byte_size(type) or 8)
    partials, own = _partials_buffer(op, size, integer(bits)), lanes.subgroup_id(size)

    def place(subgroup: ir.Value) -> list[ir.Value]:
        return [partials, rewrite.cast("index_castui", subgroup, ir.IndexType.get())]

    def load_partial(subgroup: ir.Value) -> ir.Value:
        load = rewrite.create("memref.load", place(subgroup), [integer(bits)])
        return values.from_bits(load.result, type)

    with rewrite.when(compare("eq", lanes.lane_id(), 0)):
        rewrite.create("memref.store", [values.to_bits(partial, bits), *place(own)])
    rewrite.create("gpu.barrier")
    count = (threads or 0) // size
    if rewrite.constant_of(mask) == -1 and count.bit_count() == 1:
        mine = load_partial(compute("andi", lanes.lane_id(), count - 1))
        result = _subgroup_reduce(op, mine, mask, _steps(count))
    else:
        start, end = constant(1, own.type), lanes.subgroup_count(size)
        result, _ = rewrite.repeat(
            [load_partial(constant(0, own.type)), start],
            lambda _, subgroup: compare("ult", subgroup, end),
            lambda total, n: (_combine(op, total, load_partial(n)), compute("addi", n, 1)),
        )
    rewrite.create("gpu.barrier")  # The next reduction uses the same memory.
    return result


def _partials_buffer(op: ir.Operation, count: int, element: ir.Type) -> ir.Value:
    module = values.module_of(op)
    name = f"{rewrite.symbol_name(module)}$gb_parts_{element}"
    space = ir.Attribute.parse("#gpu.address_space<workgroup>")
    type = ir.MemRefType.get([count], element, memory_space=space)
    if name not in ir.SymbolTable(module):
        rewrite.declare(module, f'memref.global "private" @{name} : {type} = uninitialized')
    partials = rewrite.create("memref.get_global", (), [type], name=f"@{name}")
    COLLECTIVE_BUFFER.set(partials)
    return partials.result

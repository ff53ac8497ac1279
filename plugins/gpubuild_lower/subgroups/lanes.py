"""The lanes of a subgroup: their numbers, and values of any type that move between them.

What is left for a back end is `gpu.lane_id`, `gpu.shuffle` of 32 bits across a whole subgroup, and
the primitives `BALLOT` and `READ_LANE`. A `mask` has a bit for each lane.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import BuildError, codegen, rewrite
from gpubuild.api.kernel import BALLOT, READ_LANE
from gpubuild.api.rewrite import compare, compute, constant, select
from gpubuild_lower import values
from gpubuild_lower.values import Operand, integer

LANE_OPS = (
    "gpu.shuffle",
    "gpu.rotate",
    "gpu.subgroup_id",
    "gpu.num_subgroups",
    "gpu.subgroup_size",
)


def _read_i32(name: str, **attributes: str) -> ir.Value:
    index = rewrite.create(name, (), [ir.IndexType.get()], regions=0, **attributes).result
    return rewrite.cast("index_cast", index, integer(32))


def _along_axes(name: str) -> list[ir.Value]:
    return [_read_i32(name, dimension=f"#gpu<dim {axis}>") for axis in "xyz"]


def lane_id() -> ir.Value:
    return _read_i32("gpu.lane_id")


def thread_count() -> ir.Value:
    x, y, z = _along_axes("gpu.block_dim")
    return compute("muli", compute("muli", x, y), z)


def subgroup_id(size: int) -> ir.Value:
    (x, y, z), (width, height, _) = _along_axes("gpu.thread_id"), _along_axes("gpu.block_dim")
    row = compute("addi", compute("muli", z, height), y)
    return compute("divui", compute("addi", compute("muli", row, width), x), size)


def subgroup_count(size: int) -> ir.Value:
    return compute("divui", compute("addi", thread_count(), size - 1), size)


def first_lanes(count: ir.Value, size: int) -> ir.Value:
    """The mask of the first `count` lanes, from one to all."""
    return compute("shrui", -1, values.resize(compute("subi", size, count), size))


def lowest_lane(mask: ir.Value) -> ir.Value:
    return values.resize(compute("math.cttz", mask), 32)


def ballot(mask: ir.Value, predicate: ir.Value) -> ir.Value:
    return values.call(BALLOT, [mask, predicate], [mask.type]).result


def read_lane(mask: ir.Value, value: ir.Value, lane: ir.Value) -> ir.Value:
    def read(word: ir.Value) -> ir.Value:
        return values.call(READ_LANE, [mask, word, lane], [word.type]).result

    return _by_words(read, value)


def shuffle(mode: str, value: ir.Value, offset: ir.Value, size: int) -> tuple[ir.Value, ir.Value]:
    """`gpu.shuffle` across the whole subgroup."""
    width, valid = constant(size, integer(32)), []

    def move(word: ir.Value) -> ir.Value:
        types, kind = [word.type, integer(1)], f"#gpu<shuffle_mode {mode}>"
        op = rewrite.create("gpu.shuffle", [word, offset, width], types, mode=kind)
        valid.append(op.results[1])
        return op.results[0]

    return _by_words(move, value), valid[0]


def _by_words(move: Callable[[ir.Value], ir.Value], value: ir.Value) -> ir.Value:
    type = value.type
    if isinstance(type, ir.VectorType):
        return values.for_each_element(lambda element: _by_words(move, element), value)
    if isinstance(type, ir.ComplexType):
        parts = (rewrite.create(f"complex.{p}", [value], [type.element_type]) for p in ("re", "im"))
        moved = [_by_words(move, part.result) for part in parts]
        return rewrite.create("complex.create", moved, [type]).result
    if not isinstance(type, ir.IntegerType | ir.FloatType | ir.IndexType):
        help = "only numbers and vectors can; send an index instead"
        raise BuildError(f"a {type} cannot move between lanes", at=ir.Location.current, help=help)
    width = -(-values.width_of(type) // 32) * 32
    bits = values.to_bits(value, width)
    whole = values.resize(move(values.resize(bits, 32)), width)
    for shift in range(32, width, 32):
        word = move(values.resize(compute("shrui", bits, shift), 32))
        whole = compute("ori", whole, compute("shli", values.resize(word, width), shift))
    return values.from_bits(whole, type)


def expand_lane_op(op: ir.Operation, size: int) -> None:
    with rewrite.before(op):
        if op.name == "gpu.shuffle":
            results = _shuffle(op, size)
        elif op.name == "gpu.rotate":
            offset, width = (op.attributes[key].value for key in ("offset", "width"))
            source = compute("andi", compute("addi", lane_id(), offset), width - 1)
            results = _partial_shuffle(min(width, size), op.operands[0], source, size)
        elif op.name == "gpu.subgroup_size":
            results = (rewrite.constant(size),)
        else:
            word = subgroup_id(size) if op.name == "gpu.subgroup_id" else subgroup_count(size)
            results = (rewrite.cast("index_cast", word, ir.IndexType.get()),)
    rewrite.replace_op(op, results)


def is_native(op: ir.Operation, size: int) -> bool:
    """Whether every back end takes it as it is."""
    is_word = op.name == "gpu.shuffle" and str(op.operands[0].type) in ("i32", "f32")
    return is_word and rewrite.constant_of(op.operands[2]) == size


def _shuffle(op: ir.Operation, size: int) -> tuple[ir.Value, ...]:
    (value, offset, width), mode = op.operands, codegen.case_of(op, "mode")
    if rewrite.constant_of(width) == size:
        return shuffle(mode, value, offset, size)
    step = {"xor": "xori", "up": "subi", "down": "addi"}.get(mode)
    source = compute(step, lane_id(), offset) if step else offset
    return _partial_shuffle(compute("minui", width, size), value, source, size)


def _partial_shuffle(
    width: Operand, value: ir.Value, source: ir.Value, size: int
) -> tuple[ir.Value, ...]:
    """A shuffle among the first lanes. One past `width` need not be active, and reads itself."""
    lane = lane_id()
    count = width if isinstance(width, ir.Value) else constant(width, lane.type)
    inside = compare("ult", lane, count)
    valid = compute("andi", inside, compare("ult", source, count))
    mask = select(inside, first_lanes(count, size), compute("shli", 1, values.resize(lane, size)))
    return read_lane(mask, value, select(valid, source, lane)), valid

"""Loads, stores and addresses."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gpubuild_cpu.ptx.syntax import BITS, Address, Name, Operand
from gpubuild_cpu.translator.builder import Builder, storage
from gpubuild_cpu.translator.code import RANK_SHIFT, Kind, Register, Role, Space, Use
from gpubuild_cpu.translator.frames import STACK_ALIGNMENT, Flags
from gpubuild_cpu.translator.variables import size_of

SPACES = {
    **dict.fromkeys(("global", "const"), Space.GLOBAL),
    **dict.fromkeys(("shared", "shared::cta"), Space.SHARED),
    "shared::cluster": Space.CLUSTER,
    "local": Space.LOCAL,
    **dict.fromkeys(("param", "param::entry", "param::func"), Space.PARAMETERS),
}
SCOPES = ("cta", "cluster", "gpu", "sys")
_TYPES = [type for type in BITS if 8 <= BITS[type] <= 64]
_CACHING = ("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc")


def take_space(b: Builder) -> Space:
    return SPACES.get(b.take(*SPACES), Space.GENERIC)


def take_hints(b: Builder) -> int:
    """Drops what only steers caches. Returns how many operands that has, which come last."""
    has_policy = bool(b.take("L2::cache_hint"))
    b.modifiers = [m for m in b.modifiers if m not in _CACHING and m[:4] not in ("L1::", "L2::")]
    return has_policy


def take_order(b: Builder, is_strong: bool = False) -> Kind:
    b.ignore("weak", "mmio")
    order, scope = b.take("volatile", "relaxed", "acquire", "release", "acq_rel"), b.take(*SCOPES)
    kind = Kind.STRONG if order or is_strong else Kind(0)
    if order in ("release", "acq_rel"):
        kind |= Kind.RELEASING
        b.kernel.flags |= Flags.RELEASES
    return kind | Kind.NEAR if kind and scope in SCOPES[:2] else kind


def take_vector(b: Builder, type: str) -> int:
    count = int(b.take("v2", "v4", "v8")[1:] or 1)
    if count * BITS[type] > 256:
        raise b.refusal()
    return count


def _load_parameter(b: Builder, address: Operand, type: str, results: list[Operand]) -> bool:
    """If it names a parameter of the kernel, which is the same for every thread."""
    if not isinstance(address, Address) or not isinstance(address.base, Name):
        return False
    variable, size = b.instruction.scope.variable(address.base.text), BITS[type] // 8
    if variable is None or variable not in b.kernel.parameters:
        return False
    if not 0 <= address.base.offset <= size_of(variable) - size * len(results):
        raise b.misuse("offset")
    start = b.kernel.parameters[variable] + address.base.offset
    for index, result in enumerate(results):
        b.write(result, b.fetch("parameter", storage(type), start + index * size, size), type)
    return True


def _access(writes: bool, b: Builder) -> None:
    type, space, kind = b.need(_TYPES), take_space(b), take_order(b)
    count, operands = take_vector(b, type), b.operands(2 + take_hints(b))
    address, values = operands[not writes], list(b.items(operands[writes], count))
    if not writes and _load_parameter(b, address, type, values):
        return
    if space is Space.PARAMETERS and not b.frame.function.is_kernel:
        space = Space.LOCAL
    location, size = b.location(address, space), BITS[type] // 8
    if writes:
        data = [Use(Role.DATA, _stored(b, value, type)) for value in values]
        b.act("store", location, kind | Kind.WRITES, size, count, *data)
    else:
        b.act(
            "load",
            location,
            kind,
            size,
            count,
            *(Use(Role.RESULT, b.output(v, type)) for v in values),
        )


def _stored(b: Builder, operand: Operand, type: str) -> Register:
    """A store takes only the low bytes of a register."""
    bits = b.bits(operand)
    return b.read(operand, f"b{bits}" if BITS[type] < bits <= 32 else type, True)


def _convert_address(b: Builder) -> None:
    stem, space, type = "sub" if b.take("to") else "add", SPACES[b.need(SPACES)], b.need(("u64",))
    result, source = b.operands(2)
    value = b.read(source, type)
    b.write(result, b.op(stem, value, space.window) if space.window else value, type)


def _is_in_space(b: Builder) -> None:
    name = b.need([name for name in SPACES if name != "const"])
    result, source = b.operands(2)
    address, space = b.read(source, "u64"), SPACES[name]
    window = b.op("shru", address, 48)
    if space is Space.GLOBAL:  # where the parameters lie too
        found = b.op(
            "and", *(b.op("ne", window, s.window >> 48) for s in (Space.SHARED, Space.LOCAL))
        )
    elif space is Space.SHARED:
        rank = b.op("shru", b.op("sub", address, space.window), RANK_SHIFT)
        found = b.op("eq", rank, b.read(Name("%cluster_ctarank"), "u64"))
    else:
        found = b.op("eq", window, space.window >> 48)
    b.write(result, found, "pred")


def _map_address(b: Builder) -> None:
    b.ignore("shared::cluster")
    type, (result, source, rank) = b.need(("u32", "u64")), b.operands(3)
    address = b.op("and", b.read(source, type), ~(0xFF << RANK_SHIFT))
    block = b.resize(b.op("shl", b.read(rank, "u32"), RANK_SHIFT), address.bits)
    b.write(result, b.op("or", address, block), type)


def _rank_of_address(b: Builder) -> None:
    b.ignore("shared::cluster")
    type, (result, source) = b.need(("u32", "u64")), b.operands(2)
    b.write(result, b.field(b.read(source, type), RANK_SHIFT, 8), "u32")


def _alloca(b: Builder) -> None:
    type, (result, size, *rest) = b.need(("u32", "u64")), b.operands(2, 3)
    alignment = b.integer(rest[0], [1 << n for n in range(24)]) if rest else 1

    def aligned(value: Register, unit: int) -> Register:
        return b.op("and", b.op("add", value, unit - 1), -unit)

    b.frame.moves_stack = True
    start = aligned(b.kernel.stack_pointer, max(alignment, STACK_ALIGNMENT))
    bytes = b.op("minu", b.resize(b.read(size, type), 64), 2**32)
    b.act("check_stack", end := aligned(b.op("add", start, bytes), STACK_ALIGNMENT))
    b.assign(b.kernel.stack_pointer, end)
    b.write(result, b.resize(start, storage(type)), type)


def _stack(restores: bool, b: Builder) -> None:
    type, (operand,) = b.need(("u32", "u64")), b.operands(1)
    b.frame.moves_stack = True
    if restores:
        b.assign(b.kernel.stack_pointer, b.resize(b.read(operand, type), 64))
    else:
        b.write(operand, b.resize(b.kernel.stack_pointer, storage(type)), type)


def hint(b: Builder) -> None:
    """For an instruction that changes only the speed of a GPU."""
    b.modifiers.clear()


def _create_policy(b: Builder) -> None:
    hint(b)
    b.write(b.operands(1, 5)[0], b.constant(0, 64), "b64")


def _check_index(b: Builder) -> None:
    index, size, dimension, length = b.operands(4)
    values = (Use(Role.DATA, b.read(operand, "u64")) for operand in (index, size))
    b.act("check_index", *values, b.integer(dimension), b.integer(length))


HANDLERS: dict[str, Callable[[Builder], None]] = {
    **dict.fromkeys(("ld", "ldu"), partial(_access, False)),
    "st": partial(_access, True),
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "mapa": _map_address,
    "getctarank": _rank_of_address,
    "alloca": _alloca,
    "stacksave": partial(_stack, False),
    "stackrestore": partial(_stack, True),
    **dict.fromkeys(("prefetch", "prefetchu", "applypriority"), hint),
    "createpolicy": _create_policy,
    "gpubuild.index": _check_index,
}

"""Barriers, warp operations and mbarriers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gpubuild_cpu.instructions import memory
from gpubuild_cpu.ptx.syntax import Group, Name, Number, Operand
from gpubuild_cpu.translator.arithmetic import Emitter
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.code import Block, Kind, Location, Register, Role, Space, Use, action
from gpubuild_cpu.translator.frames import KernelState

# As c/instructions/ numbers them.
_WAITS, _ALIGNED, _ONE_SITE = 1, 2, 4
_SHUFFLES = ("bfly", "up", "down", "idx")
_REDUCTIONS = ("add", "and", "or", "xor", "min", "max", "umin", "umax")
_WARP_OPERATIONS = ("sync", "elect", *_SHUFFLES, "ballot", "match", *_REDUCTIONS)
_DROPS, _MUST_NOT_COMPLETE = 1, 2


def _barrier(is_aligned: bool, b: Builder) -> None:
    b.ignore("cta")
    how, is_aligned = b.need(("sync", "arrive", "red")), bool(b.take("aligned")) or is_aligned
    operands = b.operands(3, 4)[1:-1] if how == "red" else b.operands(1, 2)
    id, *threads = (b.read(operand, "u32") for operand in operands)
    flags = _WAITS * (how != "arrive") | _ALIGNED * is_aligned
    if is_aligned and operands == (Number(0),) and not b.kernel.is_foreign:
        flags |= _ONE_SITE
    head = flags, id, threads[0] if threads else None
    if how != "red":
        b.act("barrier", *head, None, None, may_wait=True)
        return
    logic, (result, *_, operand) = b.need(("popc", "and", "or")), b.instruction.operands
    type, vote = b.need(("u32",) if logic == "popc" else ("pred",)), b.read(operand, "pred")
    vote, votes = b.invert(vote) if logic == "and" else vote, Register(32)
    b.act("barrier", *head, vote, Use(Role.OUTPUT, votes), may_wait=True)
    b.write(
        result, votes if logic == "popc" else b.op("eq" if logic == "and" else "ne", votes, 0), type
    )


def clear_reserved_memory(kernel: KernelState, entry: Block) -> None:
    """Cooperative groups start their barriers there bit by bit, which the checks cannot follow."""
    if (address := kernel.addresses.get(kernel.reserved)) is None:
        return
    out = Emitter([], kernel.constants)
    zeros = [Use(Role.DATA, out.constant(0, 64))] * 2
    for offset in (0, 16):
        out.emit(
            action("store", Location(address, offset, Space.SHARED), Kind.WRITES, 8, 2, *zeros)
        )
    out.emit(action("barrier", _WAITS, out.constant(0), None, None, None)).may_wait = True
    entry.ops[:0] = out.ops


def _cluster_barrier(b: Builder) -> None:
    b.ignore("release", "relaxed", "acquire", "aligned")
    b.act(f"cluster_{b.need(('arrive', 'wait'))}", may_wait=True)


def _meet(
    b: Builder,
    operation: str,
    mask: Operand,
    *inputs: Register,
    result: Register | None = None,
    flag: Register | None = None,
    members: Register | None = None,
) -> None:
    value, offset, clamp = [*inputs, None, None, None][:3]
    b.act(
        "warp_operation",
        *(_WARP_OPERATIONS.index(operation), not b.kernel.is_foreign, b.read(mask, "b32")),
        *(value and Use(Role.DATA, value), offset, clamp, result and Use(Role.RESULT, result)),
        *(each and Use(Role.OUTPUT, each) for each in (flag, members)),
        may_wait=True,
    )


def _pair(b: Builder, operand: Operand) -> tuple[Operand, Operand | None]:
    """A result, and the predicate after its `|`."""
    if not isinstance(operand, Group):
        return operand, None
    result, flag = b.items(operand, 2)
    return result, flag


def _shuffle(b: Builder) -> None:
    b.need(("sync",))
    mode, type = b.need(_SHUFFLES), b.need(("b32",))
    results, *inputs, mask = b.operands(5)
    value, flag = _pair(b, results)
    outputs = {"result": b.output(value, type), "flag": b.output(flag, "pred") if flag else None}
    _meet(b, mode, mask, *(b.read(operand, type) for operand in inputs), **outputs)


def _elect(b: Builder) -> None:
    b.need(("sync",))
    results, mask = b.operands(2)
    lane, flag = b.items(results, 2)
    _meet(b, "elect", mask, result=b.output(lane, "b32"), flag=b.output(flag, "pred"))


def _vote(b: Builder) -> None:
    b.need(("sync",))
    mode = b.need(("all", "any", "uni", "ballot"))
    type, (result, operand, mask) = (
        b.need(("b32",) if mode == "ballot" else ("pred",)),
        b.operands(3),
    )
    ballot, members = Register(32), Register(32) if mode in ("all", "uni") else None
    _meet(b, "ballot", mask, b.read(operand, "pred"), result=ballot, members=members)
    found = (
        b.op("eq", ballot, members)
        if members
        else b.op("ne", ballot, 0)
        if mode == "any"
        else ballot
    )
    b.write(result, b.op("or", found, b.op("eq", ballot, 0)) if mode == "uni" else found, type)


def _match(b: Builder) -> None:
    b.need(("sync",))
    mode, type, (results, operand, mask) = (
        b.need(("any", "all")),
        b.need(("b32", "b64")),
        b.operands(3),
    )
    value, found, members = b.read(operand, type), b.constant(-1), Register(32)
    for start in range(0, value.bits, 32):
        same, members = Register(32), Register(32)
        _meet(b, "match", mask, b.field(value, start, 32), result=same, members=members)
        found = b.op("and", found, same)
    result, flag = _pair(b, results)
    if mode == "all":
        are_same = b.op("eq", found, members)
        found = b.op("and", members, are_same)
        b.write(flag or Name("_"), are_same, "pred")
    b.write(result, found, "b32")


def _reduce(b: Builder) -> None:
    b.need(("sync",))
    operation, type = b.need(_REDUCTIONS[:6]), b.need(("u32", "s32", "b32"))
    result, operand, mask = b.operands(3)
    operation = f"u{operation}" if operation in ("min", "max") and type != "s32" else operation
    _meet(b, operation, mask, b.read(operand, type), result=b.output(result, type))


def _active_mask(b: Builder) -> None:
    b.act("active_mask", Use(Role.OUTPUT, b.output(b.operands(1)[0], b.need(("b32",)))))


def mbarrier_at(b: Builder, operand: Operand) -> Location:
    b.ignore("release", "acquire", "relaxed", "cta", "cluster")
    b.need(("b64",))
    return b.location(operand, memory.take_space(b))


def count_bytes(b: Builder, mbarrier: Location, bytes: Register) -> None:
    """Have it expect more, or fewer."""
    b.act("arrive_mbarrier", mbarrier, 0, None, bytes, None)


def _initialize(count: int, b: Builder) -> None:
    address, *rest = b.operands(1 + count)
    b.act("init_mbarrier", mbarrier_at(b, address), b.read(rest[0], "u32") if rest else None)


def _transact(stem: str, b: Builder) -> None:
    address, bytes = b.operands(2)
    count_bytes(b, mbarrier_at(b, address), b.op(stem, 0, b.read(bytes, "u32")))


def _arrive(flags: int, b: Builder) -> None:
    flags |= _MUST_NOT_COMPLETE * bool(b.take("noComplete"))
    state, address, *rest = b.operands(2, 3)
    given = b.read(rest[0], "u32") if rest else b.constant(1)
    count, bytes = (b.constant(1), given) if rest and b.take("expect_tx") else (given, None)
    result = None if state == Name("_") else Use(Role.OUTPUT, b.output(state, "b64"))
    b.act("arrive_mbarrier", mbarrier_at(b, address), flags, count, bytes, result)


def _wait(b: Builder) -> None:
    result, address, phase, *_ = b.operands(3, 4)
    parity = b.read(phase, "u32") if b.take("parity") else b.op("low", b.read(phase, "b64"))
    b.act(
        "test_mbarrier", mbarrier_at(b, address), parity, Use(Role.OUTPUT, b.output(result, "pred"))
    )


def _pending_count(b: Builder) -> None:
    result, state = b.operands(2)
    b.write(result, b.field(b.read(state, b.need(("b64",))), 1, 20), "u32")


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "bar": partial(_barrier, True),
    "barrier": partial(_barrier, False),
    "barrier.cluster": _cluster_barrier,
    "bar.warp.sync": lambda b: _meet(b, "sync", b.operands(1)[0]),
    "shfl": _shuffle,
    "elect": _elect,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": _active_mask,
    "mbarrier.init": partial(_initialize, 1),
    "mbarrier.inval": partial(_initialize, 0),
    "mbarrier.expect_tx": partial(_transact, "add"),
    "mbarrier.complete_tx": partial(_transact, "sub"),
    "mbarrier.arrive": partial(_arrive, 0),
    "mbarrier.arrive_drop": partial(_arrive, _DROPS),
    **dict.fromkeys(("mbarrier.test_wait", "mbarrier.try_wait"), _wait),
    "mbarrier.pending_count": _pending_count,
}

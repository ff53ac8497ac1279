"""Asynchronous copies and tensor maps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gpubuild_cpu.instructions import atomics, memory, synchronization
from gpubuild_cpu.ptx.syntax import BITS, Address
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.code import Kind, Role, Space, Use, Word

_TO_MBARRIER = "mbarrier::complete_tx::bytes"
_MOST_RANK = 5
# The offset, the type and the length of each member of gb_cpu_tensor_map.
_FIELDS = {
    "global_address": (0, "b64", 1),
    "global_stride": (8, "b64", 4),
    "global_dim": (40, "b32", 5),
    "box_dim": (60, "b32", 5),
    "element_stride": (80, "b32", 5),
    "rank": (100, "b32", 1),
    "elemtype": (104, "b32", 1),
    "interleave_layout": (108, "b32", 1),
    "swizzle_mode": (112, "b32", 1),
    "fill_mode": (116, "b32", 1),
}


def _copy(b: Builder) -> None:
    b.need(("shared", "shared::cta"))
    b.need(("global",))
    hints = memory.take_hints(b)
    to, source, size, *rest = b.operands(3 + hints, 4 + hints)
    given = b.constant(bytes := b.integer(size, (4, 8, 16)))
    if len(rest) > hints and b.bits(rest[0]) == 1:
        given = b.op("select", 0, given, b.read(rest[0], "pred"))
    elif len(rest) > hints:
        given = b.read(rest[0], "u32")
    b.act(
        "copy_async", b.location(to, Space.SHARED), b.location(source, Space.GLOBAL), bytes, given
    )


def _commit(is_bulk: bool, b: Builder) -> None:
    b.operands(0)
    b.act("commit_copies", is_bulk)


def _wait(b: Builder) -> None:
    b.act("await_copies", b.integer(b.operands(1)[0]))


def _wait_for_all(b: Builder) -> None:
    _commit(False, b)
    b.act("await_copies", 0)


def _wait_for_bulk(b: Builder) -> None:
    b.act("await_bulk_copies", b.integer(b.operands(1)[0]), bool(b.take("read")))


def _arrive(b: Builder) -> None:
    b.act(
        "arrive_after_copies", synchronization.mbarrier_at(b, *b.operands(1)), not b.take("noinc")
    )


def _copy_bulk(reduces: bool, b: Builder) -> None:
    rank = int(b.need([f"{n}d" for n in range(1, _MOST_RANK + 1)])[0]) if b.take("tensor") else 0
    spaces = [memory.SPACES[b.need(memory.SPACES)] for _ in range(2)]
    has_mbarrier = b.need((_TO_MBARRIER, "bulk_group")) == _TO_MBARRIER
    multicasts, is_store = bool(b.take("multicast::cluster")), spaces[0] is Space.GLOBAL
    b.ignore("tile", "noftz")
    sources = (
        (Space.SHARED,) if is_store else (Space.GLOBAL,) if rank else (Space.GLOBAL, Space.SHARED)
    )
    if has_mbarrier == is_store or spaces[1] not in sources or spaces[0] > Space.CLUSTER:
        raise b.refusal()
    update, number, size = b.need(atomics.UPDATES[3:]) if reduces else "", 0, 0
    if reduces and not rank:
        type = b.need([type for type in atomics.TYPES if not type.endswith("x2")])
        number, size = atomics.number_of(b, update, type), BITS[type] // 8
    operands = list(b.operands(2 + (not rank) + has_mbarrier + multicasts + memory.take_hints(b)))
    coordinates: list[Word] = []
    if rank:
        tensor, spaces[not is_store] = operands[not is_store], Space.GENERIC
        if not isinstance(tensor, Address) or len(tensor.coordinates) != rank:
            raise b.misuse("number of coordinates")
        coordinates += [b.read(each, "s32") for each in tensor.coordinates]
    sides = [b.location(operands.pop(0), space) for space in spaces]
    bytes = None if rank else b.read(operands.pop(0), "u32")
    mbarrier = [b.location(operands.pop(0), spaces[0])] if has_mbarrier else [0] * 6
    ranks = b.read(operands[0], "b16") if multicasts else None
    how = rank, atomics.UPDATES.index(update), number, size
    b.act("copy_bulk", *sides, *mbarrier, *how, bytes, ranks, *coordinates)


def _store_async(reduces: bool, b: Builder) -> None:
    """It is made at once."""
    b.need((_TO_MBARRIER,))
    address, value, mbarrier = b.operands(3)
    space, kind = memory.take_space(b), memory.take_order(b, reduces)
    location = b.location(address, space)
    if reduces:
        bytes = atomics.update_each(b, location, kind, [value], None)
    else:
        type = b.need([type for type in atomics.TYPES if BITS[type] >= 32])
        count, size = memory.take_vector(b, type), BITS[type] // 8
        data = (Use(Role.DATA, b.read(item, type)) for item in b.items(value, count))
        b.act("store", location, Kind.WRITES, size, count, *data)
        bytes = size * count
    synchronization.count_bytes(b, b.location(mbarrier, space), b.constant(-bytes))


def _replace_field(b: Builder) -> None:
    b.ignore("tile", "b1024")
    offset, type, length = _FIELDS[b.need(_FIELDS)]
    address, *ordinal, value = b.operands(2 + (length > 1))
    size, location = BITS[b.need((type,))] // 8, b.location(address, memory.take_space(b))
    offset += size * (b.integer(ordinal[0], range(length)) if ordinal else 0)
    at = replace(location, offset=location.offset + offset)
    b.act("store", at, Kind.WRITES, size, 1, Use(Role.DATA, b.read(value, type)))


def _copy_map(b: Builder) -> None:
    b.ignore(
        "global", "shared::cta", "tensormap::generic", "release", "sync", "aligned", *memory.SCOPES
    )
    to, source, size = b.operands(3)
    b.integer(size, (128,))
    b.act("copy_map", b.location(to, Space.GLOBAL), b.location(source, Space.SHARED))


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "cp.async": _copy,
    "cp.async.commit_group": partial(_commit, False),
    "cp.async.wait_group": _wait,
    "cp.async.wait_all": _wait_for_all,
    "cp.async.mbarrier.arrive": _arrive,
    "cp.async.bulk": partial(_copy_bulk, False),
    "cp.reduce.async.bulk": partial(_copy_bulk, True),
    "cp.async.bulk.commit_group": partial(_commit, True),
    "cp.async.bulk.wait_group": _wait_for_bulk,
    "cp.async.bulk.prefetch": memory.hint,
    "st.async": partial(_store_async, False),
    "red.async": partial(_store_async, True),
    "tensormap.replace": _replace_field,
    "tensormap.cp_fenceproxy": _copy_map,
}

"""A global load and the store of its value become one `cp.async`, where that is safe."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access, Effects, alignment_of, offset_of
from gpubuild_schedule.loops import Loop
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory.effects import ASYNC_COPY, ASYNC_TOKEN, is_global

_SIZES = (4, 8, 16)


def convert_copies(phases: Phases) -> None:
    """The caller must group the copies and wait for them."""
    writes = phases.shared_writes(*phases.producers)
    loads = {access.op: access for access in phases.sources(phases.producers) if is_global(access)}
    for buffer in phases.buffers:
        # A copy lands at any time, so it must not be overwritten, nor overwrite another.
        stores = [access.op for access in writes if phases.buffer_of(access) == buffer]
        copies = [_copy_for(store, loads) for store in stores]
        if all(copies) and _are_disjoint(phases.loop, stores):
            for store, copy in zip(stores, copies, strict=True):
                assert copy is not None
                _convert(store, *copy)


def _are_disjoint(loop: Loop, stores: list[ir.Operation]) -> bool:
    """Whether no two of them can be a thread's writes to one element."""
    inner = [op for store in stores for op in loop.enclosing(store) if op.name != "scf.if"]
    if len(stores) == 1:
        return all(op.name == "scf.for" for op in inner) and _determines_indices(stores[0], inner)
    if inner:
        return False
    found = (offset_of(op.operands[1], list(op.operands)[2:]) for op in stores)
    places = [place for place in found if place is not None]
    is_alike = len({op.operands[0].type for op in stores}) == 1
    starts = {place.constant for place in places if not (place - places[0]).atoms}
    return is_alike and len(starts) == len(stores)


def _determines_indices(store: ir.Operation, loops: list[ir.Operation]) -> bool:
    """Whether the indices of the loops can be worked out from those of the store."""
    if not loops:
        return True
    known, forms = set(list(store.operands)[2:]), analysis.Forms()
    varies = analysis.Variance.within(loops[-1], Effects())
    while True:
        found: set[ir.Value] = set()
        for value in known:
            moving = [atom for atom in forms(value).atoms if varies(atom)]
            found.update(moving if len(moving) == 1 else ())
        sources = [op for op in map(rewrite.defining_op, known) if op is not None]
        quotients = {_division(op) for op in sources if op.name in ("arith.divui", "arith.divsi")}
        remainders = {_division(op) for op in sources if op.name in ("arith.remui", "arith.remsi")}
        found.update(whole for whole, divisor in quotients & remainders if divisor)
        if found <= known:
            return all(Loop(op).index in known for op in loops)
        known |= found


def _division(op: ir.Operation) -> tuple[ir.Value, int | None]:
    return op.operands[0], rewrite.constant_of(op.operands[1])


def _copy_for(
    store: ir.Operation, loads: dict[ir.Operation, Access]
) -> tuple[ir.Operation, ir.Operation | None] | None:
    """The load whose value it stores, and the `scf.if` that gives zero in its place, if any."""
    if store.name not in ("memref.store", "vector.store"):
        return None
    load, guard = rewrite.defining_op(store.operands[0]), None
    if load is not None and load.name == "scf.if" and len(load.results) == 1:
        then, otherwise = (rewrite.body_ops(region.blocks[0]) for region in load.regions)
        load, guard = rewrite.defining_op(then[-1].operands[0]), load
        is_plain = all(op == load or analysis.can_speculate(op) for op in then[:-1])
        if not is_plain or not _is_zero(otherwise[-1].operands[0]):
            return None
    if load is None or load not in loads or load.name not in ("memref.load", "vector.load"):
        return None
    source, target, type = load.operands[0], store.operands[1], load.result.type
    element, size = source.type.element_type, rewrite.byte_size(type)
    if size not in _SIZES or not isinstance(element, ir.IntegerType | ir.FloatType):
        return None
    if element.width < 8 or element != target.type.element_type or getattr(type, "rank", 1) != 1:
        return None
    if rewrite.defining_op(loads[load].root) or rewrite.space_of(source.type) != "global":
        return None
    for op, first in ((load, 0), (store, 1)):
        memref = op.operands[first].type
        if not memref.rank or memref.get_strides_and_offset()[0][-1] != 1:
            return None
        if alignment_of(op, first) < size:
            return None
    return load, guard


def _is_zero(value: ir.Value) -> bool:
    if (op := rewrite.defining_op(value, "arith.constant")) is None:
        return False
    attribute = op.attributes["value"]
    if isinstance(attribute, ir.DenseElementsAttr):
        if not attribute.is_splat:
            return False
        attribute = attribute.get_splat_value()
    return str(attribute.value) in ("0", "0.0")


def _convert(store: ir.Operation, load: ir.Operation, guard: ir.Operation | None) -> None:
    type = load.result.type
    count = type.shape[0] if isinstance(type, ir.VectorType) else 1
    mapping: dict[ir.Value, ir.Value] = {}
    with rewrite.before(store):
        limit = []
        if guard is not None:
            inner = rewrite.body_ops(guard)[:-1]
            rewrite.copy_here((op for op in inner if op != load), mapping)
            limit = [rewrite.select(guard.operands[0], rewrite.constant(count), 0)]
        source, *source_indices = (mapping.get(value, value) for value in load.operands)
        _, target, *target_indices = store.operands
        groups = [[target], target_indices, [source], source_indices, limit]
        rewrite.create(
            ASYNC_COPY,
            [value for group in groups for value in group],
            [ir.Type.parse(ASYNC_TOKEN)],
            dstElements=f"{count} : index",
            operandSegmentSizes=[len(group) for group in groups],
        )
    store.erase()
    if not rewrite.users((old := load if guard is None else guard).result):
        old.erase()

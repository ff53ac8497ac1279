"""Proof that no value in a tile lasts from one turn to another, so each turn may have its own."""

from __future__ import annotations

from collections.abc import Hashable

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access
from gpubuild_schedule.pipelining.phases import Phases
from gpubuild_schedule.shared_memory import effects
from gpubuild_schedule.shared_memory.buffers import Tile, uses_of
from gpubuild_schedule.shared_memory.obstacles import Obstacle

TWIN = "gpubuild.in_order"
"""On the copy of a loop that runs in its place when buffers overlap."""

_ACCESSES = (analysis.Role.READ, analysis.Role.WRITE, analysis.Role.UPDATE)


def check_turns_are_apart(phases: Phases, is_promised: bool) -> None:
    tiles = phases.tiles
    for access in (access for op in phases.writers for access in phases.fills(op)):
        if (tile := phases.tile_of(access)) is None or not tile.bytes:
            help = "use a workgroup attribution or allocation of a static size"
            raise Obstacle("this writes to shared memory that is no static buffer", access.op, help)
    for position, op in enumerate(phases.ops):
        for access in phases.accesses[op]:
            if phases.tile_of(access) in tiles:
                if access.reads and position <= phases.last_writer:
                    raise Obstacle("this reads the buffer before the turn has filled it", access.op)
                if access.writes and position > phases.last_writer:
                    raise Obstacle("this writes the buffer after the turn has read it", access.op)
    for tile in tiles:
        _check_uses(phases, tile, is_promised)
    if not is_promised:
        _Places(phases).check()


def _check_uses(phases: Phases, tile: Tile, is_promised: bool) -> None:
    if tile.is_lent:
        raise Obstacle("another function uses its buffer too")
    for op, number in (use for value in tile.values for use in uses_of(value)):
        if analysis.role_of(op, number) not in _ACCESSES:
            raise Obstacle(f"the buffer escapes through `{op.name}`", op)
        around = list(rewrite.ancestors(op))
        is_ours = phases.loop.op in around or any(TWIN in outer.attributes for outer in around)
        if not is_ours and not is_promised:
            raise Obstacle("the buffer is used here too, outside the loop", op)


class _Places:
    """If each turn writes the same places, whatever else it reads was never written at all."""

    def __init__(self, phases: Phases) -> None:
        self.phases, self.loop = phases, phases.loop
        self.fills = {a.op: a for op in phases.writers for a in phases.fills(op)}
        # What one run of the loop leaves in a tile is still there for the next.
        function = rewrite.function_of(self.loop.op)
        around = [self.loop.op, *rewrite.ancestors(self.loop.op)]
        loops = [op for op in around[: around.index(function)] if not analysis.runs_once(op)]
        self.varies = analysis.Variance.across(loops, phases.effects)
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[ir.Value, int] = {}

    def check(self) -> None:
        sure, unsure = self._written(self.phases.writers)
        for place, op in unsure.items():
            if place not in sure:
                raise Obstacle(
                    "this does not write the same elements in each turn, so old ones may be read",
                    op,
                    "store a value in every case, such as zero where the source ends",
                )

    def _written(
        self, ops: list[ir.Operation]
    ) -> tuple[set[Hashable], dict[Hashable, ir.Operation]]:
        """The places that the ops write in each turn, and those that they may write in some."""
        sure: set[Hashable] = set()
        unsure: dict[Hashable, ir.Operation] = {}
        for op in ops:
            if op in self.fills:
                values = _place_of(self.fills[op])
                place = tuple(map(self._number, values)), _extent_of(self.fills[op])
                if any(map(self.varies, values)):
                    unsure[place] = op
                else:
                    sure.add(place)
            elif len(op.regions):
                blocks = (block for region in op.regions for block in region.blocks)
                sides = [self._written([each.operation for each in b.operations]) for b in blocks]
                both = sides[0][0] & sides[1][0] if op.name == "scf.if" and sides[1:] else set()
                is_steady = op.name != "scf.while" and not any(map(self.varies, op.operands))
                sure |= both
                for always, sometimes in sides:
                    unsure |= {key: at for key, at in sometimes.items() if key not in always}
                    if is_steady:
                        sure |= {(op, place) for place in always - both}
                    else:
                        unsure |= dict.fromkeys(always - both, op)
        return sure, unsure

    def _number(self, value: ir.Value) -> int:
        """The same for values that are computed alike."""
        if value not in self._known:
            key: Hashable = value
            op = rewrite.defining_op(value)
            if op is not None and op.name.startswith(("arith.", "memref.reinterpret_cast")):
                attributes = tuple(op.attributes[n].attr for n in range(len(op.attributes)))
                operands = tuple(map(self._number, op.operands))
                key = (op.name, value.type, attributes, operands, list(op.results).index(value))
            self._known[value] = self._numbers.setdefault(key, len(self._numbers))
        return self._known[value]


def _place_of(write: Access) -> list[ir.Value]:
    """The operands that say where it writes."""
    op, operands = write.op, list(write.op.operands)
    if op.name == effects.ASYNC_COPY:
        return [operands[0], *rewrite.operand_groups(op)[1]]
    if op.name.startswith(("linalg.", "memref.copy")):
        return [write.memref]
    return operands[1:] if write.operand else operands[:-1]


def _extent_of(write: Access) -> Hashable:
    op = write.op
    if op.name == effects.ASYNC_COPY:
        return int(op.attributes["dstElements"].value)
    if op.name in ("memref.store", "vector.store"):
        type = op.operands[0].type
        is_element = type == op.operands[1].type.element_type
        return 1 if is_element else int(type.shape[0]) if type.rank == 1 else str(type)
    return (op,)

"""A loop that fills tiles of shared memory and then reads them, taken apart."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Access, Effects
from gpubuild_schedule.loops import Loop, inputs_of
from gpubuild_schedule.shared_memory import effects
from gpubuild_schedule.shared_memory.buffers import Tile
from gpubuild_schedule.shared_memory.effects import is_global, is_private, is_shared
from gpubuild_schedule.shared_memory.obstacles import Obstacle

_FAILURE = "$gpubuild_fail_"  # what `outline` makes of a `cf.assert`


class Phases:
    """It describes the loop as it was when this was made."""

    def __init__(self, loop: Loop, tiles: list[Tile]) -> None:
        self.loop, self.ops = loop, loop.ops
        self.effects = Effects()
        self.accesses = {op: self.effects.accesses(op) for op in self.ops}
        self._tiles = {value: tile for tile in tiles for value in tile.values}
        self.writers: list[ir.Operation] = []
        """The ops of the body that fill shared memory, before any reads what they wrote."""
        self.first_reader = len(self.ops)
        written: list[Access] = []
        for position, op in enumerate(self.ops):
            shared = [access for access in self.accesses[op] if is_shared(access)]
            if analysis.conflicts(written, (access for access in shared if access.reads)):
                self.first_reader = position
                break
            if writes := [access for access in shared if access.writes]:
                written += writes
                self.writers.append(op)
        for op in rewrite.find(loop.op):
            if op.name == "func.call" and _FAILURE in op.attributes["callee"].value:
                help = "move the assertion out of the loop, or turn `check-bounds` off"
                raise Obstacle("an assertion or a bounds check may end the thread here", op, help)
            if not effects.is_understood(op, self.effects):
                raise Obstacle(f"`{op.name}` may do more to memory or the thread than it shows", op)
        if self.first_reader == len(self.ops):
            raise Obstacle(
                "its body does not first write a shared buffer and then read it",
                help="put the copies, a barrier and the work one after another in the loop's body",
            )
        self.last_writer = self.ops.index(self.writers[-1])

    def of(self, ops: list[ir.Operation]) -> list[Access]:
        return [access for op in ops for access in self.accesses[op]]

    def tile_of(self, access: Access) -> Tile | None:
        return self._tiles.get(access.root)

    def fills(self, writer: ir.Operation) -> list[Access]:
        return [access for access in self.accesses[writer] if is_shared(access) and access.writes]

    @property
    def tiles(self) -> list[Tile]:
        """Those that the writers fill."""
        found = (self.tile_of(access) for op in self.writers for access in self.fills(op))
        return [tile for tile in dict.fromkeys(found) if tile is not None]

    @property
    def copiers(self) -> list[ir.Operation]:
        """The writers that bring something from global memory."""
        return [op for op in self.writers if any(is_global(a) for a in self.sources([op]))]

    def sources(self, writers: list[ir.Operation]) -> list[Access]:
        return [access for access in self.of(self.loop.feeders(writers)) if access.reads]

    @property
    def middle_barrier(self) -> ir.Operation | None:
        """The one between filling and reading."""
        between = self.ops[self.last_writer : self.first_reader]
        return next((op for op in between if op.name == "gpu.barrier"), None)

    def spare_barrier(self) -> ir.Operation | None:
        """The one that only keeps a turn from filling the tiles while the last still reads them."""
        if (middle := self.middle_barrier) is None:
            return None
        tiles, split = self.tiles, self.ops.index(middle)
        before, after = (
            [a for a in self.of(ops) if not is_private(a) and self.tile_of(a) not in tiles]
            for ops in (self.ops[:split], self.ops[split:])
        )
        if analysis.conflicts(before, after):
            return None
        busy = [op for op in self.ops if self._is_busy(op)]
        return next(
            (op for op in (busy[-1], busy[0]) if op.name == middle.name and op != middle), None
        )

    def _is_busy(self, op: ir.Operation) -> bool:
        is_public = any(not is_private(access) for access in self.accesses[op])
        return is_public or bool(rewrite.find(op, "gpu.barrier"))

    def check_movable(self, writers: list[ir.Operation]) -> list[tuple[Access, Access]]:
        """Whether they can run in an earlier turn, but for the reads and writes that it returns."""
        feeders, carried = self.loop.feeders(writers), list(self.loop.body.arguments)[1:]
        for op in feeders:
            if any(value in carried for value in inputs_of(op)):
                help = "compute addresses and conditions from the loop's index"
                raise Obstacle("a copy depends on a value that the loop carries", op, help)
            for inner in rewrite.find(op):
                if not effects.is_movable(inner, self.effects):
                    raise Obstacle(f"a copy depends on `{inner.name}`, which cannot move", inner)
        for access in self.of(feeders):
            if access.writes and not is_shared(access):
                raise Obstacle("a copy goes with a write to other memory", access.op)
        writes = [access for access in self.of(self.ops) if access.writes]
        for op in (access.op for access in writes if is_global(access)):
            if "atomic" in op.name and rewrite.users(op.result):
                raise Obstacle("this atomic may wait for what a later turn copies", op)
        return analysis.conflicts(self.sources(writers), writes)

"""How an operand's offset follows from the position in a group of loops."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, Number, all_of
from gpubuild_matmul.indices import coordinates, divides, word_of
from gpubuild_matmul.recognition.accesses import Flat
from gpubuild_matmul.recognition.matmul import Group


class Walk:
    """Loops that follow each other in memory count as one, which saves a division."""

    def __init__(self, group: Group, flat: Flat, tile: int) -> None:
        self._size, self._group, self._tile = group.size(), group, tile
        self._extents: list[Number] = []
        self._steps: list[Number] = []
        for variable, extent in zip(group.variables, group.extents, strict=True):
            step = flat.steps[variable]
            reach = (step.known or 0) * (extent.known or 0)
            if reach and self._steps and self._steps[-1].known == reach:
                extent *= self._extents.pop()
                self._steps.pop()
            self._extents.append(extent)
            self._steps.append(step)

    def offset(self, position: Number) -> Number:
        pairs = zip(coordinates(position, self._extents), self._steps, strict=True)
        return sum((index * step for index, step in pairs), Number(0))

    def room(self, start: Number) -> ir.Value | None:
        """How much of a tile from `start` on is in the group, as an `i32`. None if all is."""
        if self._group.is_covered_by(self._tile):
            return None
        return word_of((self._size - start).at_most(self._tile))

    def is_in_runs(self, width: int) -> Flag:
        """Whether the elements from each multiple of `width` on lie side by side."""
        is_whole = len(self._extents) == 1 or divides(width, self._extents[-1])
        return all_of([self._steps[-1].equals(1), is_whole])

    def keeps_alignment(self, width: int) -> Flag:
        """Whether moving on by a tile moves by a multiple of `width`."""
        if len(self._steps) == 1:
            return True
        last = rewrite.any_of(divides(width, n) for n in (self._steps[-1], self._extents[-1]))
        return all_of([last, *(divides(width, step) for step in self._steps[:-1])])

    def ends_with_run(self, width: int) -> Flag:
        return self._group.is_covered_by(width) or divides(width, self._size)

"""How an operand's offset follows from the position in a group of dimensions."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.rewrite import Flag, Number, all_of
from gpubuild_matmul.indices import coordinates, word_of
from gpubuild_matmul.recognition.matmul import Group
from gpubuild_matmul.tiling.memory import FlatAccess


class AccessPattern:
    """Dimensions that follow each other in memory count as one, which saves a division."""

    def __init__(self, group: Group, flat: FlatAccess, tile: int) -> None:
        self._size, self._group, self._tile = group.size(), group, tile
        self._extents: list[Number] = []
        self._strides: list[Number] = []
        for dimension, extent in zip(group.dimensions, group.extents, strict=True):
            stride = flat.strides[dimension]
            reach = (stride.known or 0) * (extent.known or 0)
            if reach and self._strides and self._strides[-1].known == reach:
                extent *= self._extents.pop()
                self._strides.pop()
            self._extents.append(extent)
            self._strides.append(stride)

    def offset(self, position: Number) -> Number:
        pairs = zip(coordinates(position, self._extents), self._strides, strict=True)
        return sum((index * stride for index, stride in pairs), Number(0))

    def offset_from(self, start: Number, step: Number) -> Number:
        """That of `start + step`, in a form that leaves a loop over `start` one addition."""
        if len(self._strides) == 1:
            return self.offset(start) + self.offset(step)
        return self.offset(start + step)

    def remainder(self, start: Number) -> ir.Value | None:
        """How much of a tile from `start` on is in the group, as an `i32`. None if all is."""
        if self._group.is_multiple_of(self._tile):
            return None
        return word_of((self._size - start).at_most(self._tile))

    def is_contiguous(self, width: int) -> Flag:
        """Whether the elements from each multiple of `width` on lie side by side."""
        is_whole = len(self._extents) == 1 or self._extents[-1].is_multiple_of(width)
        return all_of([self._strides[-1].equals(1), is_whole])

    def keeps_alignment(self, width: int, is_inner: bool) -> Flag:
        """Whether each step moves by a multiple of `width`; each `width` steps, if `is_inner`."""
        strides = self._strides[: -1 if is_inner else None]
        return all_of(stride.is_multiple_of(width) for stride in strides)

    def ends_with_vector(self, width: int) -> Flag:
        return self._group.is_multiple_of(width) or self._size.is_multiple_of(width)

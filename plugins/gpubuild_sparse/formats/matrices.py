"""The matrix formats that have kernels and library calls: CSR, CSC, COO, BSR and 2:4.

`Storage.of` recognises them. A matrix is seen as it is stored. Its *major* dimension is that of
its outermost level: the rows of CSR, the columns of CSC. An *entry* is a stored element or block.
"""

from __future__ import annotations

from gpubuild_sparse.builders.scalars import Array, Operand, Scalar, scalar
from gpubuild_sparse.formats.tensor import SparseTensor, parent_of


class Matrix(SparseTensor):
    @property
    def format(self) -> str:
        return self.storage.format

    @property
    def extents(self) -> tuple[Scalar, Scalar]:
        """Its sizes: major, then minor."""
        major = self.levels[0].dimension
        return self.sizes[major], self.sizes[1 - major]

    @property
    def block(self) -> tuple[int, int]:
        major, block = self.levels[0].dimension, self.storage.about.block
        return block[major], block[1 - major]

    @property
    def positions(self) -> Array:
        return self.array(self.levels[1].positions)

    @property
    def entries(self) -> Scalar:
        return self.values.size() // (self.block[0] * self.block[1])

    def major_of(self, entry: Scalar) -> Scalar:
        """In blocks, if it has them."""
        if self.format == "coo":
            return self.coordinate(self.levels[0], entry)
        if self.format == "2:4":
            return entry // (self.extents[1] // 2)
        return self.search(entry, scalar(0), self.positions.size() - 2)

    def minor_of(self, entry: Scalar) -> Scalar:
        if self.format == "2:4":
            group = entry % (self.extents[1] // 2) // 2
            return group * 4 + self.coordinate(self.levels[2], entry)
        return self.coordinate(self.levels[1], entry)

    def in_block(self, major: Operand, minor: Operand) -> Scalar:
        """Where an element is among the values of its block."""
        levels, (height, width) = self.levels, self.block
        if self.format == "bsr" and levels[2].dimension != levels[0].dimension:
            return scalar(minor) * height + major
        return scalar(major) * width + minor

    def place_of(self, element: Scalar) -> tuple[Scalar, Scalar]:
        """The major and minor index of one of `values`."""
        if self.format != "bsr":
            return self.major_of(element), self.minor_of(element)
        levels, (height, width) = self.levels, self.block
        entry, inside = element // (height * width), element % (height * width)
        if levels[2].dimension == levels[0].dimension:
            major, minor = inside // width, inside % width
        else:
            major, minor = inside % height, inside // height
        return self.major_of(entry) * height + major, self.minor_of(entry) * width + minor

    def search(self, entry: Scalar, first: Scalar, last: Scalar) -> Scalar:
        """The major index of `entry`, which is known to be from `first` to `last`."""
        return parent_of(self.positions, entry, first, last)

"""What a memref's layout becomes. It follows from the type alone, so all sources agree on it.

A linear map (a permutation, padding, a skew) becomes strides, and the memref keeps its shape. Any
other is *tiled*: the memref gets a dimension for each result of the map. The logical sizes and the
symbols that such a shape does not determine are passed as the strides of leading unit dimensions.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_memref.ir import affine, indices
from gpubuild_memref.ir.indices import Index


@frozen
class Layout:
    written: ir.Type

    @cached_property
    def map(self) -> ir.AffineMap:
        return self.written.affine_map

    @cached_property
    def is_tiled(self) -> bool:
        return not all(map(affine.is_linear, self.map.results))

    @cached_property
    def static(self) -> tuple[list[Index], list[Index]]:
        """The sizes and the symbols, as far as the type gives them."""
        return indices.static(self.written.shape), [None] * self.map.n_symbols

    @cached_property
    def problem(self) -> str | None:
        """Why no buffer can have this layout, to follow "its layout"."""
        if any(map(affine.divides_by_zero, self.map.results)):
            return "divides by a number that is not positive"
        least = (affine.span(result, *self.static)[0] for result in self.map.results)
        if 0 not in self.static[0] and any(low is not None and low < 0 for low in least):
            return "puts elements before the start of the buffer"
        return None

    @cached_property
    def type(self) -> ir.Type:
        if isinstance(self.written.layout, ir.StridedLayoutAttr):
            return self.written
        offset, sizes, strides = self.descriptor(*self.static)
        plain = rewrite.memref_like(self.written, shape=rewrite.static_entries(sizes), layout=None)
        if self.is_tiled and not self._in_strides:
            return plain
        layout = ir.StridedLayoutAttr.get(
            *rewrite.static_entries([offset]), rewrite.static_entries(strides)
        )
        return rewrite.memref_like(plain, layout=layout)

    @cached_property
    def _whole(self) -> dict[int, int]:
        """For each logical dimension that is a result of the map as it stands, which one."""
        results = list(self.map.results)
        dims = map(ir.AffineDimExpr.get, range(self.map.n_dims))
        return {axis: results.index(dim) for axis, dim in enumerate(dims) if dim in results}

    @cached_property
    def _in_strides(self) -> list[int]:
        """Those of the sizes, and then the symbols, that are passed as strides, by position."""
        known = [*self.static[0], *self.static[1]]
        return [at for at, n in enumerate(known) if n is None and at not in self._whole]

    @property
    def leading(self) -> int:
        return len(self._in_strides)

    def extents(self, sizes: Sequence[Index], symbols: Sequence[Index]) -> list[Index]:
        spans = (affine.span(result, sizes, symbols) for result in self.map.results)
        return [indices.maximum(indices.add(high, 1), 0) for _, high in spans]

    def descriptor(
        self, sizes: Sequence[Index], symbols: Sequence[Index]
    ) -> tuple[Index, list[Index], list[Index]]:
        """The offset, the sizes and the strides of the normalized memref."""
        extents = self.extents(sizes, symbols)
        steps = indices.row_major(extents)
        if self.is_tiled:
            stored = [[*sizes, *symbols][at] for at in self._in_strides]
            return 0, [1] * len(stored) + extents, stored + steps

        def weighted(terms: Sequence[Index]) -> Index:
            return indices.total(map(indices.multiply, terms, steps))

        results, axes = list(self.map.results), range(len(sizes))
        origin = [affine.evaluate(result, [0] * len(sizes), symbols) for result in results]
        strides = [weighted([affine.slope(r, axis, symbols) for r in results]) for axis in axes]
        return weighted(origin), list(sizes), strides

    def elements(self, sizes: Sequence[Index], symbols: Sequence[Index]) -> Index:
        """The length of the buffer behind the memref."""
        if self.is_tiled or len(self.map.results) != 1:
            return indices.product(self.extents(sizes, symbols))
        # A stride that is a symbol may be negative.
        offset, _, strides = self.descriptor(sizes, symbols)
        lasts = (indices.maximum(indices.subtract(size, 1), 0) for size in sizes)
        extents = (indices.maximum(far, 0) for far in map(indices.multiply, lasts, strides))
        return indices.total([offset, *extents, 1])

    def view(self, buffer: ir.Value, sizes: Sequence[Index], symbols: Sequence[Index]) -> ir.Value:
        return rewrite.reinterpret(buffer, self.type, *self.descriptor(sizes, symbols))

    def size(self, memref: ir.Value, axis: int) -> Index:
        """A logical size of a normalized, tiled memref."""
        if (known := self.static[0][axis]) is not None:
            return known
        if axis in self._whole:
            return rewrite.size_of(memref, self.leading + self._whole[axis])
        return rewrite.offset_and_strides(memref)[1][self._in_strides.index(axis)]

    def sizes(self, memref: ir.Value) -> list[Index]:
        return [self.size(memref, axis) for axis in range(self.map.n_dims)]

    def symbols(self, memref: ir.Value) -> list[Index]:
        count = self.map.n_symbols
        return (
            rewrite.offset_and_strides(memref)[1][self.leading - count : self.leading]
            if count
            else []
        )

    def position(self, memref: ir.Value, logical: Sequence[Index]) -> list[ir.Value]:
        """The indices of an element in a normalized, tiled memref."""
        symbols = self.symbols(memref)
        found = [affine.evaluate(r, logical, symbols, signed=False) for r in self.map.results]
        return [rewrite.index_value(index) for index in [0] * self.leading + found]

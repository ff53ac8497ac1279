"""How a sparse tensor type is stored: as its sizes and a few plain arrays, its *parts*."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace
from typing import Literal

from mlir import ir

from gpubuild.api import BuildError, SparseLevel, SparseType, frozen
from gpubuild_sparse.builders.tensors import array_type

# The bits of MLIR's `LevelType`.
_FORMATS: dict[int, Literal["dense", "compressed", "singleton", "loose", "structured"]] = {
    0x01: "dense",
    0x02: "dense",  # batch
    0x04: "compressed",
    0x08: "singleton",
    0x10: "loose",
    0x20: "structured",
}
_NONUNIQUE, _NONORDERED, _SEPARATE = 1, 2, 4


def is_slice(type: ir.Type) -> bool:
    return "#sparse_tensor<slice" in str(type)


@frozen
class Storage:
    type: ir.Type
    about: SparseType
    position: ir.Type
    coordinate: ir.Type

    @classmethod
    def of(cls, type: ir.Type, at: ir.Operation | None = None) -> Storage:
        from mlir._mlir_libs._mlirDialectsSparseTensor import EncodingAttr

        encoding = EncodingAttr(type.encoding)
        shape = tuple(None if type.is_dynamic_dim(d) else type.shape[d] for d in range(type.rank))
        names = ["rows", "columns"] if type.rank == 2 else [f"size{d}" for d in range(type.rank)]
        if is_slice(type):
            names += [f"{name}{d}" for name in ("offset", "stride") for d in range(type.rank)]
        levels: list[SparseLevel] = []
        for bits, formula in zip(encoding.lvl_types, encoding.dim_to_lvl.results, strict=True):
            levels.append(_level(int(bits), str(formula), levels, names, at))
        is_matrix = type.rank == 2 and not is_slice(type)
        format, block = _classify(levels) if is_matrix else ("other", (1, 1))
        parts = (*_shortened(names), "values")
        about = SparseType(str(type), format, shape, block, _interleaved(levels), parts)
        return cls(type, about, _integer(encoding.pos_width), _integer(encoding.crd_width))

    @property
    def format(self) -> str:
        return self.about.format

    @property
    def levels(self) -> tuple[SparseLevel, ...]:
        return self.about.levels

    @property
    def first_array(self) -> int:
        """Its index among the parts, after the sizes and a slice's offsets and strides."""
        return int(self.type.rank) * (3 if is_slice(self.type) else 1)

    @property
    def axes(self) -> list[int]:
        """The dimensions in storage order, outermost first."""
        return list(dict.fromkeys(level.dimension for level in self.levels))

    @property
    def segments(self) -> list[range]:
        """Each level with coordinates, together with the singletons below it."""
        starts = [n for n, level in enumerate(self.levels) if level.format != "singleton"]
        spans = itertools.pairwise([*starts, len(self.levels)])
        return [range(*span) for span in spans if self.levels[span[0]].format != "dense"]

    @property
    def has_repeats(self) -> bool:
        """Whether several values may be stored for one place."""
        return not all(self.levels[run[-1]].unique for run in self.segments)

    @property
    def part_types(self) -> list[ir.Type]:
        positions = [level.positions for level in self.levels]
        indices = range(self.first_array, len(self.about.parts) - 1)
        return [
            *[ir.IndexType.get()] * self.first_array,
            *(array_type(self.position if n in positions else self.coordinate) for n in indices),
            array_type(self.type.element_type),
        ]


def _integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width) if width else ir.IndexType.get()


def _level(
    bits: int, formula: str, above: list[SparseLevel], names: list[str], at: ir.Operation | None
) -> SparseLevel:
    """The next level. The names of its arrays are added to `names`."""
    parsed = re.fullmatch(r"d(\d+)(?: floordiv (\d+)| mod (\d+))?", formula)
    if parsed is None:
        help = "each level must be a dimension, or its `floordiv` or `mod` by a constant"
        raise BuildError(f"gpubuild cannot store the sparse level `{formula}`", at=at, help=help)
    format = _FORMATS[bits >> 16 & 0xFFFF]

    def add(name: str) -> int:
        names.append(f"{name}{len(above)}")
        return len(names) - 1

    # The positions of an outermost compressed level only say how many coordinates it has.
    has_positions = format == "loose" or (format == "compressed" and bool(above))
    positions = add("positions") if has_positions else None
    coordinates, offset = None, 0
    if format == "singleton" and not bits & _SEPARATE and above and not above[-1].unique:
        coordinates, offset = above[-1].coordinates, above[-1].offset + 1
    elif format != "dense":
        coordinates = add("coordinates")
    return SparseLevel(
        format,
        dimension=int(parsed[1]),
        divisor=int(parsed[2] or 1),
        modulus=int(parsed[3]) if parsed[3] else None,
        ordered=not bits & _NONORDERED,
        unique=not bits & _NONUNIQUE,
        kept=bits >> 32 & 0xFF,
        positions=positions,
        coordinates=coordinates,
        offset=offset,
    )


def _interleaved(levels: list[SparseLevel]) -> tuple[SparseLevel, ...]:
    arrays = [level.coordinates for level in levels]
    return tuple(
        level if array is None else replace(level, stride=arrays.count(array))
        for level, array in zip(levels, arrays, strict=True)
    )


def _shortened(names: list[str]) -> list[str]:
    """Drop the number of a name that is unique without it."""
    stems = [name.rstrip("0123456789") for name in names]
    return [stem if stems.count(stem) == 1 else n for n, stem in zip(names, stems, strict=True)]


def _classify(
    levels: list[SparseLevel],
) -> tuple[Literal["csr", "csc", "coo", "bsr", "2:4", "other"], tuple[int, int]]:
    """The name of a matrix's format, and its block size."""
    formats = [level.format for level in levels]
    if len(levels) == 2 and formats == ["dense", "compressed"]:
        return "csc" if levels[0].dimension else "csr", (1, 1)
    if len(levels) == 2 and formats == ["compressed", "singleton"]:
        return "coo", (1, 1)
    if formats == ["dense", "compressed", "dense", "dense"]:
        outer = {level.dimension: level.divisor for level in levels[:2] if not level.modulus}
        if len(outer) == 2 and outer == {level.dimension: level.modulus for level in levels[2:]}:
            return "bsr", (outer[0], outer[1])
    if formats == ["dense", "dense", "structured"]:
        lines, groups, inner = levels
        is_grouped = groups.divisor == inner.modulus == 4 and groups.dimension == inner.dimension
        if is_grouped and inner.kept == 2 and lines.divisor == 1:
            return "2:4", (1, 1)
    return "other", (1, 1)

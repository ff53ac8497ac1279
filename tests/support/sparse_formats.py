"""Sparse formats for tests: the MLIR type of each, and a SciPy matrix as its parts and back."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

ELEMENTS = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i32": np.int32}
_INDICES = {0: np.int64, 8: np.uint8, 16: np.uint16, 32: np.int32, 64: np.int64}
_BLOCKS = "i floordiv {0} : dense, j floordiv {1} : compressed"
_LEVELS = {
    "csr": "i : dense, j : compressed",
    "csc": "j : dense, i : compressed",
    "coo": "i : compressed(nonunique), j : singleton(soa)",
    "pairs": "i : compressed(nonunique), j : singleton",
    "heap": "i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered, soa)",
    "bsr": _BLOCKS + ", i mod {0} : dense, j mod {1} : dense",
    "bsr_turned": _BLOCKS + ", j mod {1} : dense, i mod {0} : dense",
    "dcsr": "i : compressed, j : compressed",
    "two_four": "i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4]",
}


@dataclass(frozen=True)
class Format:
    kind: str
    element: str = "f32"
    widths: tuple[int, int] = (32, 32)
    block: tuple[int, int] = (2, 2)

    def __str__(self):
        block = "_{}x{}".format(*self.block) if "bsr" in self.kind else ""
        return "{}{}_{}_{}_{}".format(self.kind, block, self.element, *self.widths)

    def type(self, shape="?x?"):
        levels = _LEVELS[self.kind].format(*self.block)
        widths = "posWidth = {}, crdWidth = {}".format(*self.widths)
        encoding = f"#sparse_tensor.encoding<{{map = (i, j) -> ({levels}), {widths}}}>"
        return f"tensor<{shape}x{self.element}, {encoding}>"

    def parts(self, dense):
        position, coordinate = (_INDICES[width] for width in self.widths)
        matrix = scipy.sparse.csr_array(dense.astype(np.float64))
        if self.kind == "two_four":
            groups = dense.reshape(-1, 4)
            kept = np.sort(np.argsort(groups == 0, axis=1, kind="stable")[:, :2])
            arrays, values = [kept.astype(coordinate)], np.take_along_axis(groups, kept, 1)
        elif self.kind in ("coo", "pairs", "heap"):
            matrix = matrix.tocoo()
            places, values = np.stack(matrix.coords).astype(coordinate), matrix.data
            if self.kind == "heap":  # each entry twice, in no order
                order = np.random.default_rng(0).permutation(2 * len(values))
                places = np.tile(places, 2)[:, order]
                values = np.concatenate([values - 1, np.ones_like(values)])[order]
            arrays = [places.T] if self.kind == "pairs" else list(places)
        elif self.kind == "dcsr":
            rows, values = np.flatnonzero(np.diff(matrix.indptr)), matrix.data
            ends = np.append(0, matrix.indptr[rows + 1]).astype(position)
            arrays = [rows.astype(coordinate), ends, matrix.indices.astype(coordinate)]
        else:
            matrix = matrix.tobsr(self.block) if "bsr" in self.kind else matrix.asformat(self.kind)
            matrix.sort_indices()
            arrays = [matrix.indptr.astype(position), matrix.indices.astype(coordinate)]
            values = matrix.data.swapaxes(1, 2) if self.kind == "bsr_turned" else matrix.data
        arrays.append(values.astype(ELEMENTS[self.element]))
        return [*dense.shape, *(np.ascontiguousarray(array).ravel() for array in arrays)]

    def part_types(self):
        """As `Library.call` wants its results described."""
        parts = self.parts(np.zeros((12, 12)))
        return [(part.dtype, 1) if isinstance(part, np.ndarray) else int for part in parts]


def random_matrix(rng, shape, density):
    """Small whole numbers, whose sums are exact in every type."""
    return rng.integers(1, 3, shape) * rng.choice([-1, 1], shape) * (rng.random(shape) < density)

from __future__ import annotations

import importlib as _importlib
import typing as _t

import numpy as _np
import numpy.typing as _npt

from gpubuild_python.prelude.arrays import _DeviceArray, _upload


class _Layout(_t.NamedTuple):
    """How a sparse type stores a matrix of SciPy's. Its parts are two sizes, and then arrays."""

    kind: str
    """csr, csc, coo or bsr; empty for a type that SciPy has no match for."""
    dtypes: tuple[str, ...]
    """Of its parts."""
    by_columns: bool = False
    """Whether its entries, or its blocks, are in the order of their columns."""
    block: tuple[int, int] = (1, 1)
    block_by_columns: bool = False

    def split(self, matrix: _t.Any, label: str) -> tuple[_t.Any, ...]:
        if matrix.format != self.kind or matrix.ndim != 2:
            wanted = f"a {self.kind} matrix" if self.kind else "a tuple of its parts"
            hint = f"; convert it with .to{self.kind}()" if self.kind and matrix.ndim == 2 else ""
            raise TypeError(f"{label} must be {wanted}, not {type(matrix).__name__}{hint}")
        if matrix.dtype != self.dtypes[-1]:
            raise TypeError(f"{label} must have dtype {self.dtypes[-1]}, but has {matrix.dtype}")
        if self.kind == "bsr" and matrix.blocksize != self.block:
            raise ValueError(f"{label} must have blocks of {self.block}, not {matrix.blocksize}")
        shape = matrix.shape
        if self.kind == "coo":
            *indices, values = self._entries(matrix)
        else:
            is_flipped = self.kind == "bsr" and self.by_columns
            matrix = _canonical(matrix.T if is_flipped else matrix)
            count = matrix.indptr[-1]
            indices, values = [matrix.indptr, matrix.indices[:count]], matrix.data[:count]
            if self.kind == "bsr" and is_flipped != self.block_by_columns:
                values = values.transpose(0, 2, 1)
        dtypes = self.dtypes[2:-1]
        narrowed = (_indices(i, dtype, label) for i, dtype in zip(indices, dtypes, strict=True))
        return *shape, *narrowed, _np.ascontiguousarray(values).reshape(-1)

    def _entries(self, matrix: _t.Any) -> list[_t.Any]:
        """SciPy's order is by rows, with no entry twice."""
        matrix = _canonical(matrix.T if self.by_columns else matrix)
        apart = [matrix.row, matrix.col]
        indices = apart if len(self.dtypes) == 5 else [_np.stack(apart, 1).reshape(-1)]
        return [*indices, matrix.data]

    def join(self, parts: tuple[_t.Any, ...]) -> _t.Any:
        if not self.kind:
            return parts
        if isinstance(parts[-1], _DeviceArray):
            return _DeviceMatrix(self, parts)
        rows, columns, *indices, values = parts
        sparse = _importlib.import_module("scipy.sparse")
        if self.kind == "coo":
            apart = indices if len(indices) == 2 else [indices[0][0::2], indices[0][1::2]]
            ordered = apart[::-1] if self.by_columns else apart
            return sparse.coo_array((values, tuple(ordered)), (rows, columns))
        if self.kind != "bsr":
            make = sparse.csr_array if self.kind == "csr" else sparse.csc_array
            return make((values, indices[1], indices[0]), (rows, columns))
        values = values.reshape(-1, *(self.block[::-1] if self.block_by_columns else self.block))
        if self.by_columns != self.block_by_columns:
            values = _np.ascontiguousarray(values.transpose(0, 2, 1))
        if self.by_columns:
            return sparse.bsr_array((values, indices[1], indices[0]), (columns, rows)).T
        return sparse.bsr_array((values, indices[1], indices[0]), (rows, columns))

    def parts_of(self, value: _t.Any, label: str) -> tuple[_t.Any, ...]:
        if isinstance(value, _DeviceMatrix):
            return value._parts_for(self, label)
        if _is_sparse(value):
            return self.split(value, label)
        if isinstance(value, tuple) and len(value) == len(self.dtypes):
            return value
        wanted = f"a SciPy {self.kind} matrix, or " if self.kind else ""
        given = type(value).__name__
        raise TypeError(f"{label} must be {wanted}a tuple of {len(self.dtypes)} parts, not {given}")


def _is_sparse(value: object) -> bool:
    return any(kind.__module__.startswith("scipy.sparse.") for kind in type(value).__mro__)


def _canonical(matrix: _t.Any) -> _t.Any:
    """With its entries sorted and summed: in a copy, if they need it."""
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _indices(array: _npt.NDArray[_t.Any], dtype: str, label: str) -> _npt.NDArray[_t.Any]:
    """SciPy chooses their width by itself, so they are converted. Narrow ones count as unsigned."""
    wanted = _np.dtype(dtype)
    if array.size and wanted.itemsize < array.itemsize:
        most = (1 << 8 * wanted.itemsize - (wanted.itemsize >= 4)) - 1
        if array.min() < 0 or array.max() > most:
            raise OverflowError(f"{label} has an index that is not from 0 to {most}")
    return _np.ascontiguousarray(array, wanted)


class _DeviceMatrix:
    """A sparse matrix that stays on a device from call to call.

    It goes there at its first use, once for each sparse type that a function asks for.
    """

    def __init__(self, layout: _Layout | None, value: _t.Any) -> None:
        self._parts = {layout: value} if layout else {}
        self._matrix = None if layout else value
        self.shape: tuple[int, int] = value[:2] if layout else value.shape
        self.dtype: _np.dtype[_t.Any] = value[-1].dtype if layout else value.dtype
        self.format: str = layout.kind if layout else value.format

    def scipy(self) -> _t.Any:
        """A copy on the host."""
        if self._matrix is not None:
            return self._matrix.copy()
        layout, parts = next(iter(self._parts.items()))
        return layout.join((*parts[:2], *(part.numpy() for part in parts[2:])))

    def _parts_for(self, layout: _Layout, label: str) -> tuple[_t.Any, ...]:
        if layout not in self._parts:
            rows, columns, *arrays = layout.split(self.scipy(), label)
            self._parts[layout] = rows, columns, *map(_upload, arrays)
            self._matrix = None
        parts: tuple[_t.Any, ...] = self._parts[layout]
        return parts

    def __repr__(self) -> str:
        return f"DeviceMatrix(shape={self.shape}, dtype={self.dtype}, format={self.format!r})"


def _keep_on_device(matrix: _t.Any) -> _DeviceMatrix:
    """SciPy's own conversions trust the indices, so they are checked first."""
    matrix = matrix.copy()  # which checks those of a coo matrix
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return _DeviceMatrix(None, matrix)

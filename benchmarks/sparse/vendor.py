"""Direct calls of cuSPARSE, as a careful program makes them: all is set up before the timing."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from ctypes import byref, c_float, c_int64, c_size_t, c_void_p
from pathlib import Path

# From cusparse.h and library_types.h.
INDEX_32I, BASE_ZERO, R_32F, ORDER_ROW, NON_TRANSPOSE = 2, 0, 0, 2, 0
ALGORITHMS = {"SpMV": (0,), "SpMM": (0, 6)}  # the defaults, and CUSPARSE_SPMM_CSR_ALG2
NAME = "libcusparse.so.12"


class Cusparse:
    def __init__(self, allocate: Callable[[int], int]) -> None:
        in_wheels = (path for at in sys.path for path in Path(at).glob(f"nvidia/*/lib/{NAME}"))
        self._library, self._allocate = ctypes.CDLL(str(next(in_wheels, NAME))), allocate
        self._handle = self._create("Create")

    def products(
        self, shape: tuple[int, int, int], csr: list[int], dense: int, out: int, width: int | None
    ) -> Iterator[Callable[[], None]]:
        """`out += csr * dense` by each algorithm. `shape` is rows, columns and entries."""
        typing = (INDEX_32I, INDEX_32I, BASE_ZERO, R_32F)
        matrix = self._create("CreateCsr", *map(c_int64, shape), *map(c_void_p, csr), *typing)
        b, c = self._dense(shape[1], width, dense), self._dense(shape[0], width, out)
        kind, one = "SpMM" if width else "SpMV", byref(c_float(1))
        modes = [NON_TRANSPOSE] * (2 if width else 1)
        for algorithm in ALGORITHMS[kind]:
            arguments, size = (
                [self._handle, *modes, one, matrix, b, one, c, R_32F, algorithm],
                c_size_t(),
            )
            self._call(f"{kind}_bufferSize", *arguments, byref(size))
            arguments.append(c_void_p(self._allocate(size.value + 1)))
            self._call(f"{kind}_preprocess", *arguments)
            yield lambda arguments=arguments: self._call(kind, *arguments)

    def _dense(self, rows: int, width: int | None, data: int) -> c_void_p:
        if width is None:
            return self._create("CreateDnVec", c_int64(rows), c_void_p(data), R_32F)
        sizes = map(c_int64, (rows, width, width))
        return self._create("CreateDnMat", *sizes, c_void_p(data), R_32F, ORDER_ROW)

    def _create(self, name: str, *arguments: object) -> c_void_p:
        self._call(name, byref(made := c_void_p()), *arguments)
        return made

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"cusparse{name}")(*arguments):
            raise RuntimeError(f"cusparse{name} failed with status {status}")

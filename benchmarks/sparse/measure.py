"""Time each library beside this file, and cuSPARSE itself, on f32 CSR matrices in device memory.

Needs NumPy and SciPy, and for a GPU cuSPARSE, which comes with CuPy and with PyTorch.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable, Iterator
from ctypes import byref, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from vendor import Cusparse

WIDTHS = (None, 32, 128)
ROUNDS, CHECKED_ROWS = 5, 2000


class Built:
    """A library that gpubuild has built. Its calls are enqueued on the default stream."""

    def __init__(self, path: Path, device: str) -> None:
        self.name, self._library = path.stem.removeprefix("lib"), ctypes.CDLL(str(path))
        self._function("rt_error").restype = ctypes.c_char_p
        self.call("rt_use_device", device.encode())
        self._function("rt_use_stream")(None, device != "cpu")

    def call(self, name: str, *arguments: object) -> None:
        if self._function(name)(*arguments):
            raise RuntimeError(self._function("rt_error")().decode())

    def allocate(self, size: int) -> int:
        self.call("rt_allocate", c_size_t(size), byref(data := c_void_p()))
        return data.value

    def copy(self, destination: int, source: int, size: int) -> None:
        self.call("rt_copy", c_void_p(destination), c_void_p(source), c_size_t(size))

    def upload(self, array: np.ndarray) -> int:
        self.copy(data := self.allocate(array.nbytes), array.ctypes.data, array.nbytes)
        return data

    def _function(self, name: str) -> Callable:
        return getattr(self._library, f"{self.name}_{name}")


def matrices(rows: int) -> Iterator[tuple[str, scipy.sparse.csr_array]]:
    rng, side = np.random.default_rng(0), round(rows ** (1 / 3))
    line = scipy.sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    yield "stencil", scipy.sparse.kron(line, scipy.sparse.kron(line, line, "csr"), "csr")
    heavy_tail = np.minimum((5 * (1 + rng.pareto(1.3, rows))).astype(int), rows // 4)
    for name, lengths, skew in [("uniform", np.full(rows, 16), 1), ("power-law", heavy_tail, 3)]:
        positions = np.append(0, np.cumsum(lengths))
        columns = rng.permutation(rows)[(rng.random(positions[-1]) ** skew * rows).astype(int)]
        matrix = scipy.sparse.csr_array((np.ones(len(columns)), columns, positions), (rows, rows))
        matrix.sum_duplicates()
        yield name, matrix


def memref(data: int, array: np.ndarray) -> ctypes.Array:
    strides = [stride // array.itemsize for stride in array.strides]
    return (c_int64 * (1 + 2 * array.ndim))(data, *array.shape, *strides)


def microseconds(product: Callable[[], None], wait: Callable[[], None], calls: int) -> float:
    times = []
    for _ in range(ROUNDS):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            product()
        wait()
        times.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(times)


def measure(
    libraries: list[Built],
    vendor: Cusparse | None,
    matrix: scipy.sparse.csr_array,
    width: int | None,
) -> dict[str, float]:
    """Each contender's time, once its result has been compared with SciPy's."""
    rng, memory, (rows, columns) = np.random.default_rng(1), libraries[0], matrix.shape
    matrix.data = rng.random(matrix.nnz, np.float32)
    dense = rng.random((columns, width) if width else columns, np.float32)
    zeros = np.zeros((rows, width) if width else rows, np.float32)
    indices = [matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32)]
    arrays = [*indices, matrix.data, dense, zeros]
    data = [memory.upload(array) for array in arrays]
    blank, result = memory.upload(zeros), np.empty_like(zeros)
    checked = np.append(rng.integers(0, rows, CHECKED_ROWS), np.diff(matrix.indptr).argmax())
    expected = matrix[checked] @ dense

    arguments = [c_int64(rows), c_int64(columns), *map(memref, data, arrays)]
    name = "spmm" if width else "spmv"
    contenders = [(built.name, partial(built.call, name, *arguments)) for built in libraries]
    if vendor is not None:
        direct = vendor.products((rows, columns, matrix.nnz), data[:3], *data[3:], width)
        contenders += [("cuSPARSE", product) for product in direct]
    times: dict[str, float] = {}
    for name, product in contenders:
        memory.copy(data[-1], blank, zeros.nbytes)
        product()
        memory.copy(result.ctypes.data, data[-1], zeros.nbytes)
        np.testing.assert_allclose(result[checked], expected, rtol=1e-3, err_msg=name)
        wait = partial(memory.copy, result.ctypes.data, data[-1], 4)
        taken = microseconds(product, wait, 1 if vendor is None else 10 if width else 100)
        times[name] = min(taken, times.get(name, taken))
    for each in (*data, blank):
        memory.call("rt_free", c_void_p(each))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, or cpu to check the benchmark")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    paths = sorted(Path(__file__).resolve().parent.glob("lib*.so"))
    libraries = [Built(path, options.device) for path in paths]
    vendor = None if options.device == "cpu" else Cusparse(libraries[0].allocate)
    print("microseconds a product, and speed as a share of cuSPARSE's")
    for name, matrix in matrices(options.rows):
        for width in WIDTHS:
            times = measure(libraries, vendor, matrix, width)
            cells = [
                f"{who} {taken:.1f}" + (f" ({times['cuSPARSE'] / taken:.0%})" if vendor else "")
                for who, taken in times.items()
            ]
            product = f"SpMM x{width}" if width else "SpMV"
            print(
                f"{name:10} {matrix.nnz:>11,} entries  {product:10}", *cells, sep="  ", flush=True
            )


if __name__ == "__main__":
    main()

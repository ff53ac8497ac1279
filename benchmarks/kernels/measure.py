"""Time the kernels beside this file and the vendor's, in turns, and print each ratio and its aim.

Needs NumPy, and for a GPU PyTorch or CuPy.
"""

import argparse
import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import NamedTuple

import model
import numpy as np
from launching import Cuda, generated_launches
from vendors import VENDORS, find_vendor

HERE = Path(__file__).resolve().parent
ROUNDS, CALLS, CHECKED_ROWS = 9, 20, 64
LAUNCHES = 500  # too few to fill the driver's queue, so the host's cost is what is timed
LAUNCH_AIM = 1.2


class Work(NamedTuple):
    shape: str
    dtype: type
    against: str
    """The vendor's method."""
    aim: float
    """The least share of the vendor's speed."""


WORKS = {
    "chain": Work("line", np.float32, "copy", 0.9),
    "sum": Work("line", np.float32, "sum", 1.0),
    "softmax": Work("rows", np.float32, "softmax", 1.0),
    "matmul_f32": Work("square", np.float32, "matmul", 0.7),
    "matmul_f16": Work("square", np.float16, "matmul", 0.5),
    "model": Work("model", np.float32, "model", 1.0),
}


class Built:
    """The library that gpubuild has built. On a GPU, its calls go on the default stream."""

    def __init__(self, device: str) -> None:
        self.library = ctypes.CDLL(str(HERE / "libwork.so"))
        self.library.work_rt_error.restype = ctypes.c_char_p
        self.call("rt_use_device", device.encode())
        self.library.work_rt_use_stream(None, device != "cpu")

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"work_{name}")(*arguments):
            raise RuntimeError(self.library.work_rt_error().decode())

    def upload(self, array: np.ndarray) -> ctypes.Array:
        """Gives its memref."""
        self.call("rt_allocate", c_size_t(array.nbytes), byref(data := c_void_p()))
        self.call("rt_copy", data, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        strides = [stride // array.itemsize for stride in array.strides]
        return (c_int64 * (1 + 2 * array.ndim))(data.value, *array.shape, *strides)

    def apply(self, name: str, memrefs: Sequence[ctypes.Array], to: np.ndarray | None = None):
        """The result comes from the library's pool and goes back to it, in the stream's order."""
        self.call(name, *memrefs, result := (c_int64 * 7)())
        data = c_void_p(result[0])
        if to is not None:
            self.call("rt_copy", c_void_p(to.ctypes.data), data, c_size_t(to.nbytes))
        self.call("rt_free", data)


def check(who: str, work: str, inputs: Sequence[np.ndarray], result: np.ndarray) -> None:
    """The bound for f32 is one that TF32 would miss."""
    x, bound = inputs[0], 1e-3 if result.dtype == np.float16 else 5e-5
    if work == "copy":
        expected = x
    elif work == "chain":
        expected = np.maximum(2 * x + 1, 0) * x
    elif work == "model":
        expected = model.in_numpy(model.weights(), x.astype(np.float64))
    elif work == "sum":
        expected = x.sum(dtype=np.float64)
    else:
        rows = np.linspace(0, len(x) - 1, CHECKED_ROWS).astype(int)
        x, result = x[rows].astype(np.float64), result[rows]
        if work == "softmax":
            expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
        else:
            expected = x @ inputs[1].astype(np.float64)
    error = np.abs(result - expected).max() / np.abs(expected).max()
    if not error <= bound:
        raise RuntimeError(f"the result of {who} is wrong by {error:.2g} of its largest element")


def in_turns(batches: Sequence[Callable], wait: Callable, *, waiting: bool) -> list[float]:
    """The median seconds of each, less a first round. Turns even out the card's clock and heat."""
    times = [[] for _ in batches]
    for _ in range(1 + ROUNDS):
        for batch, taken in zip(batches, times, strict=True):
            wait()
            start = time.perf_counter()
            batch()
            if waiting:
                wait()
            taken.append(time.perf_counter() - start)
    wait()
    return [statistics.median(taken[1:]) for taken in times]


def measure(name: str, built: Built, vendor, cuda: Cuda | None) -> list[float]:
    """Our seconds and the vendor's, once both results have been checked."""
    work, random = WORKS[name], np.random.default_rng(0)
    shape = (json.loads((HERE / "shapes.json").read_text()) | {"model": model.SHAPE})[work.shape]
    mean = 1 if name == "sum" else 0  # or the sum would be mostly rounding
    inputs = [
        (random.standard_normal(shape, np.float32) + mean).astype(work.dtype)
        for _ in range(2 if work.against == "matmul" else 1)
    ]
    result = np.full(() if name == "sum" else shape, np.nan, work.dtype)
    memrefs = list(map(built.upload, inputs))
    try:
        ours = partial(built.apply, name, memrefs)
        theirs = partial(getattr(vendor, work.against), *map(vendor.upload, [*inputs, result]))
        ours(result)
        check("gpubuild", name, inputs, result)
        check(vendor.name, work.against, inputs, vendor.download(theirs()))
        calls = CALLS if cuda else 1

        def repeat(call: Callable) -> None:
            for _ in range(calls):
                call()

        batches = [partial(repeat, ours), partial(repeat, theirs)]
        times = in_turns(batches, cuda.wait if cuda else lambda: None, waiting=True)
        return [seconds / calls for seconds in times]
    finally:
        for memref in memrefs:
            built.call("rt_free", c_void_p(memref[0]))


def work_row(name: str, built: Built, vendor, cuda: Cuda | None) -> str:
    work, (ours, theirs) = WORKS[name], measure(name, built, vendor, cuda)
    row = f"{ours * 1e6:10.1f} us  {vendor.name} {work.against:8}{theirs * 1e6:10.1f} us"
    if cuda is None or vendor.name == "NumPy":
        return f"{row}  correct"
    verdict = "met" if theirs / ours >= work.aim else "MISSED"
    return f"{row}  {theirs / ours:.0%} of its speed; aim {work.aim:.0%}: {verdict}"


def launch_row(built: Built, cuda: Cuda | None) -> str:
    if cuda is None:
        batch = generated_launches(built.library.work_launch, 10)
        return f"{in_turns([batch], lambda: None, waiting=False)[0] / 10 * 1e6:10.1f} us"
    batches = [
        generated_launches(built.library.work_launch, LAUNCHES),
        cuda.bare_launches(LAUNCHES),
    ]
    ours, bare = (t / LAUNCHES * 1e6 for t in in_turns(batches, cuda.wait, waiting=False))
    verdict = "met" if ours / bare <= LAUNCH_AIM else "MISSED"
    row = f"{ours:10.2f} us  cuLaunchKernel  {bare:10.2f} us"
    return f"{row}  {ours / bare:.2f}x its cost; aim {LAUNCH_AIM}x: {verdict}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda[:N], or cpu to check the benchmark")
    parser.add_argument("--against", choices=VENDORS, help="default: torch, or else cupy")
    parser.add_argument("--only", action="append", choices=[*WORKS, "launch"], help="repeats")
    options = parser.parse_args()
    device, names = options.device, options.only or [*WORKS, "launch"]
    vendor = find_vendor(options.against, device) if set(names) & set(WORKS) else None
    try:
        built = Built(device)
    except RuntimeError as error:
        raise SystemExit(str(error)) from None
    cuda = None if device == "cpu" else Cuda(int(device.partition(":")[2] or 0))
    print(cuda.card if cuda else "the cpu device: a check of the benchmark, and no GPU's times")
    print((HERE / "shapes.json").read_text())
    status = 0
    for name in names:
        try:
            row = (
                launch_row(built, cuda) if name == "launch" else work_row(name, built, vendor, cuda)
            )
        except RuntimeError as error:
            row, status = f"FAILED: {error}", 1
        print(f"{name:12}{row}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())

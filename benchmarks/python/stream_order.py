"""Checks on a GPU that calls keep their order beside PyTorch's and CuPy's streams.

Run `gpubuild build -C benchmarks/python`, take this folder to a machine that has both, and run this
file there. In each check a stream is held up, so that work in the wrong order sees wrong values.
"""

import importlib
import sys
from pathlib import Path

import cupy
import torch

sys.path.insert(0, str(Path(__file__).resolve().parent / "build/release"))
kernels = importlib.import_module("kernels")

COUNT, CYCLES, ROUNDS = 1 << 20, 100_000_000, 3
SPIN = cupy.RawKernel(
    'extern "C" __global__ void spin(long long n) {'
    "  for (long long start = clock64(); clock64() - start < n;) {} }",
    "spin",
)


class Torch:
    new_stream, within = torch.cuda.Stream, torch.cuda.stream
    take, finish = torch.from_dlpack, torch.cuda.synchronize

    def zeros():
        return torch.zeros(COUNT, device="cuda")

    def hold_up():
        torch.cuda._sleep(CYCLES)


class CuPy:
    take, finish = cupy.from_dlpack, cupy.cuda.runtime.deviceSynchronize

    def new_stream():
        return cupy.cuda.Stream(non_blocking=True)

    def within(stream):
        return stream

    def zeros():
        return cupy.zeros(COUNT, cupy.float32)

    def hold_up():
        SPIN((1,), (1,), (cupy.int64(CYCLES),))


def late_ones(library):
    """Zeros that the current stream will turn to ones, but not soon."""
    x = library.zeros()
    library.finish()
    library.hold_up()
    x += 1
    return x


def follows_the_default_stream(library):
    return library.take(kernels.twice(late_ones(library)))


def follows_a_side_stream(library):
    with library.within(library.new_stream()):
        return library.take(kernels.twice(late_ones(library)))


def fills_in_a_tensor(library):
    with library.within(library.new_stream()):
        out = library.zeros()
        return kernels.twice(late_ones(library), out=out)


def runs_on_a_chosen_stream(library):
    ours, theirs = library.new_stream(), library.new_stream()
    with library.within(ours), kernels.rt.stream(ours):
        y = kernels.twice(x := late_ones(library))
    with library.within(theirs):
        copy = library.take(y) + 0
    library.finish()
    del x
    return copy


def keeps_a_result_for_its_last_reader(library):
    with library.within(library.new_stream()):
        y = library.take(kernels.twice(late_ones(library)))
        zeros = kernels.rt.to_device(cupy.zeros(COUNT, cupy.float32).get())
        library.hold_up()
        copy = y + 0
        del y
        kernels.twice(zeros)  # it would take the same memory
        library.finish()
        return copy


def main():
    checks = [follows_the_default_stream, follows_a_side_stream, fills_in_a_tensor]
    checks += [runs_on_a_chosen_stream, keeps_a_result_for_its_last_reader]
    failed = False
    for library in (Torch, CuPy):
        for check in checks:
            is_right = True
            for _ in range(ROUNDS):  # the first loads kernels, which waits for the device
                result = check(library)
                library.finish()
                is_right &= bool((result == 2).all())
            print("ok    " if is_right else "FAILED", library.__name__, check.__name__)
            failed |= not is_right
    return failed


if __name__ == "__main__":
    sys.exit(main())

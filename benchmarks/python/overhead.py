"""Times a call from Python beside other ways to make it, in one run.

Run `gpubuild build -C benchmarks/python` first. PyTorch and apache-tvm-ffi join in if they are
installed.
"""

import ctypes
import importlib
import importlib.util
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
BUILT = HERE / "build/release"
ROUNDS, CALLS = 200, 200


class Vector(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_int64), ("stride", ctypes.c_int64))


def through_ctypes():
    """What one would write by hand, with no checks."""
    function = ctypes.CDLL(BUILT / "libkernels.so").kernels_nothing
    function.argtypes = ctypes.c_float, ctypes.POINTER(Vector), ctypes.POINTER(Vector)
    return lambda a, x, y: function(
        a, Vector(x.ctypes.data, len(x), 1), Vector(y.ctypes.data, len(y), 1)
    )


def through_tvm_ffi():
    import tvm_ffi

    include, wrapper = Path(tvm_ffi.__file__).with_name("include"), BUILT / "through_tvm_ffi.so"
    flags = ["-O2", "-shared", "-fPIC", f"-I{include}", f"-I{BUILT}", "-Wl,-rpath,$ORIGIN"]
    inputs = [HERE / "through_tvm_ffi.c", BUILT / "libkernels.so"]
    subprocess.run(["cc", *flags, *inputs, "-o", wrapper], check=True)
    return tvm_ffi.load_module(str(wrapper)).nothing


def cases(kernels):
    x, y = np.ones(4, np.float32), np.ones(4, np.float32)
    arrays = {"NumPy": (x, y), "DeviceArray": (kernels.rt.to_device(x), kernels.rt.to_device(y))}
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
            arrays[f"PyTorch on {device}"] = tuple(torch.ones(4, device=device) for _ in "xy")
    found = {f"module, {kind}": (kernels.nothing, (2.0, *pair)) for kind, pair in arrays.items()}
    found["module, a NumPy result"] = kernels.fresh, ()
    found["ctypes, NumPy"] = through_ctypes(), (2.0, x, y)
    if importlib.util.find_spec("tvm_ffi"):
        function = through_tvm_ffi()
        del arrays["DeviceArray"]
        found |= {f"tvm-ffi, {kind}": (function, (2.0, *pair)) for kind, pair in arrays.items()}
    return found


def main():
    sys.path.insert(0, str(BUILT))
    timers = {
        name: timeit.Timer("function(*values)", globals={"function": function, "values": values})
        for name, (function, values) in cases(importlib.import_module("kernels")).items()
    }
    # They take turns, so that a busy moment costs all of them alike.
    rounds = [{name: timer.timeit(CALLS) for name, timer in timers.items()} for _ in range(ROUNDS)]
    times = {name: np.median([each[name] for each in rounds]) / CALLS for name in timers}
    for name, seconds in times.items():
        ratio = seconds / times["ctypes, NumPy"]
        print(f"{name:26}{seconds * 1e6:7.2f} µs{ratio:7.2f} of ctypes")


if __name__ == "__main__":
    main()

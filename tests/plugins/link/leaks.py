"""As leaks.c, through the module. With PYTHONMALLOC=malloc, Python's objects are on the heap."""

import contextlib
import ctypes
import gc
import os
import sys
import threading
import time

import k
import numpy as np


class Heap(ctypes.Structure):
    _fields_ = [("figures", ctypes.c_size_t * 10)]


mallinfo2 = ctypes.CDLL(None).mallinfo2
mallinfo2.restype = Heap
host = np.ones(8, np.float32)
device = k.rt.to_device(host)


class Lender:
    def __dlpack_device__(self):
        return host.__dlpack_device__()

    def __dlpack__(self, **options):
        return host.copy().__dlpack__(**options)


def failing(function, *arguments, **keywords):
    with contextlib.suppress(TypeError, ValueError, OverflowError, k.rt.Error):
        function(*arguments, **keywords)
        raise AssertionError(function)


def short_thread():
    thread = threading.Thread(target=lambda: (k.twice(host), failing(k.on_host, False, 8)))
    thread.start()
    thread.join()
    # It is still ending. One that began meanwhile would add to the stacks that are kept for reuse.
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0)


def unused_loan():
    with contextlib.suppress(BufferError):  # as on the cpu device
        k.twice(device).__dlpack__()


CALLS = {
    "host_result": lambda: k.twice(host.copy()),
    "device_result": lambda: k.twice(k.rt.to_device(host)).numpy(),
    "supplied_result": lambda: k.twice(device, out=host.copy()),
    "two_results": lambda: k.checked(device, True),
    "borrowed": lambda: k.twice(Lender()),
    "lent": unused_loan,
    "wrong_type": lambda: failing(k.checked, Lender(), []),
    "wrong_array": lambda: (failing(k.twice, np.ones(8)), failing(k.twice, host, out=host[:3])),
    "assertion": lambda: failing(k.checked, k.rt.to_device(host), False),
    "short_thread": short_thread,
}


def measure():
    gc.collect()
    sys._clear_type_cache()  # it keeps up to 4,096 names
    heap = mallinfo2().figures
    with open("/proc/self/statm") as file:
        pages = int(file.read().split()[0])
        return heap[4] + heap[7], pages * os.sysconf("SC_PAGESIZE"), file.fileno()


for name, call in CALLS.items():
    for round, times in enumerate((50, int(sys.argv[1]), 2 * int(sys.argv[1]))):
        before = measure()
        for _ in range(times):
            call()
        growth = [after - was for after, was in zip(measure(), before, strict=True)]
        if round:
            print(name, *growth, flush=True)

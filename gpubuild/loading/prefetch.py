"""A prefetch of MLIR's library on a second core, while Python imports the rest of the driver."""

from __future__ import annotations

import ctypes
import importlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# These load libraries of their own, for which they would have to wait until MLIR's is in.
_EXTENSIONS = (
    *("msgspec", "_socket", "select", "mmap", "_pickle", "_posixsubprocess", "fcntl"),
    *("_random", "_sha512", "_bisect", "_heapq", "array", "resource", "shutil"),
)


@contextmanager
def prefetching_mlir() -> Iterator[None]:
    """The thread is gone afterwards. If it loads nothing, `import mlir` does, or says why not."""
    for name in _EXTENSIONS:
        with suppress(ImportError):
            importlib.import_module(name)
    candidates = (f"{folder}/mlir/_mlir_libs/libMLIRPythonCAPI.so" for folder in sys.path)
    path = next(filter(os.path.isfile, candidates), "")
    # Called as a foreign function, dlopen lets go of the interpreter's lock.
    dlopen = ctypes.CDLL(None).dlopen
    thread = threading.Thread(target=dlopen, args=(os.fsencode(path), os.RTLD_LAZY))
    thread.start()
    try:
        yield
    finally:
        thread.join()

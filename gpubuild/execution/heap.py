"""The settings of glibc's allocator for a process that compiles one small thing after another."""

from __future__ import annotations

import contextlib
import ctypes
import resource

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_MADV_HUGEPAGE = 14
_HUGE_PAGE = 2 << 20
_HEAP = 96 << 20


def prepare_heap() -> None:
    """Keep freed memory for the next job, and in huge pages: page faults are a tenth of a job."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    if any(limit != resource.RLIM_INFINITY for limit in limits):
        return  # `ulimit -v` and `-d` count addresses, used or not
    with contextlib.suppress(AttributeError):  # another C library
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _HEAP)
        libc.mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        libc.mallopt(_M_TOP_PAD, _HEAP)  # only addresses, until they are used
        libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
        before = libc.sbrk(ctypes.c_ssize_t(0))
        libc.free(ctypes.c_void_p(libc.malloc(ctypes.c_size_t(12 << 20))))
        start, end = before + -before % _HUGE_PAGE, libc.sbrk(ctypes.c_ssize_t(0))
        if start < end:
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_HUGEPAGE)

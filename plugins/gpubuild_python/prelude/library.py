from __future__ import annotations

import builtins as _builtins  # noqa: F401
import contextlib as _contextlib  # noqa: F401
import ctypes as _ctypes
import importlib as _importlib  # noqa: F401
import numbers as _numbers  # noqa: F401
import operator as _operator  # noqa: F401
import os as _os
import typing as _t

import numpy as _np
import numpy.typing as _npt  # noqa: F401


class _Error(RuntimeError):
    """A call failed. A wrong argument raises TypeError, ValueError or OverflowError instead."""

    def __init__(self, message: str, status: str = "device_error") -> None:
        super().__init__(message)
        self.status = status
        """`no_device`, `out_of_memory`, `assertion_failed`, `device_error` or `bad_weights`."""


_STATUSES = {
    2: "no_device",
    3: "out_of_memory",
    4: "assertion_failed",
    5: "device_error",
    6: "bad_weights",
}


def _fail(status: int, message: bytes) -> _t.NoReturn:
    text = message.decode(errors="replace")
    raise _Error(text, _STATUSES[status]) if status in _STATUSES else ValueError(text)


class _Library:
    """The shared library, and the built-in functions that are this module's fast path."""

    def open(self, file: str, prefix: str, version: str, device_array: type) -> None:
        path = _os.path.join(_os.path.dirname(_os.path.abspath(__file__)), file)
        try:
            self._functions, self.prefix = _ctypes.CDLL(path), prefix
        except OSError as error:
            raise ImportError(f"{__name__} needs {file} beside it: {error}") from None
        if not hasattr(self._functions, entry := f"{prefix}_rt_python_{version}"):
            raise ImportError(
                f"{path} is not the library that {__name__} was written for; "
                "build them together, and restart Python if it has loaded an older one"
            )
        handle, anything = _ctypes.c_void_p, _ctypes.py_object
        enter = _ctypes.PYFUNCTYPE(handle, handle, anything)((entry, self._functions))
        types = float, int, _np.ndarray, _np.generic, device_array
        context = object.__basicsize__, None, *types, _fail
        if not (address := enter(_ctypes.pythonapi._handle, context)):
            raise ImportError(f"{__name__} needs CPython 3.10 or later")
        functions = _ctypes.cast(address, anything).value
        self.bind, self.upload, self.download, self.export, self.swap_stream = functions

    def function(self, name: str, result: _t.Any = _ctypes.c_int) -> _t.Any:
        function = self._functions[f"{self.prefix}_rt_{name}"]
        function.restype = result
        return function

    def call(self, name: str, *arguments: object) -> None:
        if status := self.function(name)(*arguments):
            _fail(status, self.function("error", _ctypes.c_char_p)())


_library = _Library()

from __future__ import annotations

import contextlib as _contextlib
import ctypes as _ctypes
import operator as _operator
import typing as _t

import numpy.typing as _npt

from gpubuild_python.prelude.arrays import _DeviceArray, _Tensor, _upload
from gpubuild_python.prelude.library import _Error, _library
from gpubuild_python.prelude.operators import _register_operators
from gpubuild_python.prelude.sparse import _DeviceMatrix, _is_sparse, _keep_on_device

_Log = _ctypes.CFUNCTYPE(None, _ctypes.c_void_p, _ctypes.c_char_p)


class _SciPyMatrix(_t.Protocol):
    def tocsr(self) -> _t.Any: ...


class rt:
    """The library's runtime: its devices, memory and streams."""

    Error: _t.TypeAlias = _Error
    Tensor: _t.TypeAlias = _Tensor
    DeviceArray: _t.TypeAlias = _DeviceArray
    DeviceMatrix: _t.TypeAlias = _DeviceMatrix

    @staticmethod
    def devices() -> list[str]:
        """The devices that the library has code for, with names like `cuda:0` and `cpu`."""
        name = _library.function("device_name", _ctypes.c_char_p)
        return [name(index).decode() for index in range(_library.function("device_count")())]

    @staticmethod
    def use_device(name: str | None) -> None:
        """Choose the device of this thread's calls, where their arguments do not.

        None returns to the choice of GPUBUILD_DEVICE.
        """
        if not isinstance(name, str | None):
            raise TypeError(f'use_device takes a name such as "cuda:0", not {name!r}')
        _library.call("use_device", None if name is None else name.encode())

    @staticmethod
    @_t.overload
    def to_device(value: _npt.ArrayLike) -> _DeviceArray: ...

    @staticmethod
    @_t.overload
    def to_device(value: _SciPyMatrix) -> _DeviceMatrix: ...

    @staticmethod
    def to_device(value: _t.Any) -> _DeviceArray | _DeviceMatrix:
        """A copy of an array, or of a SciPy sparse matrix, on this thread's device."""
        return _keep_on_device(value) if _is_sparse(value) else _upload(value)

    @staticmethod
    @_contextlib.contextmanager
    def stream(stream: _t.Any) -> _t.Iterator[None]:
        """Within this, this thread's calls with GPU tensors go on `stream`, and do not wait.

        It is a stream of PyTorch or CuPy, one with `__cuda_stream__`, or a handle.
        """
        if hasattr(stream, "__cuda_stream__"):
            stream = stream.__cuda_stream__()[1]
        handle = _operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
        if not 0 <= handle < 1 << 63:
            raise ValueError(f"{handle} is not the handle of a stream")
        before = _library.swap_stream(True, 0 if handle == 1 else handle)  # two names for one
        try:
            yield
        finally:
            _library.swap_stream(*before)

    @staticmethod
    def register_torch_ops(
        namespace: str | None = None, functions: _t.Iterable[str] | None = None
    ) -> dict[str, _t.Any]:
        """Define `torch.ops.NAMESPACE.FUNCTION`, with shape functions for `torch.compile`.

        The namespace is by default the library's name, and the functions all whose types PyTorch
        has. Each op is returned by its name, for its `register_autograd` and `register_fake`.
        """
        return _register_operators(namespace or _library.prefix, functions, rt.stream)

    @staticmethod
    def warm_up() -> None:
        """Open this thread's device and load every kernel, so that no later call pays for it."""
        _library.call("warm_up")

    @staticmethod
    def unload() -> None:
        """Give back all that the library holds on every device. A later call starts again."""
        _library.call("unload")

    @staticmethod
    def use_log(log: _t.Callable[[str], object] | None) -> None:
        """Send the library's notices to `log` instead of stderr. None restores stderr."""
        callback = None
        if log is not None:
            callback = _Log(lambda _, line: log(line.decode(errors="replace")))
            _logs.append(callback)
        _library.function("use_log", None)(callback, None)


_logs: list[object] = []  # another thread may still be inside one that has been replaced

for _kind in (_Error, _DeviceArray, _DeviceMatrix):
    _kind.__name__, _kind.__qualname__ = _kind.__name__[1:], f"rt.{_kind.__name__[1:]}"

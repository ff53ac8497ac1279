from __future__ import annotations

import importlib as _importlib
import typing as _t

import numpy as _np
import numpy.typing as _npt

from gpubuild_python.prelude.library import _library

# DLPack's numbers for kinds of element and of device.
_CODES = {
    "int": 0,
    "uint": 1,
    "float": 2,
    "bfloat": 4,
    "complex": 5,
    "bool": 6,
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
_NO_CODE = 255
_HOST, _CUDA, _ROCM, _OTHER, _MANAGED = 1, 2, 10, 12, 13


def _code_of(name: str) -> int:
    return _CODES.get(name, _CODES.get(name.rstrip("0123456789"), _NO_CODE))


def _dtype_of(name: str, size: int) -> _np.dtype[_t.Any]:
    """NumPy's own, or that of ml_dtypes if it is installed, or else a record of the raw bits."""
    if name.isidentifier() and hasattr(_np, name.replace("bool", "bool_")):
        return _np.dtype(name)
    try:
        found: _np.dtype[_t.Any] = _np.dtype(getattr(_importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError):
        found = _np.dtype([(name, f"u{size}" if size in (1, 2, 4, 8) else f"V{size}")])
    return found


class _Tensor(_t.Protocol):
    """A NumPy array, a `rt.DeviceArray`, or any other tensor that speaks DLPack."""

    def __dlpack__(self, *arguments: _t.Any, **keywords: _t.Any) -> _t.Any: ...


class _DeviceArray:
    """A row-major array in a device's memory, which is freed once nothing refers to it.

    Pass it to the library's functions, or to `from_dlpack` of PyTorch or CuPy, with no copy.
    """

    __slots__ = ("__weakref__", "_device", "_dtype", "_memory", "_shape")

    def __init__(
        self, shape: tuple[int, ...], dtype: _np.dtype[_t.Any], memory: object, device: str
    ) -> None:
        if type(memory).__module__ != "gpubuild":
            raise TypeError("a DeviceArray comes from a function, or from rt.to_device")
        self._shape, self._dtype, self._memory, self._device = shape, dtype, memory, device

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> _np.dtype[_t.Any]:
        return self._dtype

    @property
    def device(self) -> str:
        """Such as `cuda:0` or `cpu`."""
        return self._device

    def numpy(self) -> _npt.NDArray[_t.Any]:
        """A copy on the host."""
        copy = _np.empty(self._shape, self._dtype)
        _library.download(self._memory, copy)
        return copy

    def __array__(self, dtype: _t.Any = None, copy: bool | None = None) -> _npt.NDArray[_t.Any]:
        if copy is False:
            raise ValueError(f"the host cannot reach an array on {self._device} without a copy")
        return _np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self._shape}, dtype={self._dtype}, device={self._device!r})"

    def __dlpack_device__(self) -> tuple[int, int]:
        platform, _, number = self._device.partition(":")
        return {"cuda": _CUDA, "rocm": _ROCM}.get(platform, _OTHER), int(number or 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> _t.Any:
        device = self.__dlpack_device__()
        is_versioned = max_version is not None and max_version[0] >= 1
        if dl_device == (_HOST, 0) and copy is not False:
            host = self.numpy()
            return host.__dlpack__(max_version=max_version) if is_versioned else host.__dlpack__()
        if dl_device not in (None, device) or copy:
            raise BufferError(
                f"an array on {self._device} can be lent there, or copied to the host"
            )
        dtype = self._dtype
        code = _code_of(dtype.names[0] if dtype.names else dtype.name)
        if code == _NO_CODE or dtype.itemsize > 16 or not dtype.isnative:
            raise BufferError(f"DLPack has no type for {dtype}")
        handle = 0 if stream in (None, 1) else stream  # 1 is DLPack's name for CUDA's default
        return _library.export(
            self._memory, *device, code, 8 * dtype.itemsize, is_versioned, handle
        )


def _upload(array: _npt.ArrayLike) -> _DeviceArray:
    array = _np.asarray(array, order="C")
    if array.dtype.hasobject:
        raise TypeError("an array of Python objects cannot go to a device")
    uploaded: _DeviceArray = _library.upload(array, array.dtype)
    return uploaded

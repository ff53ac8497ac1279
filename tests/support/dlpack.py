"""A DLPack producer that can claim any device, offset and version, and that keeps a log."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint32, c_uint64, c_void_p

_Deleter = ctypes.CFUNCTYPE(None, c_void_p)
_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        *(("data", c_void_p), ("device", c_int32 * 2), ("rank", c_int32), ("type", c_uint8 * 4)),
        *(("sizes", POINTER(c_int64)), ("strides", c_void_p), ("byte_offset", c_uint64)),
    )


class _Legacy(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("context", c_void_p), ("deleter", _Deleter))


class _Versioned(ctypes.Structure):
    _fields_ = (
        *(("version", c_uint32 * 2), ("context", c_void_p), ("deleter", _Deleter)),
        *(("flags", c_uint64), ("tensor", _Tensor)),
    )


class Producer:
    """`count` float32s at `address + offset`. `loans` counts those not yet given back."""

    def __init__(self, address, count, *, offset=0, device=(1, 0), major=1, flags=0):
        self.device, self.major, self.streams, self.loans = device, major, [], 0
        sizes = (c_int64 * 1)(count)
        tensor = _Tensor(address, device, 1, (2, 32, 1, 0), sizes, None, offset)
        deleter = _Deleter(lambda _: setattr(self, "loans", self.loans - 1))
        self._legacy = _Legacy(tensor, None, deleter)
        self._versioned = _Versioned((major, 0), None, deleter, flags, tensor)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **newer):
        if newer and not self.major:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        self.loans += 1
        if newer:
            return _capsule(ctypes.addressof(self._versioned), b"dltensor_versioned", None)
        return _capsule(ctypes.addressof(self._legacy), b"dltensor", None)


def exchanging(stream):
    """A kind of Producer that offers DLPack's C interface, and says that it works on `stream`."""

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, POINTER(c_void_p))
    def lend(producer, tensor):
        producer.loans += 1
        tensor[0] = ctypes.addressof(producer._versioned)
        return 0

    @ctypes.PYFUNCTYPE(ctypes.c_int, c_int32, c_int32, POINTER(c_void_p))
    def current_stream(kind, number, found):
        found[0] = stream
        return 0

    addresses = [ctypes.cast(function, c_void_p) for function in (lend, current_stream)]
    table = (c_void_p * 7)(1, None, None, addresses[0], None, None, addresses[1])

    class Exchanging(Producer):
        _alive = table, addresses
        __dlpack_c_exchange_api__ = _capsule(ctypes.addressof(table), b"dlpack_exchange_api", None)

    return Exchanging

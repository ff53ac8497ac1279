from __future__ import annotations

import numbers as _numbers
import operator as _operator
import typing as _t

import numpy as _np

from gpubuild_python.prelude.arrays import _CODES, _CUDA, _MANAGED, _ROCM, _code_of, _dtype_of
from gpubuild_python.prelude.library import _library


class _Parameter:
    """An argument or a result. The library calls these methods, most of them to refuse a value."""

    def __init__(
        self, label: str, element: str, size: int, bits: int = 0, written: bool = False
    ) -> None:
        self.label, self.element, self.written = label, element, written
        self.dtype, self.code = _dtype_of(element, size), _code_of(element)
        self.size, self.bits = size, bits or 8 * size

    def refuse(self, error: type[Exception], problem: str) -> _t.NoReturn:
        raise error(f"{self.label} {problem}") from None

    def takes(self, element: str) -> bool:
        """MLIR's `i8` has no sign, and is how it declares plain bytes."""
        return (self.element, self.bits, element) == ("int8", 8, "uint8")

    def other_dtype(self, given: object) -> None:
        if not self.takes(str(given)):
            self.refuse(TypeError, f"must have dtype {self.dtype}, but has {given}")

    def other_tensor(self, code: int, bits: int, lanes: int) -> None:
        name = next(
            (name for name, known in _CODES.items() if known == code), f"code {code}, bits "
        )
        name += "" if name == "bool" or name.startswith("float8") else str(bits)
        name += f" in vectors of {lanes}" if lanes != 1 else ""
        if not self.takes(name):
            self.refuse(TypeError, f"must have dtype {self.element}, but has {name}")

    def wrong_rank(self, given: int, wanted: int) -> None:
        rank = f"rank {wanted}" if wanted >= 0 else "a rank of at most 64"
        self.refuse(ValueError, f"must have {rank}, but has rank {given}")

    def read_only(self) -> None:
        self.refuse(ValueError, "may be written, but the array is read-only")

    def negated(self) -> None:
        self.refuse(ValueError, "is a lazily negated view; call resolve_neg() on it first")

    def splits_elements(self) -> None:
        self.refuse(ValueError, "must have strides that are whole numbers of elements")

    def has_no_data(self) -> None:
        self.refuse(ValueError, "has no data")

    def elsewhere(self, device: str, other: _Parameter, its_device: str) -> None:
        name = other.label.partition(" (")[0].partition(": ")[2]
        self.refuse(ValueError, f"is on {device}, but {name} is on {its_device}")

    def out_of_reach(self, kind: int) -> None:
        self.refuse(ValueError, f"is in memory that this library cannot reach (DLPack's {kind})")

    def wrong_capsule(self) -> None:
        self.refuse(BufferError, "gave no tensor of DLPack version 1 or earlier")

    def capsule(self, value: _t.Any, stream: int) -> object:
        """The tensor, with its producer's work ordered before ours on `stream`."""
        if not hasattr(value, "__dlpack__") or not hasattr(value, "__dlpack_device__"):
            given = type(value).__name__
            self.refuse(TypeError, f"must be a NumPy array or a DLPack tensor, not {given}")
        try:
            kind, _ = value.__dlpack_device__()
            number = {_CUDA: stream or 1, _MANAGED: stream or 1, _ROCM: stream}.get(kind)
            try:
                return value.__dlpack__(stream=number, max_version=(1, 0), copy=False)
            except TypeError:  # a producer from before version 1
                return value.__dlpack__() if number is None else value.__dlpack__(stream=number)
        except Exception as error:
            raise BufferError(f"{self.label} cannot be borrowed: {error}") from error

    def pack(self, value: _t.Any) -> bytes:
        """A scalar's bytes."""
        if isinstance(value, _np.generic) and value.dtype == self.dtype and self.code > 1:
            return value.tobytes()
        if self.element == "bool" or self.code <= 1:
            return self._pack_integer(value)
        is_complex = self.element.startswith("complex")
        kind = _numbers.Complex if is_complex else _numbers.Real
        is_raw = self.dtype.names is not None
        if is_raw and self.element != "bfloat16":
            self.refuse(TypeError, f"must be a NumPy scalar of dtype {self.dtype}")
        if not isinstance(value, kind):
            wanted = "a number" if is_complex else "a real number"
            self.refuse(TypeError, f"must be {wanted}, not {type(value).__name__}")
        given: _t.Any = value
        try:
            exact = complex(given) if is_complex else float(given)
        except OverflowError:
            self.refuse(OverflowError, "cannot hold so large a number")
        with _np.errstate(over="ignore"):
            data = _to_bfloat16(exact.real) if is_raw else _np.array(exact, self.dtype).tobytes()
        if _np.isfinite(exact) and not _np.isfinite(self.unpack(data)):
            self.refuse(OverflowError, f"cannot hold {value}")
        return data

    def _pack_integer(self, value: _t.Any) -> bytes:
        is_bool, is_signed = self.element == "bool", self.code == 0
        try:
            number = _operator.index(value)
        except TypeError:
            wanted = "a bool" if is_bool else "an integer"
            self.refuse(TypeError, f"must be {wanted}, not {type(value).__name__}")
        count = 2 if is_bool else 1 << self.bits
        low = -count // 2 if is_signed else 0
        if not low <= number < low + count:
            self.refuse(OverflowError, f"must be from {low} to {low + count - 1}, but is {number}")
        return number.to_bytes(self.size, "little", signed=is_signed)

    def unpack(self, data: bytes) -> _t.Any:
        if self.code <= 1:
            number = int.from_bytes(data, "little") % (1 << self.bits)
            return (
                number - (1 << self.bits) if self.code == 0 and number >> self.bits - 1 else number
            )
        if self.element == "bfloat16":
            return _np.frombuffer(bytes(2) + data, _np.float32).item()
        value = _np.frombuffer(data, self.dtype)[0]
        return value if self.dtype.names else value.item()


def _to_bfloat16(number: float) -> bytes:
    """The upper half of a float32, rounded to even."""
    bits = int.from_bytes(_np.float32(number).tobytes(), "little")
    bits = 0x7FC00000 if _np.isnan(number) else bits + 0x7FFF + (bits >> 16 & 1)
    return bits.to_bytes(4, "little")[2:]


def _bind(index: int, *parameters: _Parameter) -> _t.Callable[..., _t.Any]:
    flags = (flag for p in parameters for flag in (p.code, p.written, p.bits != 8 * p.size))
    function: _t.Callable[..., _t.Any] = _library.bind(index, bytes(flags), parameters)
    return function

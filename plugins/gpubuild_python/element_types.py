"""MLIR's element types and sparse formats, in the terms of NumPy and SciPy."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpubuild.api import ValueType

_NAMED = {
    "i1": "bool",
    "index": "int64",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}


class Element(NamedTuple):
    name: str
    """NumPy's, or that of ml_dtypes; else MLIR's."""
    bits: int = 0
    """Of an integer that does not fill its bytes."""

    @property
    def is_numpy_type(self) -> bool:
        return bool(re.fullmatch(r"bool|(u?int|float)(8|16|32|64)|complex(64|128)", self.name))

    @property
    def scalar_hint(self) -> str:
        kinds = {"bool": "bool", "u?int": "int", "b?float": "float", r"complex\d": "complex"}
        return next((hint for kind, hint in kinds.items() if re.match(kind, self.name)), "_t.Any")

    @property
    def array_hint(self) -> str:
        scalar = f"_np.{self.name.replace('bool', 'bool_')}" if self.is_numpy_type else "_t.Any"
        return f"_npt.NDArray[{scalar}]"


def element_of(type: ValueType) -> Element:
    text = type.element
    if text in _NAMED:
        return Element(_NAMED[text])
    if text.startswith("!llvm.ptr"):
        return Element("uint64")
    if integer := re.fullmatch(r"([su]?)i(\d+)", text):
        bits = int(integer[2])
        name = f"{'u' if integer[1] == 'u' else ''}int{8 * type.size}"
        return Element(name, 0 if bits == 8 * type.size else bits)
    return Element(f"float8_{text[2:].lower()}" if text.startswith("f8E") else text)


def layout_of(parts: tuple[ValueType, ...]) -> str:
    """The module's `_Layout` of a sparse type."""
    sparse = parts[0].sparse
    assert sparse is not None
    elements = [element_of(part) for part in parts]
    has_match = sparse.format in ("csr", "csc", "coo", "bsr") and elements[-1].is_numpy_type
    fields: list[object] = [sparse.format if has_match else "", tuple(e.name for e in elements)]
    if sparse.format in ("coo", "bsr"):
        fields.append(sparse.levels[0].dimension == 1)
    if sparse.format == "bsr":
        fields += [sparse.block, sparse.levels[2].dimension == 1]
    return f"_Layout({', '.join(map(repr, fields))})"

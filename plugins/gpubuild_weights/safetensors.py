"""A writer of the safetensors format: github.com/huggingface/safetensors."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Mapping

from gpubuild.api import Weight

_DTYPES = {
    **{f"{sign}i{bits}": f"I{bits}" for sign in ("", "s") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{name: name.upper() for name in ("f16", "bf16", "f32", "f64")},
    "i1": "BOOL",
    "index": "I64",
    "complex<f32>": "C64",
    "f8E5M2": "F8_E5M2",
    "f8E4M3FN": "F8_E4M3",
    "f8E8M0FNU": "F8_E8M0",
}


def dtype_and_shape(weight: Weight) -> tuple[str, list[int]]:
    """An element that the format has no name for is one more axis, of its bytes."""
    if weight.element in _DTYPES:
        return _DTYPES[weight.element], list(weight.shape)
    return "U8", [*weight.shape, _element_size(weight)]


def write(weights: Mapping[str, Weight]) -> bytes:
    # The format allows no gaps, so only this order aligns every tensor.
    ordered = sorted(weights.items(), key=lambda item: -_element_size(item[1]))
    entries, at = {}, 0
    for name, weight in ordered:
        dtype, shape = dtype_and_shape(weight)
        offsets = [at, at := at + len(weight.data)]
        entries[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return b"".join([struct.pack("<Q", len(header)), header, *(w.data for _, w in ordered)])


def _element_size(weight: Weight) -> int:
    return len(weight.data) // max(math.prod(weight.shape), 1)

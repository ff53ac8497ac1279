"""Large constants, which reach the link as raw bytes."""

from __future__ import annotations

from typing import NamedTuple


class Weight(NamedTuple):
    """The initial value of a global that a source's host code only declares."""

    name: str
    """That of its global, or else of its `dense_resource`."""
    symbols: tuple[str, ...]
    """The object-file symbols that the link must define for it."""
    element: str
    shape: tuple[int, ...]
    alignment: int
    is_constant: bool
    data: memoryview
    """Row-major, as a buffer holds it."""


def weights_file(binary: str) -> str:
    """The name of the file that holds an artifact's weights, if it does not hold them itself."""
    stem, _, suffix = binary.rpartition(".")
    return f"{stem if stem and suffix in ('so', 'a', 'o') else binary}.safetensors"

"""What stands for the path of a variant in a build, such as `[T=f16, N=2] src/axpy.mlir`."""

from __future__ import annotations

import re
from collections.abc import Iterable


def variant_name(file: str, values: Iterable[tuple[str, str]]) -> str:
    """It ends as the file does, which gives its kind."""
    return f"[{', '.join(f'{key}={value}' for key, value in values)}] {file}"


def file_of(source: str) -> str:
    return re.sub(r"^\[\w+=.*\] ", "", source)

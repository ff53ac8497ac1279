"""Pieces of C syntax. All text from users goes through here, to be escaped."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from gpubuild.api import ValueType

_KINDS = {
    "scalar": "GB_SCALAR",
    "memref": "GB_MEMREF",
    "pointer": "GB_POINTER",
    "tensor-map": "GB_TENSOR_MAP",
}
TYPE_OR_LIMIT = re.compile(r"(u?int|char|size|ptrdiff|wchar)\w*_t|[A-Z0-9_]+_(MIN|MAX)")


def string(text: str) -> str:
    plain = re.compile(rb"[^A-Za-z0-9 _.,:;<>()\[\]!=+#/-]")
    return '"' + plain.sub(lambda byte: b"\\%03o" % byte[0][0], text.encode()).decode() + '"'


def comment(text: str) -> str:
    """Text that is safe inside `/* */`."""
    return re.sub(r"[^ -~]|(?<=\*)/|(?<=/)\*|(?<=\?\?)/", "_", text)


def sanitize(text: str) -> str:
    """A C identifier, which other texts may give too."""
    return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", text)


def is_standard(name: str) -> bool:
    """Whether C's headers have this name, or the C library defines it."""
    import ctypes  # only a library's interface pays for it

    # The search goes on from libm into libc, which it needs.
    return bool(TYPE_OR_LIMIT.fullmatch(name)) or hasattr(ctypes.CDLL("libm.so.6"), name)


def unique(name: str, taken: Collection[str]) -> str:
    """`name`, with as many `_` after it as set it apart."""
    while name in taken:
        name += "_"
    return name


def array(type: str, items: Iterable[object]) -> str:
    """A pointer to a constant array of these items, at file scope."""
    listed = ", ".join(map(str, items))
    return f"({type} const[]){{{listed}}}" if listed else "NULL"


def kind_size_rank(type: ValueType) -> str:
    """The three fields that `gb_argument` and `gb_parameter` share."""
    rank = "GB_UNRANKED" if type.shape is None else len(type.shape)
    return f"{_KINDS[type.kind]}, {type.size}, {rank}"

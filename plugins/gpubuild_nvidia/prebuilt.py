"""A family's code when no one PTX serves it: a `gpu.binary`'s cubin or PTX for each target."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from gpubuild.api import BuildError, Target, Usage

MARK = b"prebuilt images\0"


class Choice(NamedTuple):
    """One of `ptx` and `cubin` is empty."""

    ptx: bytes
    cubin: bytes
    usage: dict[str, Usage]
    """Of each kernel in the cubin."""


def pack(choices: Mapping[str, Choice]) -> bytes:
    """`choices` are by the names of targets."""
    import msgspec

    return MARK + msgspec.msgpack.encode(choices)


def choose(code: bytes, target: Target) -> Choice:
    import msgspec

    choices = msgspec.msgpack.decode(code.removeprefix(MARK), type=dict[str, Choice])
    if target.name not in choices:
        raise BuildError(f"this gpu.binary has no code for {target.name}")
    return choices[target.name]

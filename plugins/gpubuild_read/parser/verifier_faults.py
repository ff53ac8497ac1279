"""Ops on which MLIR's verifier aborts, or fails without a word. Only the text can tell where."""

from __future__ import annotations

import re

from gpubuild.api import BuildError, Position

_ALIAS = rb"[#!][\w$.-]+"
_ALIAS_DEFINITION = rb"(?m)^[ \t]*(%b)\s*=\s*(.*)" % _ALIAS
_GATHER = rb"\btensor\.(gather|scatter)\b[^:]*:\s*\(([^)]*)"
_SHAPE_OR_PAD = rb"(%[\w$.-]+)\s*=\s*tosa\.(\w+_shape|dim)\b|\btosa\.pad\s[^,]*,\s*(%[\w$.-]+)"


def refuse_sparse_gathers(path: str, code: bytes) -> None:
    """The verifier gives the encoding to a type of another rank. `code` has no comments."""
    sparse = {b"#sparse_tensor.encoding"}
    for name, value in re.findall(_ALIAS_DEFINITION, code):
        if sparse.intersection(re.findall(_ALIAS, value)):
            sparse.add(name)
    for op in re.finditer(_GATHER, code):
        if sparse.intersection(re.findall(_ALIAS, op[2])):
            raise BuildError(
                f"MLIR cannot verify a `tensor.{op[1].decode()}` on a sparse tensor",
                at=Position(path, code.count(b"\n", 0, op.start()) + 1),
                help="make the tensor dense first, with `sparse_tensor.convert`",
            )


def computed_pad(path: str, code: bytes) -> BuildError | None:
    """The error for the first `tosa.pad` whose amounts are not a constant."""
    producers = {}
    for op in re.finditer(_SHAPE_OR_PAD, code):
        if op[1]:
            producers[op[1]] = op[2]
        elif producers.get(op[3], b"const_shape") != b"const_shape":
            return BuildError(
                "MLIR takes a `tosa.pad` only with amounts from a `tosa.const_shape`",
                at=Position(path, code.count(b"\n", 0, op.start()) + 1),
                help="`tensor.pad` takes computed amounts",
            )
    return None

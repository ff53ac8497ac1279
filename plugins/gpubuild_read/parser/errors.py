"""The causes behind the parser's complaints: other dialects, other versions, stray characters."""

from __future__ import annotations

import re
import unicodedata

from gpubuild.api import BuildError
from gpubuild_read.parser.bindings import Complaint

MLIR = "MLIR 22"

_UNKNOWN_DIALECT = (
    r"Dialect `([^']+)' not found",
    r"dialect '([^']+)' is unknown",
    r"[#!]\"?(\w+)\b.* created with unregistered dialect",
)
_UNKNOWN_OP = (
    r"custom op '([^']+)' is unknown",
    r"unregistered operation '([^']+)' found in dialect",
)
_TORCH = "ask torch-mlir for `linalg-on-tensors` output"
_LOWERINGS = {
    "torch": _TORCH,
    "torch_c": _TORCH,
    "tm_tensor": "run `torch-mlir-opt --tm-tensor-bufferize --tm-tensor-to-loops` on the file",
    "stablehlo": "run `stablehlo-opt --stablehlo-legalize-to-linalg` on the file",
}
_SUCCESSORS = {
    "func": "func.func",
    "bufferization.to_memref": "bufferization.to_buffer",
    "linalg.elemwise_binary": "linalg.elementwise",
    "linalg.elemwise_unary": "linalg.elementwise",
    "linalg.init_tensor": "tensor.empty",
    "linalg.indexed_generic": "linalg.generic",
    "memref.tensor_store": "bufferization.materialize_in_destination",
    "scf.foreach_thread": "scf.forall",
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "vector.extractelement": "vector.extract",
    "vector.insertelement": "vector.insert",
    "vector.splat": "vector.broadcast",
    "vector.warp_execute_on_lane_0": "gpu.warp_execute_on_lane_0",
    **{f"arith.{name}f": f"arith.{name}imumf" for name in ("max", "min")},
    **{
        f"linalg.{name}_transpose_{side}": f"linalg.{name}"
        for name in ("matmul", "batch_matmul")
        for side in "ab"
    },
}


def explain(complaint: Complaint, text: bytes = b"") -> BuildError:
    """The error to show for a complaint about `text`."""
    message, at = complaint.message, complaint.position
    there = _text_at(complaint, text)
    dialect = _first_match(_UNKNOWN_DIALECT, message)
    if dialect is None and "being parsed with an unregistered dialect" in message:
        dialect = _first_match([r'"(\w+)\.', r'"(\w+)"'], there) or _dialect_in_line(
            complaint, text
        )
    if dialect == "std":
        message = f"the dialect `std` is from a version older than {MLIR}, which gpubuild reads"
        return BuildError(message, at=at, help="its ops are now in `arith`, `cf` and `func`")
    if dialect:
        lowering = _LOWERINGS.get(dialect, "lower it with the tool that defines it")
        return BuildError(
            f"unknown dialect `{dialect}`: gpubuild reads only the dialects of upstream {MLIR}",
            at=at,
            help=f"first {lowering}, or have the manifest run that tool on each source: "
            'add [[stage.read.steps]] with name = "lower", before = ["parse"] and '
            'command = ["your-opt", "--your-lowering", "--mlir-print-debuginfo"]',
        )
    if op := _first_match(_UNKNOWN_OP, message):
        help = "check its spelling, or print the file again with tools of that version"
        return BuildError(
            f"unknown op `{op}`: {MLIR}, which gpubuild reads, does not have it",
            at=at,
            notes=["it may be from an older or a newer version of MLIR"],
            help=f"it is now written with `{_SUCCESSORS[op]}`" if op in _SUCCESSORS else help,
        )
    if message == "unexpected character" and there and not " " < there[0] < "\x7f":
        name = unicodedata.name(there[0], "a control character").lower()
        message = f"unexpected character U+{ord(there[0]):04X} ({name})"
        return BuildError(message, at=at, help="outside strings and comments, MLIR is plain ASCII")
    if there.startswith(("<<<<<<<", ">>>>>>>")):
        return BuildError("this file has an unresolved merge conflict", at=at)
    return BuildError(message, at=at, notes=complaint.notes)


def _first_match(patterns: tuple[str, ...] | list[str], text: str) -> str | None:
    return next((found[1] for pattern in patterns if (found := re.search(pattern, text))), None)


def _line_of(complaint: Complaint, text: bytes) -> bytes:
    line = complaint.position.line if complaint.position else 0
    lines = text.split(b"\n", line)
    return lines[line - 1] if 0 < line <= len(lines) else b""


def _dialect_in_line(complaint: Complaint, text: bytes) -> str | None:
    return _first_match(
        [r'"(\w+)\.[\w.]+"\s*\('], _line_of(complaint, text).decode(errors="ignore")
    )


def _text_at(complaint: Complaint, text: bytes) -> str:
    start = max(complaint.position.column - 1, 0) if complaint.position else 0
    return _line_of(complaint, text)[start : start + 200].decode(errors="ignore")

"""The causes behind the parser's errors: other dialects, other versions, stray characters."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from gpubuild.api import BuildError
from gpubuild_read.parser.bindings import ParseFailure
from gpubuild_read.parser.lexer import strip_strings_and_comments
from gpubuild_read.parser.verifier_faults import computed_pad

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
_REPLACEMENTS = {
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


def explain(failure: ParseFailure, text: bytes = b"") -> BuildError:
    """The error to show for a failure to parse `text`."""
    message, at = failure.message, failure.position
    if at and not at.line and (error := computed_pad(at.path, strip_strings_and_comments(text))):
        return error
    excerpt = _text_at(failure, text)
    dialect = _first_match(_UNKNOWN_DIALECT, message)
    if dialect is None and "being parsed with an unregistered dialect" in message:
        line = _line_of(failure, text).decode(errors="ignore")
        dialect = _first_match([r'"(\w+)\.', r'"(\w+)"'], excerpt)
        dialect = dialect or _first_match([r'"(\w+)\.[\w.]+"\s*\('], line)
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
            help=f"it is now written with `{_REPLACEMENTS[op]}`" if op in _REPLACEMENTS else help,
        )
    if message == "unexpected character" and excerpt and not " " < excerpt[0] < "\x7f":
        name = unicodedata.name(excerpt[0], "a control character").lower()
        message = f"unexpected character U+{ord(excerpt[0]):04X} ({name})"
        return BuildError(message, at=at, help="outside strings and comments, MLIR is plain ASCII")
    if excerpt.startswith(("<<<<<<<", ">>>>>>>")):
        return BuildError("this file has an unresolved merge conflict", at=at)
    return BuildError(message, at=at, notes=failure.notes)


def _first_match(patterns: Iterable[str], text: str) -> str | None:
    return next((match[1] for pattern in patterns if (match := re.search(pattern, text))), None)


def _line_of(failure: ParseFailure, text: bytes) -> bytes:
    line = failure.position.line if failure.position else 0
    lines = text.split(b"\n", line)
    return lines[line - 1] if 0 < line <= len(lines) else b""


def _text_at(failure: ParseFailure, text: bytes) -> str:
    start = max(failure.position.column - 1, 0) if failure.position else 0
    return _line_of(failure, text)[start : start + 200].decode(errors="ignore")

"""Limits on nesting. MLIR's parser and its passes recurse, and overflow their stack past them."""

from __future__ import annotations

import re
from array import array
from itertools import accumulate

from gpubuild.api import BuildError, Position

MAX_DEPTH = 500
"""Regions, types and attributes within each other."""
MAX_ALIAS_DEPTH = 2000
"""The same through aliases. A call stack in a location takes two for each frame."""
MAX_OPERATORS = 500
"""In one affine expression, where the parser goes a level deeper for each."""

_BRACKETS = b"([{<)]}>"
_DEPTH_CHANGES = bytes.maketrans(_BRACKETS + b"\n", b"\x01" * 4 + b"\xff" * 4 + b"\0")
_NOT_BRACKETS = bytes(set(range(256)) - set(_BRACKETS + b"\n"))
_OPERATORS = bytes.maketrans(b"-*[]<>{}=:", b"++,,,,,,,,")
_NOT_OPERATORS = bytes(set(range(256)) - set(b"+-*,[]<>{}=:\n"))
_BLOCK_SIZE = 1 << 14


def too_deep(what: str, at: Position, limit: int = MAX_DEPTH) -> BuildError:
    return BuildError(
        f"{what} nested too deeply: the limit is {limit} levels",
        at=at,
        help="move inner regions into functions, and write types and attributes flatter",
    )


def check_nesting(path: str, code: bytes) -> None:
    """`code` has no strings or comments."""
    for comparison in (b"->", b">=", b"<="):
        code = code.replace(comparison, b" =")
    if line := _line_of_deep_brackets(code):
        raise too_deep("brackets are", Position(path, line))
    if line := _line_of_deep_alias(code):
        raise too_deep("aliases are", Position(path, line), MAX_ALIAS_DEPTH)
    if line := _line_of_long_expression(code):
        raise BuildError(
            f"this affine expression is too long: the limit is {MAX_OPERATORS} operators",
            at=Position(path, line),
            help="compute it in parts, with several `affine.apply` ops",
        )


def _line_of_deep_brackets(code: bytes) -> int | None:
    depth, line = 0, 1
    for start in range(0, len(code), _BLOCK_SIZE):
        block = code[start : start + _BLOCK_SIZE].translate(None, _NOT_BRACKETS)
        depths = _depths(block, depth)
        if max(depths) > MAX_DEPTH:
            return line + block.count(b"\n", 0, depths.index(MAX_DEPTH + 1))
        depth, line = depths[-1], line + block.count(b"\n")
    return None


def _line_of_deep_alias(code: bytes) -> int | None:
    """An alias of an alias nests as deeply as if it were written out."""
    depths: dict[bytes, int] = {}
    definitions = list(re.finditer(rb"([#!][\w$.-]++)\s*+=", code))
    ends = [found.start() for found in definitions[1:]]
    for found, end in zip(definitions, [*ends, None], strict=False):
        value = code[found.end() : end][:_BLOCK_SIZE]
        inner = (depths.get(alias, 0) for alias in re.findall(rb"[#!][\w$.-]+", value))
        depths[found[1]] = max(_depths(value, 0)) + max(inner, default=0)
        if depths[found[1]] > MAX_ALIAS_DEPTH:
            return code.count(b"\n", 0, found.start()) + 1
    return None


def _depths(code: bytes, initial: int) -> list[int]:
    """The depth at the start, and after each bracket and each line."""
    return list(
        accumulate(array("b", code.translate(_DEPTH_CHANGES, _NOT_BRACKETS)), initial=initial)
    )


def _line_of_long_expression(code: bytes) -> int | None:
    for word in (b"floordiv", b"ceildiv", b"mod"):
        code = code.replace(word, b"+")
    operators, run = code.translate(_OPERATORS, _NOT_OPERATORS), b"+" * (MAX_OPERATORS + 1)
    if run not in operators.replace(b"\n", b""):
        return None
    found = re.search(rb"(?<!\+)(?:\+\n*+){%d}" % len(run), operators)
    return found and operators.count(b"\n", 0, found.start()) + 1

"""MLIR bytecode, whose reader trusts its input: damage can make it abort, hang or eat memory."""

from __future__ import annotations

import faulthandler
import os
import re
import resource
import signal
from dataclasses import replace

from mlir import ir

from gpubuild.api import BuildError, Position, Source, position_of, rewrite, with_origin
from gpubuild_read.parser.bindings import ParseFailure, location_name, try_parse
from gpubuild_read.parser.errors import MLIR, explain
from gpubuild_read.parser.nesting_limits import MAX_DEPTH, too_deep

MAGIC = b"ML\xefR"
_AS_TEXT = "print it as text with the `mlir-opt` of the version that wrote it; text usually parses"
_INVALID_IR = r"^'[\w.]+' op |dialect '.*' is unknown|unregistered (operation|dialect)"
"""Errors that blame the IR, and not the bytes that encode it."""
_TOO_DEEP = 3  # an exit status


def read(source: Source) -> ir.Module:
    path, data = source.path, source.data
    status = _parse_in_child(path, data)
    if status == _TOO_DEEP:
        raise too_deep("regions are", Position(path))
    if status != 0:
        hung = status == -signal.SIGPROF
        raise _unreadable(path, data, f"MLIR's reader {'hung' if hung else 'crashed'} on it")
    module = try_parse(path, data)
    if isinstance(module, ParseFailure):
        if not re.search(_INVALID_IR, module.message):
            raise _unreadable(path, data, module.message)
        at = module.position if _is_in_mlir_file(module.position) else Position(path)
        raise explain(replace(module, position=at))
    # Bytecode has no lines, but may remember those of the `.mlir` file that it was made from.
    file = ir.Location.file(location_name(path), 0, 0)
    for op in rewrite.find(module.operation):
        if not _is_in_mlir_file(position_of(op)):
            op.location = with_origin(file, op.location)
    return module


def _is_in_mlir_file(position: Position | None) -> bool:
    """A position may also be in some attribute's text, or in a file that is not MLIR."""
    return position is not None and position.path.endswith(".mlir")


def _parse_in_child(path: str, data: bytes) -> int:
    """Try the bytecode in a child process with bounded time and memory. Returns its exit status."""
    if (child := os.fork()) != 0:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with open("/proc/self/statm", "rb") as statistics:
            used = int(statistics.read().split()[0]) * resource.getpagesize()
        limit, hard = used + (1 << 29) + 200 * len(data), resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (limit if hard < 0 else min(limit, hard), hard))
        signal.setitimer(signal.ITIMER_PROF, 1 + len(data) / 200_000)  # CPU seconds
        module = try_parse(path, data)
        if isinstance(module, ParseFailure):
            status = 0
        elif _is_too_deep(module.operation):
            status = _TOO_DEEP
        else:  # damaged attributes may show only when they are used
            module.operation.get_asm(binary=True, large_elements_limit=8, large_resource_limit=8)
            status = 0
    finally:
        os._exit(status)


def _is_too_deep(root: ir.Operation) -> bool:
    level = [root]
    for _ in range(MAX_DEPTH):
        blocks = (block for op in level for region in op.regions for block in region.blocks)
        level = [op for block in blocks for op in block.operations if len(op.regions)]
        if not level:
            return False
    return True


def _unreadable(path: str, data: bytes, reason: str) -> BuildError:
    found = re.match(rb".(MLIR)?([ -~]{0,60})\0", data[len(MAGIC) :], re.DOTALL)
    producer = " ".join(part.decode() for part in found.groups() if part) if found else ""
    is_ours = producer.startswith(f"{MLIR}.")
    if "version" in reason or (found and found[1] and not is_ours):
        writer = producer if producer and not is_ours else "another version of MLIR"
        message = (
            f"this bytecode was written by {writer}, and gpubuild's version, {MLIR}, cannot read it"
        )
        return BuildError(message, at=Position(path), notes=[reason], help=_AS_TEXT)
    return BuildError(
        "this MLIR bytecode is damaged or cut short, or is from another version of MLIR",
        at=Position(path),
        notes=[reason],
        help=f"write it again, or {_AS_TEXT}",
    )

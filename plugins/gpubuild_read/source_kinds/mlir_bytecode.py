"""MLIR bytecode, whose reader trusts its input: damage can make it abort, hang or eat memory."""

from __future__ import annotations

import faulthandler
import os
import re
import resource
import signal
from dataclasses import replace

from mlir import ir

from gpubuild.api import BuildError, Position
from gpubuild_read.parser.bindings import Complaint, try_parse
from gpubuild_read.parser.errors import MLIR, explain
from gpubuild_read.parser.locations import locate_bytecode
from gpubuild_read.parser.nesting_limits import DEEPEST, too_deep

_MAGIC = b"ML\xefR"
_AS_TEXT = "print it as text with the `mlir-opt` of the version that wrote it; text usually parses"
_WAS_READ = r"^'[\w.]+' op |dialect '.*' is unknown|unregistered (operation|dialect)"
_TOO_DEEP = 3


def is_bytecode(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def parse_bytecode(path: str, data: bytes) -> ir.Module:
    status = _rehearse(path, data)
    if status == _TOO_DEEP:
        raise too_deep("regions are", Position(path))
    if status != 0:
        hung = status == -signal.SIGPROF
        raise _unreadable(path, data, f"MLIR's reader {'hung' if hung else 'crashed'} on it")
    module = try_parse(path, data)
    if isinstance(module, Complaint):
        if not re.search(_WAS_READ, module.message):
            raise _unreadable(path, data, module.message)
        # A position may also be in some attribute's text, or in a file that is not MLIR.
        is_text = module.position is not None and module.position.path.endswith(".mlir")
        raise explain(module if is_text else replace(module, position=Position(path)))
    locate_bytecode(path, module)
    return module


def _rehearse(path: str, data: bytes) -> int:
    """The exit status of a child that reads the bytecode with bounded time and memory."""
    if (child := os.fork()) != 0:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with open("/proc/self/statm", "rb") as statistics:
            used = int(statistics.read().split()[0]) * resource.getpagesize()
        most, hard = used + (1 << 29) + 200 * len(data), resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (most if hard < 0 else min(most, hard), hard))
        signal.setitimer(signal.ITIMER_PROF, 1 + len(data) / 200_000)  # CPU seconds
        module = try_parse(path, data)
        if not isinstance(module, Complaint) and _is_too_deep(module.operation):
            status = _TOO_DEEP
        else:
            if not isinstance(module, Complaint):  # damaged attributes may show only when used
                module.operation.get_asm(
                    binary=True, large_elements_limit=8, large_resource_limit=8
                )
            status = 0
    finally:
        os._exit(status)


def _is_too_deep(root: ir.Operation) -> bool:
    level = [root]
    for _ in range(DEEPEST):
        blocks = (block for op in level for region in op.regions for block in region.blocks)
        level = [op for block in blocks for op in block.operations if len(op.regions)]
        if not level:
            return False
    return True


def _unreadable(path: str, data: bytes, reason: str) -> BuildError:
    found = re.match(rb".(MLIR)?([ -~]{0,60})\0", data[len(_MAGIC) :], re.DOTALL)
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

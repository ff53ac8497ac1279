"""Why a piece of host code cannot run on a device."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import IMPORT_OBSTACLE

_HOST_ONLY = (
    *("async.", "memref.realloc", "memref.extract_aligned_pointer_as_index"),
    *("func.call_indirect", "func.constant", "llvm.call", "llvm.invoke", "llvm.inline_asm"),
)


class Obstacles:
    """It remembers each function as it was when a call of it was first seen."""

    def __init__(self, symbols: dict[str, ir.Operation]) -> None:
        self._symbols = symbols
        self._obstacles: dict[str, str | None] = {}

    def of(self, op: ir.Operation) -> str | None:
        """Why no device can run `op`, to follow "because"."""
        if reason := self._obstacle_in(op):
            return f"it {reason}"
        for type in (value.type for value in (*rewrite.captured_by(op), *op.results)):
            if rewrite.describe_type(type).kind not in ("scalar", "memref"):
                return f"it uses a value of type {type}, which a kernel cannot take"
        if any(rewrite.is_memref(result.type) for result in op.results):
            return "it yields a memref"
        for free in rewrite.find(op, "memref.dealloc"):
            if not rewrite.is_inside(analysis.root_of(free.operands[0], op), op):
                return "it frees a buffer of the host"
        return None

    def _obstacle_in(self, root: ir.Operation) -> str | None:
        for op in rewrite.find(root):
            name = op.name
            if name == "vector.print":
                return "prints"
            if analysis.uses_pointers(op):
                return "uses memory through a pointer"
            if name.startswith(_HOST_ONLY) or starts_device_work(op):
                return f"uses `{name}`"
            if name == "func.call" and (reason := self._callee(op.attributes["callee"].value)):
                return f"calls {op.attributes['callee'].value}, which {reason}"
        return None

    def _callee(self, name: str) -> str | None:
        if name not in self._obstacles:
            function = self._symbols[name]
            self._obstacles[name] = "is recursive"
            is_foreign = rewrite.is_declaration(function) and not analysis.is_device_math(function)
            missing = IMPORT_OBSTACLE.get(function) or "no source defines"
            self._obstacles[name] = missing if is_foreign else self._obstacle_in(function)
        return self._obstacles[name]


def starts_device_work(op: ir.Operation) -> bool:
    name: str = op.name
    return name == "linalg.softmax" or (name.startswith("gpu.") and name != "gpu.printf")

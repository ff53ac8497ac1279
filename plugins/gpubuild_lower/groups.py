"""A group's device modules become one."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, rewrite


def merge(code: DeviceCode) -> None:
    """Move every kernel of the group into its first `gpu.module`."""
    first, *others = rewrite.body_ops(code.module.body)
    merged = rewrite.symbols_in(first)
    for module in others:
        for name, op in rewrite.symbols_in(module).items():
            # Outlining has made definitions unique, so only declarations can meet.
            if (known := merged.setdefault(name, op)) is op:
                first.regions[0].blocks[0].append(op)
            elif _type_of(known) != _type_of(op):
                message = f"{name} is declared as {_type_of(op)}, and also as {_type_of(known)}"
                raise BuildError(message, at=op)
        module.erase()


def _type_of(op: ir.Operation) -> str:
    keys = (key for key in ("function_type", "type", "global_type") if key in op.attributes)
    return str(op.attributes[next(keys)])

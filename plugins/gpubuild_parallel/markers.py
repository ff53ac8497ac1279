"""What a user's passes and scripts in `schedule` do to a derived kernel and its marker."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, Source, rewrite

MARK, WORK = "gpubuild.unscheduled", "gpubuild.work"
_SPARE = "gpubuild.marker"


def keep_markers(source: Source) -> None:
    """Note each derived kernel's marker on its function, since any pass may drop it as unused."""
    for module in rewrite.symbols_in(source.module.operation).values():
        for function in rewrite.symbols_in(module).values() if module.name == "gpu.module" else ():
            if (marker := _find(function, MARK)) is not None:
                numbers = [ir.BlockArgument(value).arg_number for value in marker.operands]
                parts = [marker.attributes[MARK], ir.DenseI32ArrayAttr.get(numbers)]
                function.attributes[_SPARE] = ir.ArrayAttr.get(parts)


def find_rewritten(code: DeviceCode) -> list[tuple[int, ir.Operation]]:
    """Put back lost markers. Returns the number and marker of each kernel whose op is gone."""
    found, symbols = [], rewrite.symbols_in(code.module.body.operations[0].operation)
    for number, kernel in enumerate(code.kernels):
        if kernel.shape is None and _SPARE in (function := symbols[kernel.name]).attributes:
            marker = _find(function, MARK)
            marker = _restore(function) if marker is None else marker
            if _find(function, WORK) is None:
                found.append((number, marker))
    return found


def _find(function: ir.Operation, key: str) -> ir.Operation | None:
    ops = function.regions[0].blocks[0].operations if function.name == "gpu.func" else ()
    return next((op.operation for op in ops if key in op.attributes), None)


def _restore(function: ir.Operation) -> ir.Operation:
    about, numbers = function.attributes[_SPARE]
    entry = function.regions[0].blocks[0]
    with ir.InsertionPoint.at_block_begin(entry), function.location:
        operands = [entry.arguments[number] for number in numbers]
        name = "builtin.unrealized_conversion_cast"
        return rewrite.create(name, operands, [ir.IndexType.get()], regions=0, **{MARK: about})

"""Device clones of the functions that kernels call, made before the host's own gain launches."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from mlir import ir

from gpubuild.api import rewrite


class DeviceClones:
    def __init__(
        self,
        symbols: dict[str, ir.Operation],
        callers: Iterable[ir.Operation],
        will_change: Callable[[ir.Operation], bool],
    ) -> None:
        """`callers` are, or may become, device code. `symbols` gains the clones."""
        calls: dict[str, list[str]] = {}
        pending = [name for op in callers for name in rewrite.symbols_used(op)]
        for name in pending:
            if name not in calls and name in symbols and symbols[name].name == "func.func":
                calls[name] = list(rewrite.symbols_used(symbols[name]))
                pending += calls[name]
        changing = [name for name in calls if will_change(symbols[name])]
        for name in changing:
            changing += [n for n, callees in calls.items() if name in callees and n not in changing]
        self._names: dict[str, str] = {}
        for name in changing:
            new = f"{name}.device"
            while new in symbols:
                new += "_"
            clone = symbols[name].clone(ir.InsertionPoint(symbols[name])).operation
            clone.attributes["sym_name"] = ir.StringAttr.get(new)
            clone.attributes["sym_visibility"] = ir.StringAttr.get("private")
            self._names[name], symbols[new] = new, clone
        for new in self._names.values():
            self.use_in(symbols[new])

    def __bool__(self) -> bool:
        return bool(self._names)

    def use_in(self, device_code: ir.Operation) -> None:
        for call in rewrite.find(device_code, "func.call") if self._names else ():
            if (new := self._names.get(call.attributes["callee"].value)) is not None:
                call.attributes["callee"] = ir.FlatSymbolRefAttr.get(new)

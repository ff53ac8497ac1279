"""What calls, launches and `memref.get_global` ops refer to."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.queries import ancestors, body_arguments, find, is_declaration, operand_groups

_KERNEL_OPERANDS = 11  # after the tokens, the grid, the block, the cluster and the shared memory


class Symbols:
    """Finds symbols by name. It reads each module once, and again only for a name that is new."""

    def __init__(self) -> None:
        self._tables: dict[ir.Block, dict[str, ir.Operation]] = {}

    def target_of(self, op: ir.Operation) -> ir.Operation | None:
        """The function or global of a `func.call`, `gpu.launch_func` or `memref.get_global`."""
        found = next((outer for outer in ancestors(op) if outer.name.endswith(".module")), None)
        if op.name == "gpu.launch_func":
            path = op.attributes["kernel"].value
        else:
            path = [op.attributes["callee" if op.name == "func.call" else "name"].value]
        for name in path:
            if found is None or not len(found.regions):
                return None
            found = self._find(found.regions[0].blocks[0], name)
        return found

    def receiver(self, op: ir.Operation, operand: int) -> ir.Value | None:
        """The callee's argument for an operand of a call or a launch, if the callee has a body."""
        function = self.target_of(op)
        if function is None or function.name == "llvm.func" or is_declaration(function):
            return None
        return body_arguments(function)[operand - first_argument(op)]

    def only_reads(self, op: ir.Operation, operand: int) -> bool:
        """Whether a launch's foreign kernel is declared to take this operand as `llvm.readonly`."""
        kernel = self.target_of(op) if op.name == "gpu.launch_func" else None
        if kernel is None or not is_declaration(kernel) or "arg_attrs" not in kernel.attributes:
            return False
        tables, number = list(kernel.attributes["arg_attrs"]), operand - first_argument(op)
        return 0 <= number < len(tables) and "llvm.readonly" in tables[number]

    def reached(self, op: ir.Operation, *prefixes: str) -> list[ir.Operation]:
        """The ops with one of the prefixes, in `op` and in the functions that it may call."""
        found, scopes = [], [op]
        for scope in scopes:  # the list grows
            for inner in find(scope):
                found += [inner] if inner.name.startswith(prefixes) else []
                callee = self.target_of(inner) if inner.name == "func.call" else None
                scopes += [] if callee is None or callee in scopes else [callee]
        return found

    def _find(self, block: ir.Block, name: str) -> ir.Operation | None:
        if name not in self._tables.get(block, ()):
            ops = (op.operation for op in block.operations if "sym_name" in op.attributes)
            self._tables[block] = {op.attributes["sym_name"].value: op for op in ops}
        return self._tables[block].get(name)


def first_argument(op: ir.Operation) -> int:
    """The first operand of a `func.call` or a `gpu.launch_func` that its function gets."""
    groups = operand_groups(op)[:_KERNEL_OPERANDS] if op.name == "gpu.launch_func" else []
    return sum(map(len, groups))

"""The functions and variables of a device module, and who uses which."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import identifier, rewrite
from gpubuild_cpu.types import Layouts

_SHARED_SPACE = 3
_REFERENCES = {"llvm.call": "callee", "llvm.mlir.addressof": "global_name"}


def referent(op: ir.Operation) -> str | None:
    """The symbol that a call or an `llvm.mlir.addressof` names."""
    key = _REFERENCES.get(op.name)
    return str(op.attributes[key].value) if key and key in op.attributes else None


def address_space(variable: ir.Operation) -> int:
    attributes = variable.attributes
    return int(attributes["addr_space"].value) if "addr_space" in attributes else 0


def is_shared(symbol: ir.Operation) -> bool:
    return bool(symbol.name == "llvm.mlir.global") and address_space(symbol) == _SHARED_SPACE


def is_external(symbol: ir.Operation) -> bool:
    return rewrite.is_declaration(symbol) and "extern" in str(symbol.attributes["linkage"])


def alignment_of(op: ir.Operation) -> int:
    """What a variable, an `llvm.alloca` or an access declares; 0 if nothing."""
    return int(op.attributes["alignment"].value) if "alignment" in op.attributes else 0


class Program:
    def __init__(self, module: ir.Operation) -> None:
        self.module = module
        self.symbols = rewrite.symbols_in(module)
        self.layouts = Layouts()
        self.bodies = {
            name: rewrite.find(symbol)[:-1]
            for name, symbol in self.symbols.items()
            if symbol.name == "llvm.func" and not rewrite.is_declaration(symbol)
        }
        """The ops of each defined function, as they were at the start."""
        self.kernels = [n for n in self.bodies if "nvvm.kernel" in self.symbols[n].attributes]
        self.variables = {n: s for n, s in self.symbols.items() if s.name == "llvm.mlir.global"}
        self.own_variables = {
            n: v for n, v in self.variables.items() if not is_shared(v) and not is_external(v)
        }
        """The variables that the object file will hold."""
        self._uses = {name: set(map(referent, ops)) for name, ops in self.bodies.items()}

    def reachable(self, function: str) -> set[str]:
        """The symbols that it uses, directly or not. It is among them only if it recurs."""
        found: set[str] = set()
        pending = [function]
        while pending:
            new = [name for name in self._uses.get(pending.pop(), ()) if name and name not in found]
            found.update(new)
            pending.extend(new)
        return found

    def size_of(self, op: ir.Operation) -> int | None:
        """The bytes of a variable or an `llvm.alloca`; None if only known at run time."""
        if op.name == "llvm.alloca":
            count = rewrite.constant_of(op.operands[0])
            element = self.layouts[op.attributes["elem_type"].value]
            return None if count is None else count * element.size
        size = self.layouts[op.attributes["global_type"].value].size
        return None if is_external(op) or (is_shared(op) and not size) else size

    def rename_definitions(self) -> None:
        """Keep users' names apart from the C library's: a kernel may well be called `exp`."""
        for index, (name, symbol) in enumerate(self.symbols.items()):
            if name in self.bodies or name in self.own_variables:
                new = f"{identifier(name)}.gb.{index}"
                ir.SymbolTable.replace_all_symbol_uses(name, new, self.module)
                symbol.attributes["sym_name"] = ir.StringAttr.get(new)

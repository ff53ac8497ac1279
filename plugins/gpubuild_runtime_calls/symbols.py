"""Object-file names for the source's symbols.

A function called `read` or `main` must not interpose on the C library's, so only the declarations
of functions that C code defines keep their names.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, HostCode, identifier, public_symbol, rewrite
from gpubuild.api.kernel import LINK_SYMBOL

_RUN_BY_THE_LOADER = ("llvm.mlir.global_ctors", "llvm.mlir.global_dtors", "llvm.mlir.ifunc")


def name_symbols(host: HostCode) -> None:
    """Rename every function and global but for those that C code defines."""
    module, visible = host.module.operation, {symbol.name for symbol in host.symbols}
    for op in rewrite.body_ops(module):
        if (kind := op.name) in _RUN_BY_THE_LOADER:
            message = f"`{kind}` would run code outside any call, where nothing reports a failure"
            raise BuildError(message, at=op, help="call the function from one of your own")
    names = {}
    for name, op in rewrite.symbols_in(module).items():
        # Each source keeps its own copy of what it does not export, so the linker may drop none.
        if op.name == "llvm.comdat":
            op.erase()
            continue
        if "comdat" in op.attributes:
            del op.attributes["comdat"]
        if op.name == "memref.global" and rewrite.is_declaration(op):
            op.attributes["sym_visibility"] = ir.StringAttr.get("public")  # lowers to `external`
        if symbol := LINK_SYMBOL.get(op):
            names[name] = symbol
        elif op.name != "gpu.module" and name not in host.foreign:
            names[name] = (
                public_symbol(name) if name in visible else f"gb_private_{identifier(name)}"
            )
            if "llvm.emit_c_interface" in op.attributes:
                del op.attributes["llvm.emit_c_interface"]
    rewrite.rename_symbols(module, names)

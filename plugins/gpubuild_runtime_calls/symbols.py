"""Object-file names for the source's symbols.

A function called `read` or `main` must not stand in for the C library's, so only foreign
declarations keep their names.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import HostCode, identifier, rewrite


def public_name(name: str) -> str:
    return f"gb_public_{identifier(name)}"


def name_symbols(host: HostCode) -> None:
    """Rename every function and global but for those that C code defines."""
    module, visible = host.module.operation, {symbol.name for symbol in host.symbols}
    names = {}
    for name, op in rewrite.symbols_in(module).items():
        if op.name == "memref.global" and rewrite.is_declaration(op):
            op.attributes["sym_visibility"] = ir.StringAttr.get("public")  # or it is no import
        if op.name != "gpu.module" and name not in host.foreign:
            names[name] = public_name(name) if name in visible else f"gb_private_{identifier(name)}"
            if "llvm.emit_c_interface" in op.attributes:
                del op.attributes["llvm.emit_c_interface"]
    rewrite.rename_symbols(module, names)

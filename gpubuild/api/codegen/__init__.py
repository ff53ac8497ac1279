"""From MLIR's `llvm` dialect to machine code, through llvmlite."""

from gpubuild.api.codegen.converting import plain_errors, swap_floats_as_bits
from gpubuild.api.codegen.machine import (
    add_line_tables,
    host_object,
    optimize,
    parse_llvm_ir,
    target_machine,
    to_llvm_ir,
)
from gpubuild.api.codegen.packs import define_packer, define_unpacker, signature_of

__all__ = [
    "add_line_tables",
    "define_packer",
    "define_unpacker",
    "host_object",
    "optimize",
    "parse_llvm_ir",
    "plain_errors",
    "signature_of",
    "swap_floats_as_bits",
    "target_machine",
    "to_llvm_ir",
]

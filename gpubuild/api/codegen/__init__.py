"""From MLIR's `llvm` dialect to machine code, through llvmlite."""

from gpubuild.api.codegen.machine import (
    host_object,
    optimize,
    parse_llvm_ir,
    target_machine,
    to_llvm_ir,
)
from gpubuild.api.codegen.packs import define_packer, define_unpacker, signature_of

__all__ = [
    "define_packer",
    "define_unpacker",
    "host_object",
    "optimize",
    "parse_llvm_ir",
    "signature_of",
    "target_machine",
    "to_llvm_ir",
]

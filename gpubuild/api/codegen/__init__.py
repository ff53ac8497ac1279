"""From MLIR's `llvm` dialect to machine code, through llvmlite."""

from gpubuild.api.codegen.argument_packs import define_packer, define_unpacker, signature_of
from gpubuild.api.codegen.conversion import case_of, llvm_call, plain_errors, swap_floats_as_bits
from gpubuild.api.codegen.cuda_libraries import cuda_library, cuda_library_tool
from gpubuild.api.codegen.kernels import convert_kernels, resolve_declarations, undefined_function
from gpubuild.api.codegen.libraries import link_library
from gpubuild.api.codegen.machine import (
    KernelOptions,
    add_line_tables,
    host_object,
    optimize,
    parse_llvm_ir,
    target_machine,
    to_llvm_ir,
)
from gpubuild.api.codegen.parameters import parameter_types, pass_as_bytes
from gpubuild.api.codegen.stacks import thread_stack

__all__ = [
    "KernelOptions",
    "add_line_tables",
    "case_of",
    "convert_kernels",
    "cuda_library",
    "cuda_library_tool",
    "define_packer",
    "define_unpacker",
    "host_object",
    "link_library",
    "llvm_call",
    "optimize",
    "parameter_types",
    "parse_llvm_ir",
    "pass_as_bytes",
    "plain_errors",
    "resolve_declarations",
    "signature_of",
    "swap_floats_as_bits",
    "target_machine",
    "thread_stack",
    "to_llvm_ir",
    "undefined_function",
]

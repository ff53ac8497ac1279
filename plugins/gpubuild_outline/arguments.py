"""A kernel's arguments, and what it does with each."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import Argument, BuildError, ValueType, analysis, codegen, rewrite
from gpubuild_outline.launches import arguments_of

TILE_ACCESSES = (
    *("gpu.subgroup_mma_load_matrix", "gpu.subgroup_mma_store_matrix"),
    *("nvvm.wmma.load", "nvvm.wmma.store"),
)
_TENSOR_MAP = "!nvgpu.tensormap.descriptor<"
_READS_THROUGH_MAP = (
    *("nvgpu.tma.async.load", "nvgpu.tma.prefetch.descriptor", "nvgpu.tma.fence.descriptor"),
    "nvgpu.warpgroup.generate.descriptor",
)


def describe_arguments(
    kernel: ir.Operation, launches: Sequence[ir.Operation]
) -> tuple[Argument, ...]:
    if kernel.name == "llvm.func":
        return _lowered_arguments(kernel, launches)
    types = kernel.attributes["function_type"].value.inputs
    for launch in launches:
        if [value.type for value in arguments_of(launch)] != list(types):
            raise BuildError("this launch's arguments are not those of its kernel", at=launch)
    values = list(kernel.regions[0].blocks[0].arguments)[: len(types)]
    symbols = analysis.Symbols()
    return tuple(describe_argument(value.type, _access(value, symbols), kernel) for value in values)


def describe_argument(type: ir.Type, access: tuple[bool, ...], kernel: ir.Operation) -> Argument:
    if (text := str(type)).startswith(_TENSOR_MAP):
        return Argument(ValueType(text, "tensor-map"), *access)
    described = rewrite.describe_type(type)
    if described.kind == "opaque":
        raise BuildError(f"a value of type {type} cannot be passed to a kernel", at=kernel)
    if described.kind == "memref" and rewrite.space_of(type) in ("workgroup", "private"):
        message = f"the host cannot pass {rewrite.space_of(type)} memory to a kernel: {type}"
        raise BuildError(message, at=kernel, help="allocate it inside the kernel")
    return Argument(described, *access)


def _access(argument: ir.Value, symbols: analysis.Symbols) -> tuple[bool, ...]:
    """The flags of its `Argument`, through any view and in any callee."""
    is_map = str(argument.type).startswith(_TENSOR_MAP)
    if not is_map and not rewrite.is_memref(argument.type):
        return False, False
    found = analysis.Uses(argument, symbols=symbols)
    if not is_map:
        return (
            found.reads,
            found.writes,
            found.reaches_past,
            any(map(_needs_alignment, found.users)),
        )
    names = {op.name for op, _, role in found.uses if role is not analysis.Role.FORWARD}
    return bool(names), not names.issubset(_READS_THROUGH_MAP)


def _needs_alignment(user: ir.Operation) -> bool:
    if user.name == "vector.type_cast":
        return (rewrite.byte_size(user.result.type.element_type) or 1) % 32 == 0
    return user.name in TILE_ACCESSES


def _lowered_arguments(
    kernel: ir.Operation, launches: Sequence[ir.Operation]
) -> tuple[Argument, ...]:
    """An `llvm.func` has lost its memrefs, so they are taken from a launch and checked."""
    parameters = codegen.signature_of(kernel)[0]
    given = [[value.type for value in arguments_of(launch)] for launch in launches] or [parameters]
    arguments = tuple(describe_argument(type, (True, True), kernel) for type in given[0])
    expected = []
    for argument in arguments:
        shape = argument.type.shape
        words = 2 if shape is None else 3 + 2 * len(shape)
        expected += [8] * words if argument.type.kind == "memref" else [argument.type.size]
    for launch, types in zip(launches, given, strict=False):
        if types != given[0] or expected != list(map(rewrite.byte_size, parameters)):
            help = "an `llvm.func` kernel takes each memref as its expanded descriptor"
            raise BuildError("this launch's arguments are not its kernel's", at=launch, help=help)
    return arguments

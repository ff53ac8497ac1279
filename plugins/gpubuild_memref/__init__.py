"""Memref normalization: the source's interface is fixed, and its buffers take their final form.

The modules for tensors and layouts are imported only for a source that needs them.
"""

from __future__ import annotations

from functools import partial

from mlir import ir

from gpubuild.api import DeviceCode, HostCode, Source, Steps, frozen, hookimpl, option, rewrite
from gpubuild_memref.allocation import kernel_buffers, stack
from gpubuild_memref.allocation.alignment import AlignmentOptions, align_buffers
from gpubuild_memref.allocation.base_buffers import pass_whole_buffers
from gpubuild_memref.checks.hoisting import hoist_checks
from gpubuild_memref.checks.placement import (
    Checker,
    check_composites,
    check_deferred,
    check_everything,
    trust_indices,
)
from gpubuild_memref.checks.signatures import list_equal_sizes, record_equal_sizes
from gpubuild_memref.checks.unreachable import drop_unreachable
from gpubuild_memref.interface import describe_interface, record_declared_types
from gpubuild_memref.ir.buffers import CONVERSIONS, FUNCTIONS, has_layout, is_tensor
from gpubuild_memref.types import memory_spaces
from gpubuild_memref.types.narrow_integers import widen_narrow_buffers


@frozen
class SizeOptions:
    check_casts: bool = option(True, "Stop a cast to sizes or strides that its operand lacks.")


@frozen
class IndexOptions:
    check_indices: bool = option(
        True, "Check in each thread of a derived kernel the indices that the host cannot check."
    )


@frozen
class BoundsOptions:
    check_bounds: bool = option(
        False, "Stop an access that is out of bounds, with its line, block and thread.", debug=True
    )


def check_sizes(source: Source, options: SizeOptions) -> None:
    """Assert what ops require of dynamic sizes, before any folding trusts it."""
    Checker(source.module.operation).check_sizes(options.check_casts)
    drop_unreachable(source)


def check_decomposed(source: Source, options: SizeOptions) -> None:
    """Assert the same of the ops that TOSA and scatters have become."""
    if check_composites(source.module.operation, options.check_casts):
        drop_unreachable(source)


def check_indices(source: Source, options: IndexOptions) -> None:
    """Assert that each index which comes from data is in bounds, now that fusion is done."""
    drop_unreachable(source)
    if options.check_indices:
        Checker(source.module.operation).check_indices()
    else:
        trust_indices(source.module.operation)
    hoist_checks(source.module.operation)


def bufferize(source: Source, *, reference: bool = False) -> None:
    """Give each tensor a buffer, and free it after its last use."""
    module = source.module.operation
    ops = rewrite.find(module)
    has_frees = any(op.name in ("bufferization.dealloc", "bufferization.clone") for op in ops)
    if producers := [op for op in ops if _has_tensors(op)]:
        from gpubuild_memref.bufferization.pipeline import bufferize_functions

        around = (outer for op in producers for outer in (op, *rewrite.ancestors(op)))
        bufferize_functions(
            source, [op for op in dict.fromkeys(around) if op.name in FUNCTIONS], reference
        )
        drop_unreachable(source)
    if has_frees:
        rewrite.run_passes(
            module, "bufferization-lower-deallocations", "convert-bufferization-to-memref"
        )


def _has_tensors(op: ir.Operation) -> bool:
    if op.name in FUNCTIONS:
        return "tensor<" in str(op.attributes["function_type"])
    return op.name == "ml_program.global" or any(map(is_tensor, op.results.types))


def normalize_layouts(source: Source) -> None:
    """Turn tiled, padded and permuted layouts into plain shapes and strides."""
    types = rewrite.memref_types(source.module.operation)
    if found := {type: op for type, op in types.items() if has_layout(type)}:
        from gpubuild_memref.types.normalization import normalize

        normalize(source, found)


def check_bounds(source: Source, options: BoundsOptions) -> None:
    """Assert that each access and each view stays inside its memref."""
    if options.check_bounds:
        check_everything(source)


def separate_conversions(source: Source) -> None:
    """Copy at `to_tensor` and `to_buffer`, so that neither side sees the other change."""
    if found := rewrite.find(source.module.operation, *CONVERSIONS):
        from gpubuild_memref.bufferization.conversions import separate

        separate(found)


def copy_borrowed(source: Source) -> None:
    """Copy a tensor that folding has left in a memref, if that changes while it is in use."""
    if found := rewrite.find(source.module.operation, "bufferization.to_tensor"):
        from gpubuild_memref.bufferization import conversions

        for function in dict.fromkeys(map(rewrite.function_of, found)):
            conversions.copy_borrowed(function)


def verify(source: Source) -> None:
    """Refuse any tensor that is left."""

    def has_tensor(op: ir.Operation) -> bool:
        return any(map(is_tensor, op.results.types))

    rewrite.refuse_leftovers(source, source.module.operation, has_tensor, "was not bufferized")


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    steps.add("check-sizes", check_sizes, options=SizeOptions, after="legalize")
    steps.add("note-equal-sizes", record_equal_sizes, after="check-sizes")
    steps.add("drop-unreachable", drop_unreachable, after="simplify", before="demote")
    steps.add(
        "check-decomposed", check_decomposed, options=SizeOptions, after="decompose", before="fuse"
    )
    steps.add("check-indices", check_indices, options=IndexOptions, after="fuse")
    steps.add("copy-borrowed", copy_borrowed, after="check-indices")
    # MLIR's folds take a tensor and its buffer for one and the same.
    steps.add("separate-bridges", separate_conversions, after="note-equal-sizes", before="simplify")


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("note-declared-types", record_declared_types)
    steps.add("check-deferred", check_deferred, after="note-declared-types", before="bufferize")
    steps.add(
        "bufferize",
        bufferize,
        plain=partial(bufferize, reference=True),
        after="note-declared-types",
    )
    steps.add("check-spaces", memory_spaces.check_spaces, after="bufferize")
    steps.add("normalize-layouts", normalize_layouts, after="check-spaces")
    steps.add("align", align_buffers, options=AlignmentOptions, after="normalize-layouts")
    steps.add("describe-interface", describe_interface, after="align")
    steps.add("verify", verify, after="describe-interface")
    steps.add("list-equal-sizes", list_equal_sizes, after="verify")


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    # Only now is it settled what runs in a kernel.
    steps.add("pass-whole-buffers", pass_whole_buffers, after="name-kernels")
    steps.add("check-bounds", check_bounds, options=BoundsOptions, after="pass-whole-buffers")
    steps.add(
        "place-private", kernel_buffers.place_private_buffers, after="check-bounds", before="detach"
    )
    steps.add(
        "promote",
        stack.promote_host_buffers,
        options=stack.StackOptions,
        after="detach",
        optional=True,
    )


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    steps.add("place-shared", kernel_buffers.place_shared_buffers, before="swizzle")


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode]) -> None:
    steps.add("expand-copies", kernel_buffers.expand_copies, after="merge", before="expand")
    steps.add("hoist-allocas", stack.hoist_allocas, after="merge")
    steps.add("unwind-loops", stack.restore_stack_in_loops, after="hoist-allocas", before="expand")
    steps.add("widen-buffers", widen_narrow_buffers, after="expand")
    steps.add("number-spaces", memory_spaces.number_spaces, after="widen-buffers", only="llvm")


@hookimpl
def gpubuild_runtime_calls(steps: Steps[HostCode]) -> None:
    steps.add("hoist-allocas", stack.hoist_allocas, before="mark-lifetimes")
    steps.add("unwind-loops", stack.restore_stack_in_loops, after="emit-calls", before="expand")
    steps.add("widen-buffers", widen_narrow_buffers, after="expand", before="async")

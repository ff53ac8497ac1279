"""Memref normalization: the source's interface is fixed, and its buffers take their final form.

Tensors, layouts and bounds checks have their modules imported only by a source that needs them.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, HostCode, Source, Steps, frozen, hookimpl, option, rewrite
from gpubuild_memref import kernel_buffers, spaces, stack
from gpubuild_memref.alignment import AlignmentOptions, align_buffers
from gpubuild_memref.bases import pass_whole_buffers
from gpubuild_memref.buffers import FUNCTIONS, has_layout, is_tensor
from gpubuild_memref.interface import describe_interface, note_declared_types
from gpubuild_memref.narrow import widen_narrow_buffers


@frozen
class BoundsOptions:
    check_bounds: bool = option(
        False, "Stop an access that is out of bounds, with its line, block and thread.", debug=True
    )


def bufferize(source: Source) -> None:
    """Give each tensor a buffer, and free it after its last use."""
    module = source.module.operation
    ops = rewrite.find(module)
    by_hand = any(op.name in ("bufferization.dealloc", "bufferization.clone") for op in ops)
    if makers := [op for op in ops if _makes_tensors(op)]:
        from gpubuild_memref.bufferizing import bufferize_functions

        around = (outer for op in makers for outer in (op, *rewrite.ancestors(op)))
        bufferize_functions(source, [op for op in dict.fromkeys(around) if op.name in FUNCTIONS])
    if by_hand:
        rewrite.run_passes(
            module, "bufferization-lower-deallocations", "convert-bufferization-to-memref"
        )


def _makes_tensors(op: ir.Operation) -> bool:
    if op.name in FUNCTIONS:
        return "tensor<" in str(op.attributes["function_type"])
    return op.name == "ml_program.global" or any(map(is_tensor, op.results.types))


def normalize_layouts(source: Source) -> None:
    """Turn tiled, padded and permuted layouts into plain shapes and strides."""
    types = rewrite.memref_types(source.module.operation)
    if found := {type: op for type, op in types.items() if has_layout(type)}:
        from gpubuild_memref.normalizing import normalize

        normalize(source, found)


def check_bounds(source: Source, options: BoundsOptions) -> None:
    """Assert that each access and each view stays inside its memref."""
    if options.check_bounds:
        from gpubuild_memref.bounds import add_checks

        add_checks(source)


def verify(source: Source) -> None:
    """Refuse any tensor that is left."""

    def has_tensor(op: ir.Operation) -> bool:
        return any(map(is_tensor, op.results.types))

    rewrite.refuse_leftovers(source, source.module.operation, has_tensor, "was not bufferized")


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("note-declared-types", note_declared_types)
    steps.add("bufferize", bufferize, after="note-declared-types")
    steps.add("check-spaces", spaces.check_spaces, after="bufferize")
    steps.add("normalize-layouts", normalize_layouts, after="check-spaces")
    steps.add("align", align_buffers, options=AlignmentOptions, after="normalize-layouts")
    steps.add("describe-interface", describe_interface, after="align")
    steps.add("verify", verify, after="describe-interface")


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    # Only now is it settled what runs in a kernel.
    steps.add("pass-whole-buffers", pass_whole_buffers, after="name-kernels")
    steps.add("check-bounds", check_bounds, options=BoundsOptions, after="pass-whole-buffers")
    steps.add(
        "place-private", kernel_buffers.place_private_buffers, after="check-bounds", before="detach"
    )
    steps.add("promote", stack.promote_host_buffers, options=stack.StackOptions, after="detach")


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    steps.add("place-shared", kernel_buffers.place_shared_buffers, before="measure")


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode]) -> None:
    steps.add("expand-copies", kernel_buffers.expand_copies, after="merge", before="expand")
    steps.add("hoist-allocas", stack.hoist_allocas, after="merge")
    steps.add("unwind-loops", stack.unwind_loops, after="hoist-allocas", before="expand")
    steps.add("widen-buffers", widen_narrow_buffers, after="expand")
    steps.add(
        "number-spaces", spaces.number_spaces, after="widen-buffers", before="to-nvvm", only="llvm"
    )


@hookimpl
def gpubuild_runtime_calls(steps: Steps[HostCode]) -> None:
    steps.add("hoist-allocas", stack.hoist_allocas, before="mark-lifetimes")
    steps.add("unwind-loops", stack.unwind_loops, after="emit-calls", before="expand")
    steps.add("widen-buffers", widen_narrow_buffers, after="expand", before="async")

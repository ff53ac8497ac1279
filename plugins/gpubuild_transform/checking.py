"""Assertions that a dynamic size is the static one that an op takes it for.

They come before any folding, which trusts the static size and forgets the question.
"""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import Source, frozen, option, rewrite
from gpubuild_transform.structured import is_sparse, loop_axes


@frozen
class CheckOptions:
    check_casts: bool = option(
        False, "Stop a `tensor.cast` to sizes that its tensor does not have.", debug=True
    )


def check_sizes(source: Source, options: CheckOptions) -> None:
    """Assert that dynamic sizes match the static ones of a linalg op, or of a `tensor.cast`."""
    module = source.module.operation
    for cast in rewrite.find(module, "tensor.cast") if options.check_casts else ():
        with rewrite.before(cast):
            _check_cast(cast)
    for function in rewrite.symbols_in(module).values():
        if function.name != "func.func" or rewrite.is_declaration(function):
            continue
        for op in [view.operation for view in function.regions[0].blocks[0].operations]:
            if op.name.startswith("linalg.") and len(op.results) and not is_sparse(op):
                for value, axis, size in dict.fromkeys(_assumed(op)):
                    with rewrite.before(op):
                        rewrite.require(
                            rewrite.compare_indices("eq", rewrite.size_of(value, axis), size),
                            f"{op.name} needs size {size} on axis {axis} of its {value.type}",
                        )


def _assumed(op: ir.Operation) -> Iterator[tuple[ir.Value, int, int]]:
    """Each dynamic axis of an operand that shares its loop with a static one, and that size."""
    if all(getattr(value.type, "has_static_shape", True) for value in op.operands):
        return
    for axes in loop_axes(op):
        dynamic = [(value, axis) for value, axis in axes if value.type.is_dynamic_dim(axis)]
        if static := [
            value.type.shape[axis] for value, axis in axes if (value, axis) not in dynamic
        ]:
            yield from ((value, axis, static[0]) for value, axis in dynamic)


def _check_cast(cast: ir.Operation) -> None:
    tensor, type, index = cast.operands[0], cast.result.type, ir.IndexType.get()
    if not isinstance(type, ir.RankedTensorType):
        return
    message = f"tensor.cast to {type} is of a tensor with other sizes"
    is_ranked = isinstance(tensor.type, ir.RankedTensorType)
    if not is_ranked:
        rank = rewrite.create("tensor.rank", [tensor], [index]).result
        rewrite.require(rewrite.compare_indices("eq", rank, type.rank), message)
    for axis, size in enumerate(type.shape):
        if not type.is_dynamic_dim(axis) and (not is_ranked or tensor.type.is_dynamic_dim(axis)):
            actual = rewrite.create("tensor.dim", [tensor, rewrite.constant(axis)], [index]).result
            rewrite.require(rewrite.compare_indices("eq", actual, size), message)

"""The `decompose` step: gives each op to one of our rewrites, or to an upstream transform."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, Source, rewrite
from gpubuild_transform.scripts import run_script
from gpubuild_transform.types import is_sparse_op, types_of

_ELEMENTWISE = ("arith.", "math.", "complex.")
_DIALECTS = (*_ELEMENTWISE, "linalg.", "tensor.")
_MARKER = "gpubuild.decompose"
_TRANSFORMS = {
    "linalg.softmax": "transform.structured.decompose_interface",
    **{
        f"linalg.winograd_{part}_transform": "transform.structured.decompose_winograd_op"
        for part in ("filter", "input", "output")
    },
    "tensor.generate": "transform.structured.rewrite_in_destination_passing_style",
    "tensor.pad": "transform.structured.rewrite_in_destination_passing_style",
}


def decompose(source: Source) -> None:
    """Turn shapes, arithmetic on tensors, softmax, pads, packs and gathers into plain linalg."""
    module = source.module.operation
    ops = rewrite.find(module)
    if any(op.name.startswith("shape.") for op in ops):
        _lower_shapes(module, ops)
        ops = rewrite.find(module)
    if not (ops := [op for op in ops if _may_decompose(op)]):
        return
    from gpubuild_transform.decomposition import data_movement, pad_concat
    from gpubuild_transform.decomposition.softmax import widen_softmax

    if softmaxes := [op for op in ops if op.name == "linalg.softmax" and not is_sparse_op(op)]:
        for op in softmaxes:
            widen_softmax(op)
        ops = [op for op in rewrite.find(module) if _may_decompose(op)]
    is_elementwise = any(op.name.startswith(_ELEMENTWISE) for op in ops)
    rewrites = {**data_movement.REWRITES, **pad_concat.REWRITES}
    scripted: dict[str, None] = {}
    for op in ops:
        if is_sparse_op(op):
            continue
        if op.name == "arith.select" and _selects_dynamic_shape(op):
            _as_conditional(op)
            continue
        if "winograd" in op.name and not all(v.type.has_static_shape for v in op.operands):
            raise BuildError(f"`{op.name}` needs static shapes", at=op)
        with rewrite.before(op):
            result = rewrites[op.name](op) if op.name in rewrites else None
        if result is not None:
            rewrite.replace_op(op, [result])
        elif op.name in _TRANSFORMS:
            op.attributes[_MARKER] = ir.UnitAttr.get()
            scripted[op.name] = None
    if scripted:
        run_script(module, "\n".join(_script(n, name) for n, name in enumerate(scripted)))
    if is_elementwise:
        rewrite.run_passes(module, "convert-elementwise-to-linalg")
        for op in filter(is_sparse_op, rewrite.find(module, "linalg.generic")):
            # The empty tensor that it makes for a comparison or a cast lacks the result's encoding.
            for out, type in zip(list(op.operands)[::-1], op.results.types[::-1], strict=False):
                out.set_type(type)


def _selects_dynamic_shape(select: ir.Operation) -> bool:
    """Whether its condition is a scalar, and its two tensors may differ in size."""
    is_whole = isinstance(select.operands[0].type, ir.IntegerType)
    return is_whole and not select.result.type.has_static_shape


def _as_conditional(select: ir.Operation) -> None:
    condition, yes, no = select.operands
    with rewrite.before(select):
        chosen = rewrite.branch(condition, [yes.type], lambda: [yes], lambda: [no])
    rewrite.replace_op(select, chosen)


def _lower_shapes(module: ir.Operation, ops: list[ir.Operation]) -> None:
    """MLIR lowers only extent tensors, and aborts on the types that can hold an error."""
    for type, op in types_of(ops).items():
        if str(type) in ("!shape.shape", "!shape.size", "!shape.value_shape"):
            help = "use `index` for a size, and `tensor<?xindex>` for a shape"
            raise BuildError(f"`{op.name}` on a {type} cannot be lowered", at=op, help=help)
    passes = ("shape-to-shape-lowering", "convert-shape-constraints")
    rewrite.run_passes(module, f"func.func({','.join(passes)})", "convert-shape-to-std")


def _may_decompose(op: ir.Operation) -> bool:
    name = op.name
    if not name.startswith(_DIALECTS) or name == "arith.constant" or not len(op.results):
        return False
    return isinstance(op.results[0].type, ir.RankedTensorType)


def _script(number: int, name: str) -> str:
    return f"""
        %found{number} = transform.structured.match ops{{["{name}"]}} attributes {{{_MARKER}}}
            in %root : (!op) -> !op
        {_TRANSFORMS[name]} %found{number} : (!op) -> !op"""

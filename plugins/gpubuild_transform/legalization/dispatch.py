"""The `legalize` step: finds what a module has that is not legal, and lowers or refuses it."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, Source, rewrite
from gpubuild_transform.legalization import ml_program, scalable_vectors
from gpubuild_transform.types import replace_types, signless, types_of

_ASSIGN = 3  # of arith::AtomicRMWKind


def legalize(source: Source) -> None:
    """Turn TOSA into linalg, quantized types into integers, and `vscale` into a constant."""
    module = source.module.operation
    ops = rewrite.find(module)
    names, types = {op.name for op in ops}, types_of(ops)
    dialects = {name.partition(".")[0] for name in names}
    elements = {getattr(type, "element_type", type): op for type, op in reversed(types.items())}
    if (op := elements.get(ir.IntegerType.get_signless(0))) is not None:
        raise BuildError(f"`{op.name}` has an integer of no bits", at=op)
    for loop in (op for op in ops if op.name == "affine.parallel"):
        _check_reductions(loop)
    if any(map(_has_foreign_encoding, types)):
        _drop_encodings(module)
    scalable_vectors.fix_vscale(module, names, [*types, *elements])
    if any(str(element).startswith("!quant.") for element in elements):
        from gpubuild_transform.legalization.quantization import store_as_integers

        store_as_integers(module)
    if "tosa" in dialects:
        from gpubuild_transform import tosa

        tosa.convert(module)
    if dialects & {"tosa", "ml_program"}:
        ml_program.normalize_globals(module)
    if "vector.mask" in names:
        # Else `canonicalize` may put a `tensor.cast` beside a masked write, where no op may be.
        rewrite.run_passes(module, "func.func(lower-vector-mask)")


def _check_reductions(loop: ir.Operation) -> None:
    """MLIR aborts where `arith` has no constant for a reduction's identity."""
    for kind, type in zip(loop.attributes["reductions"], loop.results.types, strict=True):
        if kind.value == _ASSIGN or signless(type) != type:
            how = "by `assign`" if kind.value == _ASSIGN else f"values of {type}"
            raise BuildError(f"`{loop.name}` cannot reduce {how}", at=loop, help="use scf.parallel")


def _has_foreign_encoding(type: ir.Type) -> bool:
    """Only a sparse encoding means anything here, and MLIR's patterns lose track of others."""
    is_encoded = isinstance(type, ir.RankedTensorType) and type.encoding is not None
    return is_encoded and not rewrite.is_sparse(type)


def _drop_encodings(module: ir.Operation) -> None:
    def plain(type: ir.Type) -> ir.Type:
        is_foreign = _has_foreign_encoding(type)
        return ir.RankedTensorType.get(type.shape, type.element_type) if is_foreign else type

    constants = [(op.result, op.result.type) for op in rewrite.find(module, "arith.constant")]
    replace_types(module, plain)
    for constant, type in constants:
        if _has_foreign_encoding(type):  # It must have the type of its attribute.
            rewrite.retype_value(constant, type, "tensor.cast")

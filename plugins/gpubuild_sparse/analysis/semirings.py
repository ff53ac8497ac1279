"""What the body of a linalg op gives where its sparse operands have no entry."""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import body_ops
from gpubuild_sparse.builders.tensors import is_zero


def _named(dialect: str, names: str) -> tuple[str, ...]:
    return tuple(f"{dialect}.{name}" for name in names.split())


UNARY, BINARY, SELECT, REDUCE = SEMIRING = _named("sparse_tensor", "unary binary select reduce")
ZERO_IF_ANY_IS = (*_named("arith", "mulf muli andi"), "complex.mul")
ZERO_IF_FIRST_IS = (*_named("arith", "divf divsi divui shli shrsi shrui"), "complex.div")
KNOWN_TO_MLIR = (
    *_named("arith", "addf addi subf subi ori xori negf extf truncf extsi extui trunci bitcast"),
    *_named("arith", "sitofp uitofp fptosi fptoui index_cast"),
    *_named("math", "absf absi ceil floor sqrt sin tanh expm1 log1p"),
    *_named("complex", "add sub neg abs re im sqrt sin tanh expm1 log1p"),
)
"""The ops of `is_zero_if_all_are` that its sparsifier knows to be that."""
_ZERO_IF_ALL_ARE = (
    *KNOWN_TO_MLIR,
    *_named("arith", "maximumf minimumf maxnumf minnumf maxsi minsi maxui minui index_castui"),
    *_named("math", "tan asin atan sinh asinh atanh erf cbrt round roundeven trunc"),
    *_named("complex", "create conj"),
)
_STRICT_PREDICATES = {"arith.cmpi": (1, 2, 4, 6, 8), "arith.cmpf": (2, 4, 6, 9, 11, 13)}
"""The numbers of `ne`, `slt`, `ogt` and their like, which do not hold of equal operands."""


def is_strict_comparison(op: ir.Operation) -> bool:
    strict = _STRICT_PREDICATES.get(op.name)
    return strict is not None and op.attributes["predicate"].value in strict


def is_zero_if_all_are(op: ir.Operation) -> bool:
    return op.name in _ZERO_IF_ALL_ARE or is_strict_comparison(op)


def zeros_in(op: ir.Operation, arguments: Iterable[ir.Value]) -> set[ir.Value]:
    """The values of the body that are zero where `arguments` are. Zero times anything is zero."""
    zeros = set(arguments)
    derived = derived_from(op, zeros)
    for inner in body_ops(op):
        known = [operand in zeros or is_zero(operand) for operand in inner.operands]
        if inner.name == "arith.select":
            gives_zero = all(known[1:])
        elif inner.name in ZERO_IF_FIRST_IS:
            gives_zero = known[0] and inner.operands[1] not in derived
        elif inner.name == UNARY:
            gives_zero = known[0] and not len(inner.regions[1].blocks)
        elif inner.name == REDUCE:
            gives_zero = all(known[:2])
        elif inner.name in ZERO_IF_ANY_IS:
            gives_zero = any(known)
        else:
            gives_zero = is_zero_if_all_are(inner) and all(known)
        if gives_zero:
            zeros.update(inner.results)
    return zeros


def derived_from(op: ir.Operation, arguments: Iterable[ir.Value]) -> set[ir.Value]:
    """`arguments`, and the values of the body that are computed from them."""
    derived = set(arguments)
    for inner in body_ops(op):
        if derived.intersection(rewrite.captured_by(inner)):
            derived.update(inner.results)
    return derived


def has_semiring(op: ir.Operation) -> bool:
    return bool(rewrite.find(op, *SEMIRING))

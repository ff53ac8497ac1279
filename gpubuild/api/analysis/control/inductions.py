"""The induction variables of loops and launches, in one form."""

from __future__ import annotations

from itertools import islice

from mlir import ir

from gpubuild.api.ir.queries import body_arguments, mixed_operands, operand_groups
from gpubuild.model.values import frozen


@frozen
class AffineBound:
    """The greatest of these expressions for a lower bound, and the least for an upper one."""

    expressions: tuple[ir.AffineExpr, ...]
    dims: tuple[ir.Value, ...]
    symbols: tuple[ir.Value, ...]


@frozen
class Induction:
    """A variable that starts at `lower` and stays below `upper`, as a signed number."""

    variable: ir.Value
    lower: int | ir.Value | AffineBound
    upper: int | ir.Value | AffineBound
    step: int | ir.Value


def inductions_of(op: ir.Operation) -> list[Induction] | None:
    """The induction variables of a counted loop, or a launch's ids. None for any other op."""
    name, attributes = op.name, op.attributes
    if name == "scf.for" and "unsignedCmp" not in attributes:
        bounds = [[value] for value in list(op.operands)[:3]]
    elif name == "scf.parallel":
        bounds = operand_groups(op)[:3]
    elif name == "scf.forall":
        keys = ("staticLowerBound", "staticUpperBound", "staticStep")
        groups = zip(keys, operand_groups(op), strict=False)
        bounds = [mixed_operands(op, key, group) for key, group in groups]
    elif name == "gpu.launch":
        bounds = [[0] * 6, [size for (size,) in operand_groups(op)[1:7]], [1] * 6]
    elif name == "affine.for":
        sides = zip(("lower", "upper"), operand_groups(op), strict=False)
        bounds = [_affine(attributes[f"{side}BoundMap"].value, group) for side, group in sides]
        bounds.append([attributes["step"].value])
    elif name == "affine.parallel":
        operands, bounds = iter(op.operands), []
        for side in ("lower", "upper"):
            map, counts = attributes[f"{side}BoundsMap"].value, attributes[f"{side}BoundsGroups"]
            bounds.append(_affine(map, list(islice(operands, map.n_inputs)), list(counts)))
        bounds.append([step.value for step in attributes["steps"]])
    else:
        return None
    return [Induction(*parts) for parts in zip(body_arguments(op), *bounds, strict=False)]


def induction_of(value: ir.Value) -> Induction | None:
    """The bounds of `value`, if it is an induction variable."""
    if not isinstance(block := value.owner, ir.Block):
        return None
    found = inductions_of(block.owner.operation) or ()
    return next((induction for induction in found if induction.variable == value), None)


def _affine(
    map: ir.AffineMap, operands: list[ir.Value], counts: list[int] | None = None
) -> list[AffineBound]:
    results, dims, symbols = iter(map.results), operands[: map.n_dims], operands[map.n_dims :]
    return [
        AffineBound(tuple(islice(results, count)), tuple(dims), tuple(symbols))
        for count in ([len(map.results)] if counts is None else counts)
    ]

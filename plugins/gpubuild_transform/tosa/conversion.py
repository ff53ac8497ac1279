"""The conversion driver, which applies a rule to each TOSA op, and what a rule sees of its op."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.rewrite import Index
from gpubuild_transform.tosa.tensors import Tensor
from gpubuild_transform.types import signless

Rule: TypeAlias = "Callable[[Op], Sequence[Tensor | ir.Value | list[Index]]]"
"""Builds an op's results. A list of indices is a `!tosa.shape`."""


class Op:
    """A TOSA op whose operands have been converted."""

    def __init__(self, operation: ir.Operation, conversion: Conversion) -> None:
        self.operation, self.conversion, self.name = operation, conversion, operation.name

    def __getitem__(self, name: str) -> Any:
        return self.operation.attributes[name]

    @property
    def tensors(self) -> list[Tensor]:
        operands = (v for v in self.operation.operands if v not in self.conversion.shapes)
        return [self.conversion.tensor_of(value, self.operation) for value in operands]

    @property
    def shapes(self) -> list[list[Index]]:
        known = self.conversion.shapes
        return [known[value] for value in self.operation.operands if value in known]

    @property
    def element(self) -> ir.Type:
        """The element type of its first result."""
        return self.operation.results[0].type.element_type

    def has_case(self, name: str, case: str) -> bool:
        """Whether an attribute is this case of its enum."""
        return name in self.operation.attributes and case in str(self[name])

    def error(self, problem: str) -> BuildError:
        return BuildError(f"`{self.name}` {problem}", at=self.operation)


class Conversion:
    def __init__(self, module: ir.Operation, rules: Mapping[str, Rule]) -> None:
        self._module, self._rules = module, rules
        self._tensors: dict[ir.Value, Tensor] = {}
        self._converted: list[ir.Operation] = []
        self.shapes: dict[ir.Value, list[Index]] = {}
        self.variables: dict[str, ir.Type] = {}

    def run(self) -> None:
        for op in rewrite.find(self._module, "tosa.variable"):
            self._convert(op)
            self._converted.pop().erase()
        self.convert_block(self._module.regions[0].blocks[0])
        for op in reversed(self._converted):
            for user in (user for result in op.results for user in rewrite.users(result)):
                help = "a shape can go only from one TOSA op to another; pass sizes as `index`"
                raise BuildError(f"`{user.name}` cannot take a `!tosa.shape`", at=user, help=help)
            op.erase()

    def convert_block(self, block: ir.Block) -> None:
        for op in rewrite.body_ops(block):
            if op.name.startswith("tosa.") and op.name.removeprefix("tosa.") in self._rules:
                self._convert(op)
                continue
            for inner in (inner for region in op.regions for inner in region.blocks):
                self.convert_block(inner)

    def _convert(self, op: ir.Operation) -> None:
        if any(result in self.shapes for result in op.results):
            return
        # The block that defines a shape may be written after one that uses it.
        for value in op.operands:
            producer = rewrite.defining_op(value) if str(value.type).startswith("!tosa.") else None
            if producer is not None and producer.name.removeprefix("tosa.") in self._rules:
                self._convert(producer)
        for type in (getattr(v.type, "element_type", None) for v in (*op.operands, *op.results)):
            if str(type).startswith("!"):
                raise BuildError(f"`{op.name}` on {type} is not supported", at=op)
        with rewrite.before(op):
            results = self._rules[op.name.removeprefix("tosa.")](Op(op, self))
            for old, new in zip(op.results, results, strict=True):
                self.replace(old, new, op)
        self._converted.append(op)

    def tensor_of(self, value: ir.Value, user: ir.Operation) -> Tensor:
        if value not in self._tensors:
            if not isinstance(value.type, ir.RankedTensorType):
                raise BuildError(f"`{user.name}` needs to know the rank of {value.type}", at=user)
            # There the sizes serve every user, and equal sizes are one value.
            with rewrite.after_definition(value):
                self._tensors[value] = Tensor.of(value)
        return self._tensors[value]

    def replace(
        self, old: ir.Value, new: Tensor | ir.Value | list[Index], op: ir.Operation
    ) -> None:
        if isinstance(new, list):
            self.shapes[old] = new
        elif isinstance(new, ir.Value):
            old.replace_all_uses_with(new)
        else:
            new = as_declared(new, old.type, op)
            # A value that is only passed on keeps its sizes: these may be local to a region.
            self._tensors.setdefault(value := rewrite.cast_tensor(new.value, old.type), new)
            old.replace_all_uses_with(value)


def as_declared(tensor: Tensor, type: ir.Type, op: ir.Operation) -> Tensor:
    """With the signedness of `type`, and each static size that either knows."""
    sizes = list(tensor.sizes)
    is_ranked = isinstance(type, ir.RankedTensorType)
    fits = signless(type.element_type) == signless(tensor.element)
    fits &= not is_ranked or type.rank == tensor.rank
    for axis, size in enumerate(type.shape) if is_ranked and fits else ():
        if not type.is_dynamic_dim(axis):
            fits &= not isinstance(sizes[axis], int) or sizes[axis] == size
            sizes[axis] = size
    if not fits:
        raise BuildError(f"`{op.name}` has a {tensor.value.type} where it says {type}", at=op)
    return tensor.sized(sizes).bitcast(type.element_type)


def integers_of(elements: ir.Attribute) -> list[int]:
    """The elements of a `dense` attribute of `index`."""
    return memoryview(elements).tolist() if len(elements) else []

"""The elements of a `dense` or `sparse` attribute as text. The bindings read only some types."""

from __future__ import annotations

import math
import re

from mlir import ir

from gpubuild.api import frozen, rewrite


@frozen
class Elements:
    literals: list[str]
    """One for each element, or one for all."""
    in_hex: bool = False
    """Whether each is an element's bytes in hexadecimal, and not a number."""

    @classmethod
    def of(cls, value: ir.Attribute) -> Elements:
        if not isinstance(value, ir.DenseElementsAttr):
            return cls._of_sparse(value)
        if value.type.element_type == ir.IntegerType.get_signless(1):  # its bytes would be packed
            count = min(len(value), 1) if value.is_splat else len(value)
            return cls([str(int(value[index])) for index in range(count)])
        text = str(value).removeprefix("dense<").rpartition("> :")[0]
        if not text.startswith('"0x'):
            return cls(re.findall(r"\(.*?\)|[^\s,\[\]]+", text))
        digits = (len(text) - 4) // len(value)
        return cls([text[at : at + digits] for at in range(3, len(text) - 1, digits)], True)

    @classmethod
    def _of_sparse(cls, value: ir.Attribute) -> Elements:
        points, values = rewrite.sparse_entries(value)
        stored, shape = cls.of(ir.Attribute.parse(values)), value.type.shape
        zero = "0" * len(stored.literals[0]) if stored.in_hex else "0"
        literals = [zero] * math.prod(shape)
        for point, index in points.items():
            literal = stored.literals[index % len(stored.literals)]
            literals[sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(point))] = (
                literal
            )
        return cls(literals, stored.in_hex)

    def attribute(self, shape: list[int], element: ir.Type) -> ir.Attribute:
        """The initial value of a global."""
        literals = self.literals
        if not literals:
            return ir.UnitAttr.get()
        if self.in_hex:
            literals = [f'"0x{"".join(literals)}"']
        for size in reversed(shape) if len(literals) > 1 else ():
            literals = [
                f"[{','.join(literals[at : at + size])}]" for at in range(0, len(literals), size)
            ]
        return ir.Attribute.parse(
            f"dense<{literals[0]}> : {ir.RankedTensorType.get(shape, element)}"
        )

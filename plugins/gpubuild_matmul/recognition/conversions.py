"""The casts between an operand's element and what is multiplied."""

from __future__ import annotations

from typing import Literal

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_matmul.recognition.accesses import is_fp8

# Each leaves a zero a zero, so that tiles can be padded.
_CASTS = tuple(
    f"arith.{name}" for name in ("extf", "extsi", "extui", "sitofp", "uitofp", "truncf", "trunci")
)


@frozen
class Conversion:
    casts: list[tuple[str, ir.Type, dict[str, ir.Attribute]]]
    """Their names, types and attributes."""

    def convert(self, element: ir.Value) -> ir.Value:
        for name, type, attributes in self.casts:
            element = rewrite.create(name, [element], [type], regions=0, **attributes).result
        return element

    def apply(self, element: ir.Value, accumulator: ir.Type) -> ir.Value:
        return rewrite.cast("extf", self.convert(element), accumulator)

    @property
    def is_exact(self) -> bool:
        """Whether it leaves the very number that is in memory."""
        return all(name == "arith.extf" for name, _, _ in self.casts)

    @property
    def signedness(self) -> Literal["s", "u"] | None:
        """How it reads an integer, if it only extends one."""
        names = [name.removeprefix("arith.") for name, _, _ in self.casts]
        if set(names) == {"extsi"}:
            return "s"
        return "u" if names[:1] == ["extui"] and set(names) <= {"extsi", "extui"} else None

    def to_half(self, element: ir.Type, half: ir.Type) -> Conversion | None:
        """One that gives the same number as an f16 or a bf16, if that type always holds it."""
        casts = list(self.casts)
        while casts and casts[-1][0] == "arith.extf" and casts[-1][1] != half:
            casts.pop()
        last = casts[-1][1] if casts else element
        if last == half:
            return Conversion(casts)
        if is_fp8(last):
            return Conversion([*casts, ("arith.extf", half, {})])
        if not casts or element != ir.IntegerType.get_signless(8) or last.width < 16:
            return None
        *extensions, (name, _, _) = casts
        sign = Conversion(extensions).signedness if extensions else name.removeprefix("arith.")[0]
        if (name == "arith.sitofp" and sign) or (name == "arith.uitofp" and sign == "u"):
            return Conversion([(f"arith.{sign}itofp", half, {})])
        return None


def before_casts(value: ir.Value) -> tuple[ir.Value, Conversion]:
    casts = []
    while (op := rewrite.defining_op(value, *_CASTS)) is not None:
        casts.append((op.name, value.type, {key: op.attributes[key] for key in op.attributes}))
        value = op.operands[0]
    return value, Conversion(casts[::-1])

"""Index arithmetic with Python's operators."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.rewrite.finding import constant_of
from gpubuild.api.rewrite.indices import Flag, Index, compare_indices, compute_index, index_value


class Number:
    """An `Index` with `+`, `-`, `*`, `//`, `%` and `|`. What is known at build time emits no op.

    Only one that is not negative may be divided.
    """

    def __init__(self, of: Number | Index) -> None:
        self._of: Index = of._of if isinstance(of, Number) else of
        self._known = self._of if isinstance(self._of, int) else constant_of(self._of)

    @property
    def known(self) -> int | None:
        """None unless it is a constant."""
        return self._known

    @property
    def folded(self) -> Index:
        """An `int` if it is known."""
        return self._of if self._known is None else self._known

    @property
    def value(self) -> ir.Value:
        """A new constant if it is known."""
        return index_value(self.folded)

    def __add__(self, other: Number | Index) -> Number:
        return self._apply("addi", other)

    def __sub__(self, other: Number | Index) -> Number:
        return self._apply("subi", other)

    def __mul__(self, other: Number | Index) -> Number:
        return self._apply("muli", other)

    def __floordiv__(self, other: Number | Index) -> Number:
        return self._apply("divui", other)

    def __mod__(self, other: Number | Index) -> Number:
        return Number(0) if Number(other).known == 1 else self._apply("remui", other)

    def __or__(self, other: Number | Index) -> Number:
        return self._apply("ori", other)

    def at_least(self, other: Number | Index) -> Number:
        """The greater of the two."""
        return self._apply("maxsi", other)

    def at_most(self, other: Number | Index) -> Number:
        """The lesser of the two."""
        return self._apply("minsi", other)

    def below(self, other: Number | Index) -> Flag:
        """Whether it is less."""
        return self.compare("slt", other)

    def equals(self, other: Number | Index) -> Flag:
        """Whether the two are the same number."""
        return self.compare("eq", other)

    def compare(self, predicate: str, other: Number | Index) -> Flag:
        """By a predicate of `arith.cmpi`, such as `sge`."""
        return compare_indices(predicate, self.folded, Number(other).folded)

    def _apply(self, name: str, other: Number | Index) -> Number:
        return Number(compute_index(name, self.folded, Number(other).folded))

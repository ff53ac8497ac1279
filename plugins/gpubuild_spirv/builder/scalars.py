"""A function's instructions, and the scalars that they compute.

An integer is kept in 32 or 64 bits, of which those above its width are zero, and a float of 16 bits
as its bits. So a device needs narrow types only for the memory that holds them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gpubuild_spirv.builder.binary import Decoration, Module, Op, Section, Storage, Word
from gpubuild_spirv.builder.layouts import bits_of, is_float, width_of

_LOGICAL = {
    Op.BitwiseAnd: Op.LogicalAnd,
    Op.BitwiseOr: Op.LogicalOr,
    Op.BitwiseXor: Op.LogicalNotEqual,
}
_MAY_OVERFLOW = (Op.IAdd, Op.ISub, Op.IMul, Op.ShiftLeftLogical)


def container_of(type: str) -> str:
    """The SPIR-V type that holds a value of this type."""
    if type in ("i1", "i32", "i64", "f32", "f64"):
        return type
    return "i32" if width_of(type) < 32 else "i64"


@dataclass(frozen=True, eq=False, slots=True)
class Scalar:
    """Its operators take integers as unsigned, and are false of a NaN."""

    code: Code
    id: int
    type: str
    known: int | None = None
    """The bits of a constant."""

    @property
    def width(self) -> int:
        return width_of(self.type)

    def like(self, other: Operand) -> Scalar:
        return other if isinstance(other, Scalar) else self.code.number(other, self.type)

    def retyped(self, type: str) -> Scalar:
        """The same bits in the same container."""
        return Scalar(self.code, self.id, type)

    def apply(self, op: Op, other: Operand) -> Scalar:
        code, right = self.code, self.like(other)
        if self.type == "i1":
            if op in _LOGICAL:
                return code.compute(_LOGICAL[op], "i1", self.id, right.id)
            return self.resize(32).apply(op, right.resize(32)).resize(1)
        result = code.compute(op, container_of(self.type), self.id, right.id)
        if is_float(self.type):
            if code.module.is_shader:
                code.module.decorations.add(Op.Decorate, result.id, Decoration.NoContraction)
            return result
        return result.resize(self.width) if op in _MAY_OVERFLOW else result.retyped(self.type)

    def test(self, op: Op, other: Operand) -> Scalar:
        if self.type == "i1":
            return self.resize(32).test(op, self.like(other).resize(32))
        return self.code.compute(op, "i1", self.id, self.like(other).id)

    def __add__(self, other: Operand) -> Scalar:
        return self.apply(Op.FAdd if is_float(self.type) else Op.IAdd, other)

    def __sub__(self, other: Operand) -> Scalar:
        return self.apply(Op.FSub if is_float(self.type) else Op.ISub, other)

    def __rsub__(self, other: float) -> Scalar:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Scalar:
        return self.apply(Op.FMul if is_float(self.type) else Op.IMul, other)

    def __truediv__(self, other: Operand) -> Scalar:
        return self.apply(Op.FDiv, other)

    def __rtruediv__(self, other: float) -> Scalar:
        return self.like(other) / self

    def __floordiv__(self, other: Operand) -> Scalar:
        return self.apply(Op.UDiv, other)

    def __mod__(self, other: Operand) -> Scalar:
        return self.apply(Op.UMod, other)

    def __and__(self, other: Operand) -> Scalar:
        return self.apply(Op.BitwiseAnd, other)

    def __or__(self, other: Operand) -> Scalar:
        return self.apply(Op.BitwiseOr, other)

    def __xor__(self, other: Operand) -> Scalar:
        return self.apply(Op.BitwiseXor, other)

    def __lshift__(self, other: Operand) -> Scalar:
        return self.apply(Op.ShiftLeftLogical, other)

    def __rshift__(self, other: Operand) -> Scalar:
        return self.apply(Op.ShiftRightLogical, other)

    def __invert__(self) -> Scalar:
        return self.code.compute(Op.LogicalNot, "i1", self.id) if self.type == "i1" else self ^ -1

    def __neg__(self) -> Scalar:
        if is_float(self.type):
            return (self.bits ^ 1 << self.width - 1).cast(self.type)
        return 0 - self

    def __abs__(self) -> Scalar:
        if is_float(self.type):
            return (self.bits & (1 << self.width - 1) - 1).cast(self.type)
        return self.is_negative.select(-self, self)

    def __lt__(self, other: Operand) -> Scalar:
        return self.test(Op.FOrdLessThan if is_float(self.type) else Op.ULessThan, other)

    def __gt__(self, other: Operand) -> Scalar:
        return self.like(other) < self

    def __le__(self, other: Operand) -> Scalar:
        return self.test(Op.FOrdLessThanEqual, other) if is_float(self.type) else ~(self > other)

    def __ge__(self, other: Operand) -> Scalar:
        return self.like(other) <= self

    def equals(self, other: Operand) -> Scalar:
        return self.test(Op.FOrdEqual if is_float(self.type) else Op.IEqual, other)

    def signed_below(self, other: Operand) -> Scalar:
        return self.signed.test(Op.SLessThan, self.like(other).signed)

    @property
    def is_negative(self) -> Scalar:
        """Whether its sign is set."""
        return self.bits.signed_below(0)

    @property
    def is_nan(self) -> Scalar:
        return self.code.compute(Op.IsNan, "i1", self.id)

    def select(self, yes: Operand, no: Operand) -> Scalar:
        typed = yes if isinstance(yes, Scalar) else no
        assert isinstance(typed, Scalar)
        return self.code.compute(
            Op.Select, typed.type, self.id, typed.like(yes).id, typed.like(no).id
        )

    def resize(self, width: int) -> Scalar:
        """An integer cut short, or extended with zeros."""
        type, code = f"i{width}", self.code
        if type == self.type:
            return self
        if self.known is not None:
            return code.number(self.known, type)
        if self.type == "i1":
            return self.select(code.number(1, type), 0)
        if width == 1:
            return (self & 1).equals(1)
        container = container_of(type)
        has_container = container == container_of(self.type)
        converted = (
            self.retyped(container)
            if has_container
            else code.compute(Op.UConvert, container, self.id)
        )
        return (
            converted & (1 << width) - 1 if width < min(self.width, converted.width) else converted
        ).retyped(type)

    def extend(self, width: int) -> Scalar:
        """An integer cut short, or extended with its sign."""
        if width <= self.width:
            return self.resize(width)
        sign = 1 << self.width - 1
        return (self.resize(width) ^ sign) - sign

    @property
    def signed(self) -> Scalar:
        """An integer with its sign all through its container."""
        return self.extend(32 if self.width <= 32 else 64)

    def cast(self, type: str) -> Scalar:
        """The same bits as another type."""
        if container_of(type) == container_of(self.type):
            return self if type == self.type else self.retyped(type)
        return self.code.compute(Op.Bitcast, type, self.id)

    @property
    def bits(self) -> Scalar:
        return self.cast(f"i{self.width}")


Operand = Scalar | float
Scalars = Sequence[Scalar]
"""The scalars of one value, such as a vector or a struct, in order."""


class Code:
    """The body of one function."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.variables, self.body = Section(), Section()
        self.has_loops = False

    def emit(self, op: Op, type: int, *operands: Word) -> int:
        self.body.add(op, type, id := self.module.new_id(), *operands)
        return id

    def compute(self, op: Op, type: str, *operands: Word) -> Scalar:
        return Scalar(self, self.emit(op, self.module.scalar(container_of(type)), *operands), type)

    def constant(self, bits: int, type: str) -> Scalar:
        return Scalar(self, self.module.constant(bits, container_of(type)), type, bits)

    def number(self, number: float, type: str) -> Scalar:
        return self.constant(bits_of(number, type), type)

    def variable(self, type: int, *initializer: int) -> int:
        pointer, id = self.module.pointer(Storage.Function, type), self.module.new_id()
        self.variables.add(Op.Variable, pointer, id, Storage.Function, *initializer)
        return id

    def _slots(self, types: Sequence[str]) -> list[tuple[int, str]]:
        return [(self.variable(self.module.scalar(container_of(type))), type) for type in types]

    def _put(self, slots: Sequence[tuple[int, str]], values: Scalars | None) -> None:
        for (slot, _), value in zip(slots, values or (), strict=True):
            self.body.add(Op.Store, slot, value.id)

    def _get(self, slots: Sequence[tuple[int, str]]) -> list[Scalar]:
        return [self.compute(Op.Load, type, slot) for slot, type in slots]

    def branch(
        self,
        condition: Scalar,
        then: Callable[[], Scalars | None],
        otherwise: Callable[[], Scalars | None] = lambda: None,
        types: Sequence[str] = (),
    ) -> list[Scalar]:
        slots, (yes, no, end) = self._slots(types), (self.module.new_id() for _ in range(3))
        self.body.add(Op.SelectionMerge, end, 0)
        self.body.add(Op.BranchConditional, condition.id, yes, no)
        for label, arm in ((yes, then), (no, otherwise)):
            self.body.add(Op.Label, label)
            self._put(slots, arm())
            self.body.add(Op.Branch, end)
        self.body.add(Op.Label, end)
        return self._get(slots)

    def loop(
        self,
        start: Scalars,
        test: Callable[[Scalars], tuple[Scalar, Scalars]],
        step: Callable[[Scalars], Scalars] = lambda state: state,
    ) -> Scalars:
        """Like `scf.while`: what `test` passes on goes to `step`, or is the result.

        Only what the loop carries leaves it. Lavapipe 22.3 lets the lanes that stay in a loop
        overwrite any other value of those that have left.
        """
        self.has_loops = True
        slots, add = self._slots([value.type for value in start]), self.body.add
        flag = self._slots(["i1"])
        head, check, work, again, end = (self.module.new_id() for _ in range(5))
        self._put(slots + flag, [*start, self.number(1, "i1")])
        add(Op.Branch, head)
        add(Op.Label, head)
        add(Op.LoopMerge, end, again, 0)
        add(Op.Branch, check)
        add(Op.Label, check)
        add(Op.BranchConditional, self._get(flag)[0].id, work, end)
        add(Op.Label, work)
        continues, passed = test(self._get(slots))
        results = self._slots([value.type for value in passed])
        self._put(results + flag, [*passed, continues])
        self.branch(continues, lambda: self._put(slots, step(passed)))
        add(Op.Branch, again)
        add(Op.Label, again)
        add(Op.Branch, head)
        add(Op.Label, end)
        return self._get(results)

    def end_thread(self) -> None:
        """As a branch, so that what follows is still a reachable block."""
        gone, rest = self.module.new_id(), self.module.new_id()
        self.body.add(Op.SelectionMerge, rest, 0)
        self.body.add(Op.BranchConditional, self.module.constant(1, "i1"), gone, rest)
        self.body.add(Op.Label, gone)
        self.body.add(Op.Return)
        self.body.add(Op.Label, rest)


def repack(values: Scalars, types: Sequence[str]) -> list[Scalar]:
    """The bits of `values`, lowest first, as scalars of other types."""
    parts, start, results = [], 0, []
    for value in values:
        parts.append((start, value.bits))
        start += value.width
    start = 0
    for type in types:
        width, whole = width_of(type), None
        for at, bits in parts:
            if at < start + width and start < at + bits.width:
                piece = (bits >> start - at if at < start else bits).resize(width)
                piece = piece << at - start if at > start else piece
                whole = piece if whole is None else whole | piece
        assert whole is not None
        results.append(whole.cast(type))
        start += width
    return results

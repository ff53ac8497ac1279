"""Shape functions: the sizes of a function's results, as Python expressions of its arguments."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from mlir import ir

from gpubuild.api import Source, analysis, rewrite

_DEEPEST, _LONGEST = 40, 2000
_SAME_SIZES = (
    *("memref.cast", "memref.memory_space_cast", "memref.assume_alignment"),
    "bufferization.clone",
)
_FORMULAS = {
    "addi": "{0} + {1}",
    "subi": "{0} - {1}",
    "muli": "{0} * {1}",
    "divui": "{0} // {1}",
    "remui": "{0} % {1}",
    "floordivsi": "{0} // {1}",
    "divsi": "{0} // {1} if {0} * {1} >= 0 else -(-{0} // {1})",
    **dict.fromkeys(("ceildivsi", "ceildivui"), "-(-{0} // {1})"),
    **dict.fromkeys(("maxsi", "maxui"), "{0} if {0} > {1} else {1}"),
    **dict.fromkeys(("minsi", "minui"), "{0} if {0} < {1} else {1}"),
    "select": "{1} if {0} else {2}",
    **dict.fromkeys(("index_cast", "extsi"), "{0}"),
}
_PREDICATES = {"eq": "==", "ne": "!=", "slt": "<", "sle": "<=", "sgt": ">", "sge": ">="}


def find_result_sizes(source: Source) -> None:
    """Work out the sizes of each public function's results from its arguments, for PyTorch."""
    functions = rewrite.symbols_in(source.module.operation)
    for index, symbol in enumerate(source.symbols):
        if symbol.defined and any(None in (type.shape or ()) for type in symbol.results):
            function = functions[symbol.name]
            sizes, ends = _Sizes(function), _returned(function, len(symbol.results))
            found = tuple(
                tuple(
                    _agreed([sizes.of(end[number], axis, 0) for end in ends])
                    if size is None
                    else str(size)
                    for axis, size in enumerate(type.shape or ())
                )
                for number, type in enumerate(symbol.results)
            )
            source.symbols[index] = replace(symbol, result_sizes=found)


def _returned(function: ir.Operation, count: int) -> list[list[ir.Value]]:
    ends = (block.operations[len(block.operations) - 1] for block in function.regions[0].blocks)
    returns = [list(end.operands) for end in ends if end.operation.name == "func.return"]
    return returns if all(len(values) == count for values in returns) else []


def _agreed(texts: list[str | None]) -> str | None:
    return texts[0] if len(set(texts)) == 1 else None


def _filled(formula: str, *parts: str | None) -> str | None:
    text = None if None in parts else formula.format(*parts)
    return None if text is None or len(text) > _LONGEST else text if text in parts else f"({text})"


class _Sizes:
    """Argument `n` is `a[n]`. None stands for what only running the function can tell."""

    def __init__(self, function: ir.Operation) -> None:
        arguments = rewrite.body_arguments(function)
        self._names = {value: f"a[{number}]" for number, value in enumerate(arguments)}
        self._forms = analysis.Forms(products=True, quotients=True)
        self.of, self._integer = cache(self._of), cache(self._expand)

    def _of(self, memref: ir.Value, axis: int, depth: int) -> str | None:
        if isinstance(memref.type, ir.MemRefType):
            if not 0 <= axis < memref.type.rank:
                return None
            if not memref.type.is_dynamic_dim(axis):
                return str(memref.type.shape[axis])
        if memref in self._names:
            return f"{self._names[memref]}.shape[{axis}]"
        if (depth := depth + 1) > _DEEPEST:
            return None
        if origins := self._origins(memref):
            return _agreed([self.of(origin, axis, depth) for origin in origins])
        if (op := rewrite.defining_op(memref)) is None:
            return None
        if op.name in _SAME_SIZES:
            return self.of(op.operands[0], axis, depth)
        if op.name == "memref.collapse_shape":
            axes = [int(one.value) for one in op.attributes["reassociation"][axis]]
            factors = [self.of(op.operands[0], one, depth) for one in axes]
            return _filled(" * ".join("{}" for _ in factors), *factors)
        size = _given_size(op, axis)
        return None if size is None else self._integer(size, depth)

    def _origins(self, memref: ir.Value) -> list[ir.Value]:
        """What control flow may make it. None of them is such a value itself."""
        pending, found = [memref], []
        for value in pending:  # which grows
            if (more := analysis.sources(value)) is None:
                found.append(value)
            pending += [one for one in more or () if one not in pending]
        return [] if found == [memref] else found

    def _expand(self, value: ir.Value, depth: int) -> str | None:
        if value in self._names:
            return self._names[value]
        if (depth := depth + 1) > _DEEPEST:
            return None
        if (form := self._forms(value)) != analysis.Polynomial.of(value):
            return self._polynomial(form, depth)
        if (op := rewrite.defining_op(value)) is None:
            return None
        if op.name == "memref.dim" and (axis := rewrite.constant_of(op.operands[1])) is not None:
            return self.of(op.operands[0], axis, depth)
        dialect, _, name = op.name.partition(".")
        formula = _FORMULAS.get(name) if dialect == "arith" else None
        if op.name == "arith.cmpi" and (sign := _PREDICATES.get(rewrite.predicate_of(op))):
            formula = f"{{0}} {sign} {{1}}"
        if formula is None or (
            name in ("index_cast", "extsi") and str(op.operands[0].type) == "i1"
        ):
            return None
        return _filled(formula, *(self._integer(operand, depth) for operand in op.operands))

    def _polynomial(self, form: analysis.Polynomial, depth: int) -> str | None:
        def atom(one: ir.Value | analysis.Quotient) -> str | None:
            if isinstance(one, analysis.Quotient):
                return _filled(f"{{}} // {one.divisor}", self._polynomial(one.dividend, depth))
            return self._integer(one, depth)

        products = [
            " * ".join([str(number)] * (number != 1 or not term) + ["{}"] * len(term))
            for term, number in form.terms.items()
        ]
        atoms = [atom(one) for term in form.terms for one in term]
        return _filled(" + ".join(products) or "0", *atoms)


def _given_size(op: ir.Operation, axis: int) -> ir.Value | None:
    """The operand that a dynamic axis of its first result has for a size."""
    type = op.results[0].type
    if op.name in analysis.ALLOCATIONS:
        given = rewrite.operand_groups(op)[op.name == "gpu.alloc"]
    elif op.name in ("memref.subview", "memref.reinterpret_cast"):
        given = rewrite.operand_groups(op)[2]
    elif op.name in ("memref.expand_shape", "memref.view"):
        given = list(op.operands)[1 + (op.name == "memref.view") :]
    else:
        return None
    dynamic = [one for one in range(type.rank) if type.is_dynamic_dim(one)]
    return dict(zip(dynamic, given, strict=True)).get(axis) if len(given) == len(dynamic) else None

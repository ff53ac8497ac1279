"""Running upstream passes on a copy of one op, since a pass takes a whole function."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import captured_by, copy_here
from gpubuild_parallel.builders import Mapping, Values, body_of


class Isolated:
    """A function of the values that an op uses, which holds a copy of it."""

    def __init__(self, op: ir.Operation) -> None:
        used = captured_by(op)
        constants = [value for value in used if rewrite.constant_of(value) is not None]
        self._outer = [value for value in used if value not in constants]
        self._module = ir.Module.create()
        types = [value.type for value in self._outer]
        signature = ir.FunctionType.get(types, [result.type for result in op.results])
        with op.location:
            with ir.InsertionPoint(self._module.body):
                self.function = rewrite.create(
                    "func.func",
                    regions=1,
                    sym_name=ir.StringAttr.get("isolated"),
                    function_type=ir.TypeAttr.get(signature),
                )
            block = self.function.regions[0].blocks.append(*types)
            mapping: Mapping = dict(zip(self._outer, block.arguments, strict=True))
            with ir.InsertionPoint(block):
                copy_here([*(value.owner.operation for value in constants), op], mapping)
                rewrite.create("func.return", [mapping[result] for result in op.results])

    def run(self, *passes: str) -> None:
        rewrite.run_passes(self.function, *passes)

    def copy_back(self) -> list[ir.Operation]:
        """Emit what the function now holds, on the values that the op had."""
        block = body_of(self.function)
        arguments: Values = list(block.arguments)
        return copy_here(
            rewrite.body_ops(block)[:-1], dict(zip(arguments, self._outer, strict=True))
        )

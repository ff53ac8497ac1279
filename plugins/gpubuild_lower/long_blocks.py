"""Splitting long blocks. MLIR moves the rest of a block for each `scf` op that it lowers in it."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite

_MOST_REGION_OPS = 128


def split_long_blocks(module: ir.Operation) -> None:
    """Split each function's long blocks into pieces that each branch to the next."""
    for function in rewrite.find(module, "func.func"):
        for block in list(function.regions[0].blocks):
            ops = rewrite.body_ops(block)
            with_regions = [number for number, op in enumerate(ops) if len(op.regions)]
            end = len(ops)
            for start in reversed(with_regions[_MOST_REGION_OPS::_MOST_REGION_OPS]):
                rest = block.create_after()
                for op in ops[start:end]:
                    rest.append(op)
                if end < len(ops):
                    rest.append(block.operations[-1])
                with ir.InsertionPoint(block), ops[start].location:
                    ir.Context.current.get_dialect_descriptor("cf")
                    ir.Operation.create("cf.br", successors=[rest])
                end = start

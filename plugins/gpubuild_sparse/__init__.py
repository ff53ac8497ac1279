"""Sparse codegen. No step lowers sparse tensors, so a source that has one is refused."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mlir import ir

from gpubuild.api import Registry, RuntimeSources, Source, Steps, hookimpl, option, rewrite


@dataclass(frozen=True)
class Options:
    strategy: Literal["auto", "library", "kernels"] = option(
        "auto", "Run sparse products through the vendor's library, as kernels, or as either."
    )


def verify(source: Source, options: Options) -> None:
    """Refuse any sparse tensor that is left."""
    problem = "works on a sparse tensor, which gpubuild cannot build"
    rewrite.refuse_leftovers(source, source.module.operation, _is_sparse, problem)


def _is_sparse(op: ir.Operation) -> bool:
    types = (value.type for value in (*op.operands, *op.results))
    tensors = (type for type in types if isinstance(type, ir.RankedTensorType))
    return any("sparse_tensor" in str(tensor.encoding) for tensor in tensors)


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    registry.add_runtime(RuntimeSources(Path(__file__).with_name("c")))


@hookimpl
def gpubuild_sparse(steps: Steps[Source]) -> None:
    steps.add("verify", verify, options=Options)

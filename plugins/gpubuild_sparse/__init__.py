"""Sparse codegen: each sparse tensor becomes plain arrays, and each matmul kernels or a call."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from mlir import ir

from gpubuild.api import Registry, RuntimeSources, Source, Steps, hookimpl, rewrite
from gpubuild_sparse.options import Options

_ENCODING = "#sparse_tensor.encoding"


def split(source: Source, options: Options, *, only_loops: bool = False) -> None:
    """Turn sparse tensors into their arrays, and choose a route for each computation on them."""
    # A context loads a dialect only when it meets it.
    if not ir.Context.current.is_registered_operation("sparse_tensor.convert"):
        return
    if any(map(_introduces_sparsity, rewrite.find(source.module.operation))):
        from gpubuild_sparse.lowering import lower_sparse

        lower_sparse(source, options, only_loops)


def _introduces_sparsity(op: ir.Operation) -> bool:
    if (name := op.name) == "func.func":
        return _ENCODING in str(op.attributes["function_type"])
    return name.startswith("sparse_tensor.") or any(map(rewrite.is_sparse, op.results.types))


def expand_products(source: Source) -> None:
    """Write the kernels and library calls of each sparse matmul, now that it has buffers."""
    if source.routes:
        from gpubuild_sparse.matmul.expansion import expand_placeholders

        expand_placeholders(source.module.operation)


def describe_parts(source: Source) -> None:
    """Say which arguments and results of a function are the parts of a sparse tensor."""
    for index, symbol in enumerate(source.symbols):
        if symbol.kind == "function" and _ENCODING in symbol.declared:
            from gpubuild_sparse.interface import with_parts_described

            source.symbols[index] = with_parts_described(symbol)


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    on_demand = ((".", ("SparseTensor", "TensorFilename")),)
    registry.add_runtime(RuntimeSources(Path(__file__).with_name("c"), on_demand=on_demand))


@hookimpl
def gpubuild_sparse(steps: Steps[Source]) -> None:
    steps.add("split", split, options=Options, plain=partial(split, only_loops=True))


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("expand-products", expand_products, after="bufferize", before="check-spaces")
    steps.add("describe-parts", describe_parts, after="describe-interface", before="verify")

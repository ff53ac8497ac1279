"""Sparse codegen: each sparse tensor becomes plain arrays, and each product kernels or a call."""

from __future__ import annotations

from pathlib import Path

from mlir import ir

from gpubuild.api import Registry, RuntimeSources, Source, Steps, hookimpl, rewrite
from gpubuild_sparse.options import Options


def split(source: Source, options: Options) -> None:
    """Turn sparse tensors into their arrays, and choose a route for each computation on them."""
    # A context loads a dialect only when it meets it.
    if not ir.Context.current.is_registered_operation("sparse_tensor.convert"):
        return
    from gpubuild_sparse.storage import is_sparse_op

    if any(map(is_sparse_op, rewrite.find(source.module.operation))):
        from gpubuild_sparse.lowering import lower_sparse

        lower_sparse(source, options)


def expand_products(source: Source) -> None:
    """Write the kernels and library calls of each sparse product, now that it has buffers."""
    if source.routes:
        from gpubuild_sparse.expanding import expand_deferred

        expand_deferred(source.module.operation)


def describe_parts(source: Source) -> None:
    """Say which arguments and results of a function are the parts of a sparse tensor."""
    for index, symbol in enumerate(source.symbols):
        if symbol.kind == "function" and "#sparse_tensor.encoding" in symbol.declared:
            from gpubuild_sparse.interface import with_parts_described

            source.symbols[index] = with_parts_described(symbol)


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    on_demand = ((".", ("SparseTensor", "TensorFilename")),)
    registry.add_runtime(RuntimeSources(Path(__file__).with_name("c"), on_demand=on_demand))


@hookimpl
def gpubuild_sparse(steps: Steps[Source]) -> None:
    steps.add("split", split, options=Options)


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("expand-products", expand_products, after="bufferize", before="check-spaces")
    steps.add("describe-parts", describe_parts, after="describe-interface", before="verify")

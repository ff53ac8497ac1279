"""Running MLIR's sparsifier, which gives us co-iteration over levels, files and printing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from mlir import ir

from gpubuild.api import BuildError, analysis, rewrite
from gpubuild.api.kernel import Tag
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.analysis.semirings import SEMIRING
from gpubuild_sparse.builders.buffers import opaque_view
from gpubuild_sparse.builders.scalars import Array, Scalar, loop
from gpubuild_sparse.formats.types import touches_sparse
from gpubuild_sparse.sparsifier.parallel_loops import LOOPS, Nest

_DIALECTS = ("affine", "bufferization", "complex", "linalg", "llvm", "math", "scf", "vector")
_EXISTING, _CAPTURE = Tag("existing", bool), Tag("capture", bool)
_CAST = "builtin.unrealized_conversion_cast"
_OPTIONS = "enable-runtime-library=false"


def try_loops(
    op: ir.Operation, types: Sequence[ir.Type], *, keeps_order: bool
) -> Literal["host", "kernel"] | None:
    """Where its loops would run with operands of these types. Only a trial tells if it has any."""
    _load_dialects()
    captured = [value for value in rewrite.captured_by(op) if value not in op.operands]
    inputs = [*types, *(value.type for value in captured), ir.IndexType.get()]
    trial = ir.Module.create(op.location)
    with ir.InsertionPoint(trial.body), op.location:
        signature = ir.TypeAttr.get(ir.FunctionType.get(inputs, types[-1:]))
        function = rewrite.create("func.func", regions=1, sym_name='"f"', function_type=signature)
        with ir.InsertionPoint(block := function.regions[0].blocks.append(*inputs)):
            *arguments, size = block.arguments
            mapping = dict(zip([*op.operands, *captured], arguments, strict=True))
            producers = filter(None, map(rewrite.defining_op, captured))
            rewrite.copy_here((p for p in producers if p.name.endswith(".constant")), mapping)
            if is_sparse(types[-1]):
                arguments[len(types) - 1] = rewrite.empty_tensor(types[-1], lambda _: size)
            (copy,) = rewrite.copy_here([op], mapping)
            for index in range(len(types)):
                copy.operands[index] = arguments[index]
            copy.result.set_type(types[-1])
            rewrite.create("func.return", [copy.result])
    try:
        computations = _make_loops(trial.operation, keeps_order)
        trial.operation.verify()
    except (BuildError, ir.MLIRError):
        return None
    if rewrite.find(trial.operation, "linalg.generic", *SEMIRING):
        return None
    return "host" if any(obstacle for _, obstacle in computations) else "kernel"


def sparsify(module: ir.Operation, *, keeps_order: bool) -> list[tuple[ir.Location, str | None]]:
    """Lower what `bridge` has seen. Returns each computation, and why it stays on the host."""
    _load_dialects()
    _mark(module, "bufferization.to_buffer", "bufferization.to_tensor")
    computations = _make_loops(module, keeps_order)
    _mark(module, "linalg.fill")
    for op in rewrite.find(module, "bufferization.to_tensor"):
        if not _EXISTING.is_on(op) and not is_sparse(op.result.type):  # of `bridge`'s copy
            op.attributes["restrict"] = op.attributes["writable"] = ir.UnitAttr.get()
            with rewrite.after_definition(buffer := op.operands[0]):
                view = opaque_view(buffer)
            buffer.replace_all_uses_except(view, view.owner.operation)
    rewrite.run_passes(
        module,
        "func.func(stage-sparse-ops)",
        f"lower-sparse-ops-to-foreach{{{_OPTIONS} enable-convert=true}}",
        "sparse-reinterpret-map{scope=except-generic}",
        "func.func(lower-sparse-foreach-to-scf)",
        "sparse-tensor-codegen{create-sparse-deallocs=true}",
        "sparse-buffer-rewrite",
        "reconcile-unrealized-casts",
        "canonicalize",
        "sparse-storage-specifier-to-llvm",
    )
    for op in rewrite.find(module):
        if _EXISTING.is_on(op):
            _EXISTING.remove(op)
        elif op.name == "bufferization.to_buffer" and not analysis.Uses(op.result).writes:
            op.attributes["read_only"] = ir.UnitAttr.get()
        elif op.name == "linalg.fill" and not len(op.results) and op.operands[1].type.rank == 1:
            _fill_on_host(op)
    return computations


def _load_dialects() -> None:
    """The passes make ops of some that they do not load."""
    for dialect in _DIALECTS:
        ir.Context.current.get_dialect_descriptor(dialect)


def _make_loops(module: ir.Operation, keeps_order: bool) -> list[tuple[ir.Location, str | None]]:
    rewrite.run_passes(module, "pre-sparsification-rewrite", "sparse-reinterpret-map")
    generics = [op for op in rewrite.find(module, "linalg.generic") if touches_sparse(op)]
    for index, op in enumerate(generics):  # its loops are known by its location
        op.location = ir.Location.name(f"sparse{index}", op.location)
        _hide_captured_arguments(op)
    nests = [(op.location, Nest.of(op, keeps_order=keeps_order)) for op in generics]
    rewrite.run_passes(module, f"sparsification{{{_OPTIONS}}}")
    for cast in rewrite.find(module, _CAST):
        if _CAPTURE.is_on(cast):
            rewrite.replace_op(cast, [cast.operands[0]])
    outermost: dict[str, list[ir.Operation]] = {}
    for op in rewrite.find(module, *LOOPS):
        if op.parent.location != op.location:
            outermost.setdefault(str(op.location), []).append(op)
    return [(at, nest.parallelize(outermost.get(str(at), []))) for at, nest in nests]


def _hide_captured_arguments(generic: ir.Operation) -> None:
    """The sparsifier takes any block argument in the body for one of the body's own."""
    for inner in rewrite.find(generic)[:-1]:
        for index, value in enumerate(inner.operands):
            if isinstance(value.owner, ir.Block) and not rewrite.is_inside(value, generic):
                with rewrite.before(generic):
                    cast = rewrite.create(_CAST, [value, value], [value.type])
                _CAPTURE.set(cast)
                inner.operands[index] = cast.result


def _mark(module: ir.Operation, *names: str) -> None:
    for op in rewrite.find(module, *names):
        _EXISTING.set(op)


def _fill_on_host(fill: ir.Operation) -> None:
    """Insertion fills a few elements at a time, and each fill would become a kernel."""
    value, array = Scalar(fill.operands[0]), Array(fill.operands[1])
    with rewrite.before(fill):
        loop((0, array.size(), 1), lambda at: array.store(value, at))
    fill.erase()

"""The `split` step: visits each op on sparse tensors, and hands it to its lowering."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, Source, rewrite
from gpubuild.api.rewrite import is_linalg_on_tensors, is_sparse
from gpubuild_sparse import preparation
from gpubuild_sparse.builders.scalars import Scalar
from gpubuild_sparse.builders.tensors import is_empty, parse_constant
from gpubuild_sparse.formats.construction import construct
from gpubuild_sparse.formats.entries import NO_ENTRIES
from gpubuild_sparse.formats.parts import has_parts, sizes_of
from gpubuild_sparse.formats.tensor import SparseTensor
from gpubuild_sparse.formats.types import coo_type, dense_type, is_sparse_op, touches_sparse
from gpubuild_sparse.formats.validation import validate_arguments
from gpubuild_sparse.linalg.dispatch import lower_computation
from gpubuild_sparse.ops import (
    assemble,
    control_flow,
    data_movement,
    extract,
    insert,
    iterate,
    queries,
)
from gpubuild_sparse.ops.convert import compute_as, converted
from gpubuild_sparse.options import Options
from gpubuild_sparse.routes import Router
from gpubuild_sparse.sparsifier import bounds_checks, passes
from gpubuild_sparse.sparsifier.bridge import bridge

_FILE_ELEMENTS = ("f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8")
_ON_DENSE_COPIES = ("tensor.", "linalg.", "vector.", "bufferization.materialize_in_destination")


def lower_sparse(source: Source, options: Options, only_loops: bool) -> None:
    module, router = source.module.operation, Router(source, options, only_loops)
    lowering = _Lowering(router)
    for function in rewrite.symbols_in(module).values():
        if function.name == "func.func" and any(map(touches_sparse, rewrite.find(function))):
            preparation.prepare(function)
            arguments = control_flow.flatten_function(function)
            if options.check_device_arrays and rewrite.is_public(function):
                validate_arguments(arguments, router.name(function, "check"))
            lowering.lower_inside(function)
            insert.unwrap_lists(function)
    for op in reversed(rewrite.find(module)):
        if (_is_lowered(op) or op.name == iterate.SPACE) and not rewrite.users(op.result):
            op.erase()
    if any(map(is_sparse_op, rewrite.find(module))):
        for location, obstacle in passes.sparsify(module, keeps_order=source.keeps_order):
            router.record_host(location, "loops", obstacle)
    bounds_checks.check_marked(module)
    problem = "works on a sparse tensor in a way that gpubuild cannot build"
    rewrite.refuse_leftovers(source, module, is_sparse_op, problem)


class _Lowering:
    """In order, so that each op finds its sparse operands as their parts, or as empty tensors."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self._host_copies: dict[ir.Value, SparseTensor] = {}

    def lower_inside(self, outer: ir.Operation) -> None:
        for op in rewrite.child_ops(outer):
            self._lower(op)

    def _lower(self, op: ir.Operation) -> None:
        if op.name == "gpu.launch":
            _refuse_in_kernel(op)
        if _is_lowered(op) or not (touches_sparse(op) or op.name in iterate.LOOPS):
            self.lower_inside(op)
            return
        self._construct_empties(op)
        if op.name == "func.constant":
            op.result.set_type(control_flow.flat_types([op.result.type], op)[0])
        elif op.name in control_flow.CALLS_AND_REGIONS + control_flow.TERMINATORS:
            self.lower_inside(control_flow.flatten(op))
        else:
            for step in self._replace(op):
                self._lower(step)

    def _construct_empties(self, op: ir.Operation) -> None:
        """Give parts to each empty operand, unless it is the output of a linalg op."""
        count = len(op.operands) - (len(op.results) if is_linalg_on_tensors(op) else 0)
        for index, value in enumerate(list(op.operands)[:count]):
            if is_sparse(value.type) and is_empty(value):
                with rewrite.before(op):
                    op.operands[index] = construct(NO_ENTRIES, sizes_of(value), value.type)

    def _replace(self, op: ir.Operation) -> list[ir.Operation]:
        """Gives the ops that it has made and that are still to be lowered."""
        if op.name in iterate.LOOPS:
            return iterate.as_loops(op, self._on_host)
        if op.name == iterate.SPACE:  # its loops look at it
            return []
        if is_linalg_on_tensors(op):
            bounds_checks.mark(op)
            self.lower_inside(op)
            return lower_computation(op, self._router)
        with rewrite.before(op):
            results = self._results_of(op)
        if results is not None:
            rewrite.replace_op(op, results)
            return []
        if op.name.startswith(_ON_DENSE_COPIES):
            return self._on_dense_copies(op)
        is_file = op.name in ("sparse_tensor.new", "sparse_tensor.out")
        following = _through_list(op) if is_file else []
        bridge(op)
        self.lower_inside(op)
        return following

    def _results_of(self, op: ir.Operation) -> list[ir.Value] | None:
        name, router = op.name, self._router
        if name == "bufferization.dealloc_tensor":
            return []
        if name == "arith.constant":
            text = op.get_asm(use_local_scope=True, assume_verified=True)
            literal = text.partition(f"{name} ")[2].partition("> : ")[0]
            dense = parse_constant(f"{literal}> : {dense_type(op.result.type)}")
            return [converted(router, op, dense, op.result.type)]
        if name in ("sparse_tensor.convert", "sparse_tensor.reorder_coo"):
            return [converted(router, op, op.operands[0], op.result.type)]
        if name == "sparse_tensor.assemble":
            return [assemble.assembled(op, router.name(op, "check"))]
        if name == "sparse_tensor.disassemble":
            return assemble.disassembled(op)
        if name == "sparse_tensor.load" and insert.is_list(op.operands[0].type):
            return [insert.from_list(op)]
        if name == "tensor.insert":
            obstacle = "it copies all entries for each that it inserts"
            router.record_host(op.location, "insert", obstacle)
            return [insert.inserted(op)]
        if name == "tensor.extract":
            tensor, *indices = op.operands
            return [extract.element_at(self._on_host(tensor), [*map(Scalar, indices)]).value]
        if name == "sparse_tensor.extract_value":
            values = self._on_host(op.operands[0]).values
            return [iterate.value_at(op.operands[1], values).value]
        if data_movement.can_move(op):
            return [construct(*data_movement.move(op), op.result.type)]
        return None if (answer := queries.answer(op)) is None else [answer]

    def _on_host(self, tensor: ir.Value) -> SparseTensor:
        """Copies are made once, at the tensor's definition, however often it is read."""
        if tensor not in self._host_copies:
            with rewrite.after_definition(tensor):
                self._host_copies[tensor] = SparseTensor.of(tensor).on_host()
        return self._host_copies[tensor]

    def _on_dense_copies(self, op: ir.Operation) -> list[ir.Operation]:
        self._router.record_dense(op, f"`{op.name}` has no form for sparse tensors")
        with rewrite.before(op):
            for index, value in enumerate(op.operands):
                if is_sparse(value.type):
                    op.operands[index] = converted(self._router, op, value, dense_type(value.type))
        sparse = [result for result in op.results if is_sparse(result.type)]
        return [op, *(compute_as(result, dense_type(result.type)) for result in sparse)]


def _is_lowered(op: ir.Operation) -> bool:
    return len(op.results) == 1 and (has_parts(op.result) or is_empty(op.result))


def _refuse_in_kernel(launch: ir.Operation) -> None:
    if (inner := next(filter(touches_sparse, rewrite.find(launch)), None)) is not None:
        help = "take its arrays outside, with `sparse_tensor.values` and the like"
        raise BuildError("a kernel cannot use a sparse tensor itself", at=inner, help=help)


def _through_list(op: ir.Operation) -> list[ir.Operation]:
    """A file is read as a list of entries. Gives the conversion from that."""
    type = (op.result if len(op.results) else op.operands[0]).type
    element = str(type.element_type)
    if element not in (*_FILE_ELEMENTS, "complex<f32>", "complex<f64>"):
        help = "convert between this and a tensor of " + ", ".join(_FILE_ELEMENTS)
        raise BuildError(f"a file cannot hold a sparse tensor of {element}", at=op, help=help)
    return [compute_as(op.result, coo_type(type))] if len(op.results) else []

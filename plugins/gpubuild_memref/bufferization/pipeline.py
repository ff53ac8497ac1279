"""From tensors to buffers.

MLIR's one-shot bufferization decides what is done in place. It sees only function bodies:
`boundaries` converts signatures and calls, and `deallocation` frees the buffers.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, analysis, rewrite
from gpubuild.api.kernel import TENSOR_BUFFER, WAS_AFFINE
from gpubuild_memref.bufferization import boundaries
from gpubuild_memref.bufferization.copy_kernels import copy_in_kernels, mark_user_copies
from gpubuild_memref.bufferization.deallocation import free_buffers, mark_user_buffers
from gpubuild_memref.bufferization.input_reuse import SUBSET_WRITES, overwrite_dead_input
from gpubuild_memref.ir import buffers

_GLOBALS = ("memref.global", "ml_program.global")
# Past this many elements, filling a buffer on the device beats storing and uploading a splat.
_LARGEST_STORED_SPLAT = 64
_MAX_USERS = 8


def bufferize_functions(source: Source, functions: list[ir.Operation], reference: bool) -> None:
    """In the `reference` build, each write to a tensor goes to a copy, and nothing is folded."""
    module, symbols = source.module.operation, analysis.Symbols()
    for function in functions:
        _prepare(function, reference)
        mark_user_copies(function)
        boundaries.wrap(function, symbols)
        mark_user_buffers(function, symbols)
    state = [rewrite.symbol_name(op) for op in rewrite.find(module, "ml_program.global")]
    if rewrite.find(module, *SUBSET_WRITES) and not reference:
        rewrite.run_passes(module, "eliminate-empty-tensors")
    _run_one_shot(module, reference)
    rewrite.refuse_leftovers(
        source,
        module,
        lambda op: op.name not in buffers.CONVERSIONS and buffers.uses_tensors(op),
        "works on a tensor, and gpubuild cannot give it a buffer",
        help="write it with the linalg and tensor dialects, or lower it in the transform stage",
    )
    if source.diagnostics:
        return
    for function in functions:
        free_buffers(function)
        # A slice that was computed in place leaves a copy onto itself, which shows only after CSE.
        if not reference:
            rewrite.run_passes(function, "canonicalize", "cse", "canonicalize")
        copy_in_kernels(function)
        for op in rewrite.find(function, "memref.alloc"):
            TENSOR_BUFFER.set(op)
    if state:
        _mark_state(module, state)


def _mark_state(module: ir.Operation, names: list[str]) -> None:
    """The buffer of a model's mutable global goes to no function, so it overlaps no argument."""
    marked = {
        name: op
        for name, op in rewrite.symbols_in(module).items()
        if name in names and "constant" not in op.attributes and not rewrite.is_public(op)
    }
    reads = rewrite.find(module, "memref.get_global")
    for op in (*marked.values(), *(op for op in reads if op.attributes["name"].value in marked)):
        TENSOR_BUFFER.set(op)


def _run_one_shot(module: ir.Operation, reference: bool) -> None:
    """MLIR takes for a constant any global with its value and alignment, even a mutable one.

    So where there are globals, the constants alone are aligned to 1 byte while it runs.
    """
    has_globals = any(op.name in _GLOBALS for op in rewrite.symbols_in(module).values())
    if has_globals:
        _drop_byte_alignment(module)
    options = f"allow-return-allocs-from-loops allow-unknown-ops buffer-alignment={has_globals:d}"
    options += " copy-before-write" * reference
    rewrite.run_passes(module, f"one-shot-bufferize{{{options}}}")
    if has_globals:
        _drop_byte_alignment(module)


def _drop_byte_alignment(module: ir.Operation) -> None:
    for op in rewrite.find(module, "memref.global", "memref.alloc"):
        if "alignment" in op.attributes and op.attributes["alignment"].value == 1:
            del op.attributes["alignment"]


def _prepare(function: ir.Operation, reference: bool) -> None:
    """Rewrite what one-shot bufferization would refuse, or get wrong, or do at a cost."""
    if rewrite.find(function, "cf.br", "cf.cond_br", "cf.switch"):
        rewrite.run_passes(function, "lift-cf-to-scf")
    if any(map(buffers.uses_tensors, rewrite.find(function, "affine.for", "affine.if"))):
        _lower_affine(function)
    ops = rewrite.find(function)
    has_kernels = function.name == "func.func" and any(op.name == "linalg.yield" for op in ops)
    for op in ops:
        if op.name == "bufferization.dealloc_tensor":
            op.erase()
        elif op.name == "linalg.generic" and not reference:
            overwrite_dead_input(op)
        elif op.name == "tensor.extract" and op.parent == function and has_kernels:
            boundaries.extract_via_copy(op)
        elif len(op.results) == 1 and isinstance(op.result.type, ir.RankedTensorType):
            with rewrite.before(op):
                if op.name == "ub.poison":
                    rewrite.replace_op(op, [_empty(op.result.type)])
                elif op.name == "tensor.empty":
                    _unshare(op)
                elif op.name == "arith.constant":
                    _fill_if_splat(op)


def _lower_affine(function: ir.Operation) -> None:
    """Each loop keeps a tag that says that it was affine, and so may still become a kernel."""
    for loop in rewrite.find(function, "affine.for"):
        WAS_AFFINE.set(loop)
    rewrite.lower_affine(function)


def _unshare(empty: ir.Operation) -> None:
    """The analysis compares all users of one empty tensor with each other, in cubic time."""
    uses = rewrite.uses_of(empty.result)
    for user, operand in uses if len(uses) > _MAX_USERS else ():
        place = rewrite.op_in(empty.block, user) or empty
        user.operands[operand] = empty.clone(ir.InsertionPoint(place)).operation.result


def _fill_if_splat(constant: ir.Operation) -> None:
    type = constant.result.type
    if not isinstance(type.element_type, ir.IntegerType | ir.FloatType | ir.IndexType):
        return
    if isinstance(type.element_type, ir.IntegerType) and not type.element_type.is_signless:
        return
    value = constant.attributes["value"]  # the bindings cannot give one of complex numbers
    is_splat = isinstance(value, ir.DenseElementsAttr) and value.is_splat
    if not is_splat or len(value) <= _LARGEST_STORED_SPLAT:
        return
    scalar = rewrite.create(
        "arith.constant", (), [type.element_type], value=value.get_splat_value()
    )
    rewrite.replace_op(constant, [rewrite.filled(_empty(type), scalar.result)])


def _empty(type: ir.Type) -> ir.Value:
    return rewrite.empty_tensor(type, lambda axis: 0)

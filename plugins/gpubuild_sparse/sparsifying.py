"""What MLIR's sparsifier does for us: general loops, conversion, files and printing."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_sparse.expressions import Array, Number, loop
from gpubuild_sparse.parallel import LOOPS, Nest, is_inserted_into
from gpubuild_sparse.parts import hand_over, is_joined, joined, parts_of, shielded, take_over
from gpubuild_sparse.storage import NONUNIQUE, Storage, is_slice, is_sparse, touches_sparse
from gpubuild_sparse.structured import body_of, copied, is_empty

INSERTIONS = ("tensor.insert", "sparse_tensor.compress", "sparse_tensor.expand")
_STILL_BUILDING = (*INSERTIONS, "sparse_tensor.foreach", "scf.for", "scf.while", "scf.if")
_ALIASES = ("sparse_tensor.reorder_coo", "sparse_tensor.reinterpret_map", "tensor.cast")
_VISITORS = ("sparse_tensor.convert", "sparse_tensor.foreach", "sparse_tensor.concatenate")
_ZEROS_MATTER = ("arith.mul", "arith.andi", "arith.min", "arith.max")
_DIALECTS = ("affine", "bufferization", "complex", "linalg", "llvm", "math", "scf", "vector")
_OWN = "gpubuild.own"
_OPTIONS = "enable-runtime-library=false"


def bridge(op: ir.Operation) -> None:
    """Give `op` the sparsifier's form of its sparse operands, and take its results back."""
    is_generic = op.name == "linalg.generic"
    first_output = len(op.operands) - len(op.results) if is_generic else len(op.operands)
    on_host = not is_generic or is_inserted_into(op.operands[first_output])
    if is_generic:
        _refuse_partial_reduction(op)
        _refuse_disorder(op)
    if op.name in INSERTIONS or (is_generic and on_host):
        _refuse_structured(op)
    frees = op.name not in _ALIASES
    if op.name == "tensor.cast" and not is_joined(op.operands[0]):
        return  # of a tensor that is still being built
    with rewrite.before(op):
        for index, value in enumerate(op.operands):
            if is_sparse(value.type) and is_joined(value):
                if op.name in INSERTIONS or op.name.startswith("scf."):
                    message = (
                        "entries can be inserted only into a sparse tensor that is being built"
                    )
                    help = "go from `tensor.empty` to `sparse_tensor.load` within one function"
                    raise BuildError(message, at=op, help=help)
                parts, rank = parts_of(value), value.type.rank
                if on_host:  # which can read a copy even of device memory
                    parts[rank:] = map(copied, parts[rank:])
                elif index >= first_output:
                    parts[-1], frees = copied(parts[-1]), False
                type = _as_unique(value.type) if op.name in _VISITORS else value.type
                op.operands[index] = hand_over(Storage.of(type), parts)
            elif is_sparse(value.type) and is_empty(value) and index >= first_output:
                op.operands[index] = value.owner.operation.clone().operation.result
            elif index >= first_output and not is_sparse(value.type):
                op.operands[index] = copied(value)
            elif op.name == "sparse_tensor.convert" and not _is_literal(value):
                # MLIR would fold it into a linalg op that makes `value`, which stores zeros too.
                op.operands[index] = value if is_sparse(value.type) else copied(value)
    if op.name in _STILL_BUILDING or (len(op.results) == 1 and is_empty(op.result)):
        return
    with rewrite.after(op):
        for result in op.results:
            if is_sparse(result.type) and not is_slice(result.type):
                uses = [(use.owner.operation, use.operand_number) for use in result.uses]
                whole = joined(take_over(result, frees=frees), result.type)
                for user, index in uses:
                    user.operands[index] = whole


def sparsify(module: ir.Operation) -> list[tuple[ir.Location, str | None]]:
    """Lower what `bridge` has seen. Returns each computation, and why it stays on the host."""
    for dialect in _DIALECTS:  # the passes make ops of some that they do not load
        ir.Context.current.get_dialect_descriptor(dialect)
    _mark(module, "bufferization.to_buffer", "bufferization.to_tensor")
    rewrite.run_passes(module, "pre-sparsification-rewrite", "sparse-reinterpret-map")
    computations = _make_loops(module)
    _mark(module, "linalg.fill")
    for op in rewrite.find(module, "bufferization.to_tensor"):
        if _OWN not in op.attributes and not is_sparse(op.result.type):  # of `bridge`'s copy
            op.attributes["restrict"] = op.attributes["writable"] = ir.UnitAttr.get()
            with rewrite.after((buffer := op.operands[0]).owner.operation):
                view = shielded(buffer)
            buffer.replace_all_uses_except(view, view.owner.operation)
    rewrite.run_passes(
        module,
        "func.func(stage-sparse-ops)",
        f"lower-sparse-ops-to-foreach{{{_OPTIONS} enable-convert=true}}",
        "sparse-reinterpret-map{scope=except-generic}",
        "func.func(lower-sparse-foreach-to-scf,loop-invariant-code-motion)",
        "sparse-tensor-codegen{create-sparse-deallocs=true}",
        "sparse-buffer-rewrite",
        "reconcile-unrealized-casts",
        "canonicalize",
        "sparse-storage-specifier-to-llvm",
    )
    for op in rewrite.find(module):
        if _OWN in op.attributes:
            del op.attributes[_OWN]
        elif op.name == "bufferization.to_buffer" and not _is_written(op.result):
            op.attributes["read_only"] = ir.UnitAttr.get()
        elif op.name == "linalg.fill" and not len(op.results) and op.operands[1].type.rank == 1:
            _fill_on_host(op)
    return computations


def _refuse_partial_reduction(op: ir.Operation) -> None:
    """MLIR brings in the zeros that are not stored only when the result is one number."""
    last = rewrite.defining_op(body_of(op)[-1].operands[0])
    if len(op.operands) != 2 or last is None or not last.name.startswith(_ZEROS_MATTER):
        return
    reduces = "reduction" in str(op.attributes["iterator_types"])
    if (
        reduces
        and set(last.operands) == set(op.regions[0].blocks[0].arguments)
        and op.result.type.rank
    ):
        message = f"a sparse tensor can be reduced by `{last.name}` only to a single number"
        help = "`sparse_tensor.reduce` reduces the stored entries alone, along any axis"
        raise BuildError(message, at=op, help=help)


def _refuse_disorder(op: ir.Operation) -> None:
    """MLIR's loops pass over an entry that repeats, and merge levels as if they were sorted."""
    sparse = [value for value in op.operands if is_sparse(value.type)]
    for value in sparse:
        levels = Storage.of(value.type, op).levels
        is_merged = len(sparse) > 1 or not all(level.unique for level in levels)
        if not levels[-1].unique or (is_merged and not all(level.ordered for level in levels)):
            message = "this computation needs coordinates that are sorted and do not repeat"
            help = "give it a format with no `nonordered` level, whose last is not `nonunique`"
            raise BuildError(message, at=op, help=help)


def _refuse_structured(op: ir.Operation) -> None:
    """MLIR would leave a group short of its two entries."""
    for type in filter(is_sparse, op.results.types):
        if Storage.of(type, op).levels[-1].format == "structured":
            help = "build it in another format, and convert that"
            raise BuildError("entries cannot be inserted into a 2:4 matrix", at=op, help=help)


def _as_unique(type: ir.Type) -> ir.Type:
    """So that MLIR visits each entry, and does not pass over those that repeat."""
    from mlir._mlir_libs._mlirDialectsSparseTensor import EncodingAttr

    if Storage.of(type).levels[-1].unique:
        return type
    old = EncodingAttr(type.encoding)
    *outer, last = map(int, old.lvl_types)
    levels = [*outer, last & ~NONUNIQUE]
    new = EncodingAttr.get(levels, old.dim_to_lvl, old.lvl_to_dim, old.pos_width, old.crd_width)
    return ir.RankedTensorType.get(type.shape, type.element_type, new)


def _is_literal(value: ir.Value) -> bool:
    op = rewrite.defining_op(value)
    return op is not None and op.name == "arith.constant"


def _make_loops(module: ir.Operation) -> list[tuple[ir.Location, str | None]]:
    generics = [op for op in rewrite.find(module, "linalg.generic") if touches_sparse(op)]
    for index, op in enumerate(generics):  # its loops are known by its location
        op.location = ir.Location.name(f"sparse{index}", op.location)
    nests = [(op.location, Nest.of(op)) for op in generics]
    rewrite.run_passes(module, f"sparsification{{{_OPTIONS}}}")
    computations = []
    for location, nest in nests:
        made = [op for op in rewrite.find(module) if op.location == location]
        if any(op.name == "linalg.generic" for op in made):
            message = "MLIR's sparsifier cannot turn this computation into loops"
            help = (
                "a sparse result must start from `tensor.empty`, in an order that fits its inputs"
            )
            raise BuildError(message, at=location, help=help)
        loops = [op for op in made if op.name in LOOPS and op.parent.location != location]
        computations.append((location, nest.parallelize(loops)))
    return computations


def _mark(module: ir.Operation, *names: str) -> None:
    for op in rewrite.find(module, *names):
        op.attributes[_OWN] = ir.UnitAttr.get()


def _is_written(buffer: ir.Value) -> bool:
    for use in buffer.uses:
        user = use.owner.operation
        if (
            user.name != "bufferization.to_tensor"
            and rewrite.access_of(user, use.operand_number)[1]
        ):
            return True
        if any(rewrite.is_memref(view.type) and _is_written(view) for view in user.results):
            return True
    return False


def _fill_on_host(fill: ir.Operation) -> None:
    """Insertion fills a few elements at a time, and each fill would become a kernel."""
    value, array = Number(fill.operands[0]), Array(fill.operands[1])
    with rewrite.before(fill):
        loop((0, array.size(), 1), lambda at: array.store(value, at))
    fill.erase()

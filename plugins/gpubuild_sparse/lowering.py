"""The walk that takes every sparse tensor out of a source."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, Route, Source, position_of, rewrite
from gpubuild_sparse import entrywise, flattening, queries, sparsifying
from gpubuild_sparse.assembling import assemble
from gpubuild_sparse.options import Options
from gpubuild_sparse.parts import is_joined, size_of
from gpubuild_sparse.products import recognise
from gpubuild_sparse.routing import Router
from gpubuild_sparse.storage import Storage, is_sparse, is_sparse_op, touches_sparse
from gpubuild_sparse.structured import generalized, is_empty, is_structured, is_zero

_ALLOW = 'set stage.sparse.host-work = "allow" if that is what you want'


def lower_sparse(source: Source, options: Options) -> None:
    module, router = source.module.operation, Router(source, options)
    for function in rewrite.symbols_in(module).values():
        if function.name == "func.func" and any(map(touches_sparse, rewrite.find(function))):
            if rewrite.find(function, "cf.br", "cf.cond_br", "cf.switch"):
                rewrite.run_passes(function, "lift-cf-to-scf")
            _uncast_empties(function)
            flattening.flatten_function(function)
            _lower_inside(function, router, is_building=False)
    for op in reversed(rewrite.find(module)):
        is_stand_in = len(op.results) == 1 and (is_joined(op.result) or is_empty(op.result))
        if is_stand_in and not rewrite.users(op.result):
            op.erase()
    if any(map(is_sparse_op, rewrite.find(module))):
        for location, obstacle in sparsifying.sparsify(module):
            _report(source, options, location, obstacle)
    problem = "works on a sparse tensor in a way that gpubuild cannot build"
    rewrite.refuse_leftovers(source, module, is_sparse_op, problem)


def _uncast_empties(function: ir.Operation) -> None:
    """Canonicalization puts a cast after one whose sizes it knows, which would hide it."""
    for op in rewrite.find(function, "tensor.cast"):
        source, type = op.operands[0], op.result.type
        if is_sparse(type) and is_empty(source):
            with rewrite.before(op):
                rewrite.replace_op(op, [_empty_like(source, type)])


def _report(source: Source, options: Options, at: ir.Location, obstacle: str | None) -> None:
    route = "kernels" if obstacle is None else "host"
    source.routes.append(Route("loops", route, obstacle or "", position_of(at)))
    message = f"this sparse computation runs on the host, because {obstacle}"
    if obstacle is not None and options.host_work == "error":
        source.report(BuildError(message, at=at, help=_ALLOW))
    elif obstacle is not None and options.host_work == "warn":
        source.warn(message, at=at, help=_ALLOW)


def _lower_inside(outer: ir.Operation, router: Router, *, is_building: bool) -> None:
    """With `is_building`, `outer` carries a tensor that entries are being inserted into."""
    blocks = [block for region in outer.regions for block in region.blocks]
    for op in [view.operation for block in blocks for view in block.operations]:
        if op.name == "gpu.launch" and (
            inner := next(filter(touches_sparse, rewrite.find(op)), None)
        ):
            help = "take its arrays outside, with `sparse_tensor.values` and the like"
            raise BuildError("a kernel cannot use a sparse tensor itself", at=inner, help=help)
        if op.name == "arith.constant" and is_sparse(op.result.type):
            op = _as_conversion(op)
        if not touches_sparse(op) or (len(op.results) == 1 and is_joined(op.result)):
            _lower_inside(op, router, is_building=False)
        elif op.name == "func.constant":
            op.result.set_type(flattening.flat_types([op.result.type], op)[0])
        elif op.name in flattening.ENDS and not is_building:
            flattening.flatten(op)
        elif op.name in flattening.CARRIERS and not _builds(op):
            _lower_inside(flattening.flatten(op), router, is_building=False)
        elif op.name == "bufferization.dealloc_tensor":
            op.erase()
        elif op.name in ("tensor.extract", "vector.transfer_read", "tensor.insert_slice"):
            help = "use `sparse_tensor.foreach`, or convert it to a dense tensor first"
            raise BuildError(f"`{op.name}` cannot reach into a sparse tensor", at=op, help=help)
        elif is_structured(op):
            _lower_computation(op, router)
        elif not _lower_on_parts(op, router):
            sparsifying.bridge(op)
            _lower_inside(op, router, is_building=True)


def _as_conversion(constant: ir.Operation) -> ir.Operation:
    type = constant.result.type
    plain = ir.RankedTensorType.get(type.shape, type.element_type)
    value = str(constant.attributes["value"]).replace(str(type), str(plain))
    with rewrite.before(constant):
        dense = rewrite.create("arith.constant", (), [plain], value=value).result
        conversion = rewrite.create("sparse_tensor.convert", [dense], [type])
    rewrite.replace_op(constant, [conversion.result])
    return conversion


def _builds(op: ir.Operation) -> bool:
    insertions = filter(touches_sparse, rewrite.find(op, *sparsifying.INSERTIONS))
    return any(True for _ in insertions) and not rewrite.find(op, "sparse_tensor.load")


def _lower_computation(op: ir.Operation, router: Router) -> None:
    _forget_unread_output(op)
    product = recognise(op)
    if product is not None and router.can_place(product):
        with rewrite.after(op):
            router.place(op, product)
        return
    if op.name == "linalg.fill" and _is_zero_fill(op):
        rewrite.replace_op(op, [op.operands[1]])
        return
    router.refuse_without_library(op)
    with rewrite.before(op):
        router.check_sizes(op)
    if (pattern := entrywise.pattern_of(op)) is None:
        sparsifying.bridge(generalized(op))
        return
    router.note(op, f"entrywise {Storage.of(op.result.type).about.format}", "kernels")
    with rewrite.after(op):
        entrywise.rewrite_on_values(op, pattern, router.name(op, "locate"))


def _forget_unread_output(op: ir.Operation) -> None:
    """An elementwise op may name any tensor for its shape; the sparsifier needs an empty one."""
    last, old = len(op.operands) - 1, list(op.regions[0].blocks[0].arguments)[-1]
    out = op.operands[last]
    if is_sparse(out.type) and is_joined(out) and not rewrite.users(old):
        with rewrite.before(op):
            op.operands[last] = _empty_like(out, out.type)


def _empty_like(tensor: ir.Value, type: ir.Type) -> ir.Value:
    sizes = [size_of(tensor, axis).value for axis in range(type.rank) if type.is_dynamic_dim(axis)]
    return rewrite.create("tensor.empty", sizes, [type]).result


def _is_zero_fill(fill: ir.Operation) -> bool:
    return is_empty(fill.operands[1]) and is_zero(fill.operands[0])


def _lower_on_parts(op: ir.Operation, router: Router) -> bool:
    with rewrite.after(op):
        if op.name == "sparse_tensor.assemble":
            assemble(op, router.name(op, "check"))
            return True
        if op.name == "sparse_tensor.convert" and not is_sparse(op.operands[0].type):
            storage = Storage.of(op.result.type, op)
            if (
                storage.about.format == "2:4"
                and op.operands[0].type.element_type == storage.type.element_type
            ):
                router.compress(op, storage)
                return True
        return queries.answer(op)

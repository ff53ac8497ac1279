"""Fusion on tensors.

MLIR's pass fuses a producer into its one consumer whatever that costs, and reshapes any linalg op.
So it runs between fences: opaque ops on the edges that must stay, which are removed afterwards.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, frozen, option, rewrite
from gpubuild_transform.inlining import inline_tensor_functions
from gpubuild_transform.structured import PRODUCT, PURE_OPS, is_product, is_sparse, rereads

_GENERIC = "linalg.generic"
_NAMED = frozenset(
    f"linalg.{name}"
    for name in (
        *("abs", "add", "broadcast", "ceil", "copy", "div", "div_unsigned", "elementwise", "erf"),
        *("exp", "floor", "log", "map", "max", "min", "mul", "negf", "powf", "reciprocal"),
        *("reduce", "round", "rsqrt", "select", "sqrt", "square", "sub", "tanh", "transpose"),
    )
)
_RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast")
_FENCE = "gpubuild.fence"
_FUSABLE = "gpubuild.fusable"

# What a producer may cost and still be computed again at each read: a load and a little arithmetic.
_LOAD, _CHEAP, _EXPENSIVE = 4, 7, 100
_FREE_OPS = ("linalg.yield", "linalg.index", "arith.constant")
_SLOW_OPS = ("arith.div", "arith.rem", "arith.ceildiv", "arith.floordiv")

_FUSE = "linalg-fuse-elementwise-ops"
_RESOLVE_SHAPES = "resolve-ranked-shaped-type-result-dims"  # a `tensor.dim` counts as a user


@frozen
class FusionOptions:
    fuse: bool = option(True, "Fuse elementwise ops with each other, and with products.")


def fuse(source: Source, options: FusionOptions) -> None:
    """Fuse elementwise chains on tensors, their ends into reductions, and both around products."""
    module = source.module.operation
    if not options.fuse:
        return
    inline_tensor_functions(module)
    for function in rewrite.symbols_in(module).values():
        ops = rewrite.find(function) if function.name == "func.func" else []
        for op in ops:
            # Only the host can tell whether memrefs overlap, so `derive-kernels` does the rest.
            if op.name.startswith("linalg.") and not len(op.results) and is_product(op):
                op.attributes[_FUSABLE] = ir.UnitAttr.get()
        if any(map(_is_structured, ops)):
            _fuse_in(function)


def _fuse_in(function: ir.Operation) -> None:
    rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
    for op in rewrite.find(function, *_NAMED):
        if _is_structured(op) and not is_sparse(op):
            rewrite.generalize(op)
    ops = rewrite.find(function)
    gathers = any(op.name == "tensor.extract" for op in ops)
    if gathers and not _borrows(ops):
        from gpubuild_transform.sinking import sink_extracts

        sink_extracts(function)
        ops = rewrite.find(function)
    has_products = any(_is_structured(op) and is_product(op) for op in ops)
    if has_products := has_products and _can_move_reads(function, ops):
        from gpubuild_transform import products

        products.absorb_operands(function)
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
    for op in reversed(rewrite.find(function, _GENERIC, "linalg.fill")):
        if _is_structured(op) and _only_moves(op):
            _give_each_user_its_own(op)
    _put_up_fences(function)
    rewrite.run_passes(function, _FUSE)
    _erase_fused_producers(function)
    while True:  # Each round may free a producer of its last other user.
        rewrite.run_passes(function, _RESOLVE_SHAPES, _FUSE)
        if not _erase_fused_producers(function):
            break
    fences = rewrite.find(function, "builtin.unrealized_conversion_cast", "vector.print")
    for op in reversed(fences):
        if _FENCE in op.attributes:
            rewrite.replace_op(op, list(op.operands)[: len(op.results)])
    rewrite.run_passes(function, "canonicalize")
    if gathers and _can_move_reads(function, rewrite.find(function)):
        from gpubuild_transform.forwarding import forward_elements

        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
        forward_elements(function)
    if has_products:
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")
        products.absorb_tails(function)
        rewrite.run_passes(function, _RESOLVE_SHAPES, "canonicalize")


def _can_move_reads(function: ir.Operation, ops: list[ir.Operation]) -> bool:
    """Whether no memref under a tensor can change between the first linalg op and the last."""
    if not _borrows(ops):
        return True
    parts = [rewrite.find(op.operation) for b in function.regions[0].blocks for op in b.operations]
    working = [number for number, part in enumerate(parts) if any(map(_is_structured, part))]
    between = (op for part in parts[working[0] : working[-1] + 1] for op in part)
    return len(function.regions[0].blocks) == 1 and not any(map(_may_write, between))


def _borrows(ops: list[ir.Operation]) -> bool:
    return any(op.name == "bufferization.to_tensor" for op in ops)


def _may_write(op: ir.Operation) -> bool:
    return op.name == "func.call" or _takes_memrefs(op)


def _erase_fused_producers(function: ir.Operation) -> bool:
    """The pass leaves behind those with an assertion, which their consumer now makes too."""
    erased = False
    for op in reversed(rewrite.find(function, _GENERIC)):
        is_unused = not any(map(rewrite.users, op.results)) and not _takes_memrefs(op)
        if is_unused and _only_holds(op, (*PURE_OPS, "cf.assert")):
            op.erase()
            erased = True
    return erased


def _is_structured(op: ir.Operation) -> bool:
    """Whether `op` is a linalg op on tensors."""
    return op.name.startswith("linalg.") and len(op.results) > 0 and len(op.regions) > 0


def _only_moves(op: ir.Operation) -> bool:
    """Whether `op` is a fill, a broadcast or a transpose."""
    return (
        len(op.results) == 1
        and len(op.operands) <= 2
        and len(op.regions[0].blocks[0].operations) == 1
        and (op.name != _GENERIC or _is_parallel(op))
        and not is_sparse(op)
    )


def _is_parallel(generic: ir.Operation) -> bool:
    return "reduction" not in str(generic.attributes["iterator_types"])


def _give_each_user_its_own(op: ir.Operation) -> None:
    """A copy fuses away, or is the buffer that its user accumulates in."""
    uses = [(use.owner.operation, use.operand_number) for use in op.result.uses]
    for user, index in uses if len(uses) > 1 else ():
        if _is_structured(user) and user.block == op.block:
            is_output = index >= len(user.operands) - len(user.results)
            if is_output or (user.name == _GENERIC and not _is_fixed(user)):
                # Only a fill can move: it reads no tensor that may have changed on the way.
                place = ir.InsertionPoint(user if op.name == "linalg.fill" else op)
                user.operands[index] = op.clone(ip=place).operation.result


def _is_fixed(op: ir.Operation) -> bool:
    """Whether later stages must find this linalg op as it is."""
    if op.name != _GENERIC:
        return bool(op.name != "linalg.fill")
    return PRODUCT in op.attributes or is_sparse(op) or is_product(op)


def _put_up_fences(function: ir.Operation) -> None:
    ops = rewrite.find(function)
    # A tensor over a memref is only good until the memref changes, so no read may move past that.
    borrows = _borrows(ops)
    producers: dict[ir.Value, tuple[int, int]] = {}  # the cost of an element, and the epoch
    epoch = 0
    for op in ops:
        if op.name == _GENERIC and not len(op.results) and not _takes_memrefs(op):
            _pin_arguments(op)  # it is there for its assertions alone
        elif not _is_structured(op):
            epoch += borrows and _may_write(op)
        elif _is_fixed(op) or _has_effects(op):
            _isolate(op)
        elif op.name == _GENERIC:
            cost = _cost_of_body(op)
            for index in range(len(op.operands) - len(op.results)):
                value = _before_reshapes(op.operands[index])
                inner, made_in = producers.get(value, (_LOAD, epoch))
                if value in producers:
                    repeats = rereads(op, index) or value.owner.operation.block != op.block
                    if made_in != epoch or (repeats and inner > _CHEAP):
                        _fence_operand(op, index)
                        inner = _LOAD
                cost += inner
            if _is_parallel(op):
                producers |= dict.fromkeys(op.results, (cost, epoch))


def _before_reshapes(value: ir.Value) -> ir.Value:
    while (op := rewrite.defining_op(value)) is not None and op.name in _RESHAPES:
        value = op.operands[0]
    return value


def _body(op: ir.Operation) -> list[ir.Operation]:
    return rewrite.find(op)[:-1]


def _takes_memrefs(op: ir.Operation) -> bool:
    return op.name != "bufferization.to_tensor" and any(
        rewrite.is_memref(value.type) for value in op.operands
    )


def _has_effects(op: ir.Operation) -> bool:
    """Whether `op` must run where it stands. An assertion may move along with a used result."""
    allowed = (*PURE_OPS, "cf.assert") if any(map(rewrite.users, op.results)) else PURE_OPS
    return _takes_memrefs(op) or not _only_holds(op, allowed)


def _only_holds(op: ir.Operation, prefixes: tuple[str, ...]) -> bool:
    return all(inner.name.startswith(prefixes) for inner in _body(op))


def _cost_of_body(generic: ir.Operation) -> int:
    def cost(name: str) -> int:
        if name in _FREE_OPS:
            return 0
        if name == "tensor.extract":
            return _LOAD
        return 1 if name.startswith("arith.") and not name.startswith(_SLOW_OPS) else _EXPENSIVE

    return sum(cost(op.name) for op in _body(generic))


def _isolate(op: ir.Operation) -> None:
    for index, value in enumerate(op.operands):
        if isinstance(value.type, ir.RankedTensorType):
            _fence_operand(op, index)
    with rewrite.after(op):
        for result in op.results:
            fenced = _fence(result)
            result.replace_all_uses_except(fenced, fenced.owner.operation)
        # An op with effects stays even if nothing uses its results, so something must seem to.
        _pin(_fence(op.results[0], ir.IndexType.get()))
    if op.name == _GENERIC and is_sparse(op):
        # A sparse op keeps parts of its outputs even if it never reads them, so it must seem to.
        _pin_arguments(op)


def _pin_arguments(generic: ir.Operation) -> None:
    body = generic.regions[0].blocks[0]
    with ir.InsertionPoint.at_block_begin(body), generic.location:
        for argument in body.arguments:
            _pin(argument)


def _pin(scalar: ir.Value) -> None:
    """A use that no pass removes."""
    rewrite.create("vector.print", [scalar]).attributes[_FENCE] = ir.UnitAttr.get()


def _fence_operand(op: ir.Operation, index: int) -> None:
    with rewrite.before(op):
        op.operands[index] = _fence(op.operands[index])


def _fence(value: ir.Value, type: ir.Type | None = None) -> ir.Value:
    # With one operand, a cast to the same type would fold away.
    operands = [value, rewrite.constant(0)]
    fence = rewrite.create("builtin.unrealized_conversion_cast", operands, [type or value.type])
    fence.attributes[_FENCE] = ir.UnitAttr.get()
    return fence.result

"""Telling the runtime when the host is about to use a buffer.

Device work is only enqueued, and its results stay on the device, until then. One call covers a
whole loop nest, and all later uses up to the next op that may start device work.
"""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import HostCode, analysis, rewrite
from gpubuild.api.analysis import Role
from gpubuild_runtime_calls.call_builder import Runtime, is_runtime_call
from gpubuild_runtime_calls.ops.tensor_maps import CREATE

READS, WRITES, PERHAPS, FOREIGN = 1, 2, 4, 8

_CALLS = ("func.call", "llvm.call", "func.call_indirect", "llvm.invoke")
_RUNTIME_OPS = ("gpu.", "async.", "func.", "builtin.", "memref.copy", CREATE)
"""The runtime or a callee sees to the memrefs of these."""
_ADDRESS = "memref.extract_aligned_pointer_as_index"
_REACHABLE = "gpubuild.reachable"  # on that op, which then gives 0 for memory that the host lacks

_QUESTIONS = {"gb_sparse_has", "gb_take_unchecked_indices"}
"""Functions of the runtime that host code may declare, and that have no need to wait."""

_ACCESSES = {
    Role.READ: READS,
    Role.WRITE: WRITES,
    Role.UPDATE: READS | WRITES,
    Role.UNKNOWN: READS | WRITES,
}

_Touch = tuple[ir.Value | None, int]
"""A memref, or None for whatever a pointer may reach; and the kind of access."""


def mark_touches(host: HostCode) -> None:
    """Call `gb_touch` before the host reads or writes a buffer, outside loops where possible."""
    module = host.module.operation
    if rewrite.find(module, "memref.realloc"):
        rewrite.run_passes(module, "expand-realloc")
    runtime, ops = Runtime(module), rewrite.find(module)
    foreign = _foreign_calls(ops, host.foreign - _QUESTIONS)
    active = _active(module, ops, host.foreign)

    plans = [places for op in ops for t in _touches(op) if (places := _places(op, t, active))]
    wanted: dict[ir.Operation, list[_Touch]] = {}
    for anchor, touch in (places[-1] for places in plans):
        wanted.setdefault(anchor, []).append(touch)
    answers: dict[tuple[ir.Operation, ir.Value | None], ir.Value | None] = {}
    for block in dict.fromkeys(anchor.block for anchor in wanted):
        for anchors, (value, access) in _merged(block, wanted, active):
            with rewrite.before(anchors[0]):
                answer = _emit(runtime, value, access)
            answers.update({(anchor, value): answer for anchor in anchors})
    for places in plans:
        anchor, (value, access) = places[-1]
        if access & PERHAPS and (answer := answers[anchor, value]) is not None:
            # If the guess met device memory, the error comes where the access is certain.
            certain, touch = [place for place in places if not place[1][1] & PERHAPS][-1]
            with rewrite.before(certain):
                bit = ir.IntegerType.get_signless(1)
                with rewrite.unless(rewrite.create("arith.trunci", [answer], [bit]).result):
                    _emit(runtime, *touch)
    for question in (op for op in ops if _REACHABLE in op.attributes):
        with rewrite.before(question):
            answer = _emit(runtime, question.operands[0], PERHAPS)
            answer = rewrite.constant(1) if answer is None else answer
            rewrite.replace_op(question, [rewrite.cast("index_cast", answer, ir.IndexType.get())])
    for call in foreign:
        with rewrite.before(call):
            runtime.call("gb_settle")
            for value in call.operands:
                if rewrite.is_memref(value.type):
                    _emit(runtime, value, READS | WRITES | FOREIGN)
            if any(map(_may_point, call.operands)):
                _emit(runtime, None, 0)


def _emit(runtime: Runtime, value: ir.Value | None, access: int) -> ir.Value | None:
    """Returns whether the host can reach the memref, if that is in doubt."""
    if value is None:
        runtime.call("gb_touch_all")
    elif rewrite.byte_size(value.type.element_type) is not None:  # else no device can have it
        return runtime.on_memrefs("gb_touch", [runtime.flag(access)], [value], [runtime.i32]).result
    return None


def _callee(call: ir.Operation) -> str | None:
    return call.attributes["callee"].value if "callee" in call.attributes else None


def _foreign_calls(ops: list[ir.Operation], foreign: frozenset[str]) -> list[ir.Operation]:
    """The calls that may reach C code. An indirect one may, if a C function's address is taken."""
    keys = {"func.constant": "value", "llvm.mlir.addressof": "global_name"}
    taken = any(op.name in keys and op.attributes[keys[op.name]].value in foreign for op in ops)
    calls = (op for op in ops if op.name in _CALLS)
    return [op for op in calls if (taken if _callee(op) is None else _callee(op) in foreign)]


def _may_point(argument: ir.Value) -> bool:
    """Whether C code may reach, through its argument, memory that is not the argument itself."""
    if rewrite.is_memref(argument.type):
        return rewrite.is_memref(argument.type.element_type)
    if "ptr" in str(argument.type):
        return True
    values = [argument]
    for value in values:
        op = rewrite.defining_op(value)
        if op is not None and op.name in (_ADDRESS, "llvm.ptrtoint"):
            return True
        if op is not None and op.name.startswith(("arith.", "index.", "affine.apply")):
            values += [operand for operand in op.operands if operand not in values]
    return False


def _active(
    module: ir.Operation, ops: list[ir.Operation], foreign: frozenset[str]
) -> set[ir.Operation]:
    """The ops that may start device work, themselves or by what they hold or call."""
    symbols = rewrite.symbols_in(module)
    callers: dict[str, list[ir.Operation]] = {}
    pending = []
    for op in ops:
        name = op.name
        if name in _CALLS:
            callee = _callee(op)
            if callee is not None and not rewrite.is_declaration(symbols[callee]):
                callers.setdefault(callee, []).append(op)
            elif callee in foreign:
                if any(isinstance(value.type, ir.FunctionType) for value in op.operands):
                    pending.append(op)  # C code may call it back
            elif not is_runtime_call(op):
                pending.append(op)
        elif name == "memref.copy" or name.startswith(("gpu.", "async.")):
            pending.append(op)
    active: set[ir.Operation] = set()
    for op in pending:
        if op not in active and op != module:
            active.add(op)
            pending.append(op.parent)
            if op.name.endswith(".func"):
                pending += callers.pop(rewrite.symbol_name(op), ())
    return active


def _touches(op: ir.Operation) -> Iterator[_Touch]:
    if analysis.uses_pointers(op):
        yield None, READS | WRITES
    elif not op.name.startswith(_RUNTIME_OPS):
        for index, value in enumerate(op.operands):
            if rewrite.is_memref(value.type) and (role := analysis.role_of(op, index)) in _ACCESSES:
                yield value, _ACCESSES[role]


def _places(
    op: ir.Operation, touch: _Touch, active: set[ir.Operation]
) -> list[tuple[ir.Operation, _Touch]]:
    """The ops before which the touch can be made, innermost first; none if it needs none."""
    value, access = touch
    places = [(op, touch)]
    for outer in rewrite.ancestors(op):
        if outer in active or outer.name.endswith(".func"):
            break
        while value is not None and rewrite.is_inside(value, outer):
            origin = rewrite.defining_op(value)
            if (source := rewrite.view_source(value)) is not None:
                if origin is not None and not analysis.is_confined(origin):
                    return places  # it may reach beyond its source
                value = source
                continue
            if origin is None or origin.name not in ("memref.get_global", "memref.alloca"):
                return places
            if origin.name == "memref.alloca":
                return []  # it was made after the last device work, so no device has seen it
            origin.move_before(outer)
        # Leaving a conditional makes the touch a guess, which pays only if it also leaves a loop.
        is_counted = outer.name in analysis.LOOPS and outer.name != "scf.while"
        if is_counted or outer.name.startswith(("linalg.", "vector.mask")):
            places.append((outer, (value, access)))
        else:
            access |= PERHAPS
            if outer.name == "scf.while":
                places.append((outer, (value, access)))
    return places


def _merged(
    block: ir.Block, wanted: dict[ir.Operation, list[_Touch]], active: set[ir.Operation]
) -> list[tuple[list[ir.Operation], _Touch]]:
    """One touch of each buffer for each stretch with no device work, and the ops that it serves."""
    merged: list[tuple[list[ir.Operation], _Touch]] = []
    first: dict[ir.Value | None, int] = {}
    for view in block.operations:
        op = view.operation
        for value, access in wanted.get(op, ()):
            if value in first:
                anchors, (_, earlier) = merged[first[value]]
                both = (earlier | access) & ~PERHAPS | earlier & access & PERHAPS
                merged[first[value]] = [*anchors, op], (value, both)
            else:
                first[value] = len(merged)
                merged.append(([op], (value, access)))
        if op in active:
            first.clear()
    return merged

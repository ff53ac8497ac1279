"""Host-device coherence: a call of `gb_touch` before the host accesses a buffer.

Device work is only enqueued, and its results stay on the device, until the host touches them. A
touch is hoisted out of loops, and covers all later accesses up to the next op that may start device
work. A call of C touches its memref arguments. A bare pointer, loaded from or passed to C, touches
every buffer.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mlir import ir

from gpubuild.api import HostCode, analysis, rewrite
from gpubuild.api.analysis import Role
from gpubuild.api.kernel import HOST_REACHABLE
from gpubuild_runtime_calls.call_builder import CallBuilder, is_runtime_call
from gpubuild_runtime_calls.ops import tensor_maps

_READS, _WRITES, _PERHAPS, _FOREIGN = 1, 2, 4, 8  # as in gpubuild/calls.h
_ACCESSES = {
    Role.READ: _READS,
    Role.WRITE: _WRITES,
    Role.UPDATE: _READS | _WRITES,
    Role.UNKNOWN: _READS | _WRITES,
}

_CALLS = ("func.call", "llvm.call", "func.call_indirect", "llvm.invoke")
_RUNTIME_OPS = ("gpu.", "async.", "func.", "builtin.", "memref.copy", tensor_maps.CREATE)
"""The runtime or a callee keeps the memrefs of these coherent."""
_ADDRESS = "memref.extract_aligned_pointer_as_index"

_QUERIES = {"gb_sparse_has", "gb_take_unchecked_indices"}
"""Functions of the runtime that host code may declare, and that need not wait for the device."""


class _Touch(NamedTuple):
    before: ir.Operation
    memref: ir.Value | None
    """None for whatever a pointer may reach."""
    access: int


def mark_touches(host: HostCode) -> None:
    """Call `gb_touch` before the host reads or writes a buffer, outside loops where possible."""
    module = host.module.operation
    if rewrite.find(module, "memref.realloc"):
        rewrite.run_passes(module, "expand-realloc")
    runtime, ops = CallBuilder(module), rewrite.find(module)
    foreign_calls = _foreign_calls(ops, host.foreign - _QUERIES)
    _touch_accesses(runtime, ops, _device_work(module, ops, host.foreign))
    for query in filter(HOST_REACHABLE.is_on, ops):
        with rewrite.before(query):
            reachable = _emit(runtime, query.operands[0], _PERHAPS)
            reachable = rewrite.constant(1) if reachable is None else reachable
            rewrite.replace_op(query, [rewrite.cast("index_cast", reachable, ir.IndexType.get())])
    for call in foreign_calls:
        with rewrite.before(call):
            runtime.call("gb_settle")
            for value in call.operands:
                if rewrite.is_memref(value.type):
                    _emit(runtime, value, _READS | _WRITES | _FOREIGN)
            if any(map(_may_hold_pointer, call.operands)):
                _emit(runtime, None, 0)


def _touch_accesses(
    runtime: CallBuilder, ops: list[ir.Operation], device_work: set[ir.Operation]
) -> None:
    touches = (touch for op in ops for touch in _touches(op))
    hoistings = [found for touch in touches if (found := _hoist(touch, device_work))]
    outermost: dict[ir.Operation, list[_Touch]] = {}
    for *_, touch in hoistings:
        outermost.setdefault(touch.before, []).append(touch)
    results: dict[tuple[ir.Operation, ir.Value | None], ir.Value | None] = {}
    for block in dict.fromkeys(op.block for op in outermost):
        for group in _redundant_groups(block, outermost, device_work):
            with rewrite.before(group[0].before):
                result = _emit(runtime, group[0].memref, _combined_access(group))
            results.update({(touch.before, touch.memref): result for touch in group})
    for *inner, touch in hoistings:
        if touch.access & _PERHAPS and (result := results[touch[:2]]) is not None:
            # If a speculative touch met device memory, the error comes where the access is certain.
            certain = [each for each in inner if not each.access & _PERHAPS][-1]
            with rewrite.before(certain.before):
                reachable = rewrite.cast("trunci", result, ir.IntegerType.get_signless(1))
                with rewrite.unless(reachable):
                    _emit(runtime, certain.memref, certain.access)


def _emit(runtime: CallBuilder, memref: ir.Value | None, access: int) -> ir.Value | None:
    """Returns whether the host can reach the memref, if that is in doubt."""
    if memref is None:
        runtime.call("gb_touch_all")
    elif rewrite.byte_size(memref.type.element_type) is not None:  # else no device can have it
        leading = [runtime.int32(access)]
        return runtime.call_on_memrefs("gb_touch", leading, [memref], [runtime.i32]).result
    return None


def _callee(call: ir.Operation) -> str | None:
    return call.attributes["callee"].value if "callee" in call.attributes else None


def _foreign_calls(ops: list[ir.Operation], foreign: frozenset[str]) -> list[ir.Operation]:
    """The calls that may reach C code. An indirect one may, if a C function's address is taken."""
    keys = {"func.constant": "value", "llvm.mlir.addressof": "global_name"}
    taken = any(op.name in keys and op.attributes[keys[op.name]].value in foreign for op in ops)
    calls = (op for op in ops if op.name in _CALLS)
    return [op for op in calls if (taken if _callee(op) is None else _callee(op) in foreign)]


def _may_hold_pointer(argument: ir.Value) -> bool:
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


def _device_work(
    module: ir.Operation, ops: list[ir.Operation], foreign: frozenset[str]
) -> set[ir.Operation]:
    """The ops that may start device work: themselves, in their regions or in their callees."""
    symbols = rewrite.symbols_in(module)
    callers: dict[str, list[ir.Operation]] = {}
    worklist = []
    for op in ops:
        name = op.name
        if name in _CALLS:
            callee = _callee(op)
            if callee is not None and not rewrite.is_declaration(symbols[callee]):
                callers.setdefault(callee, []).append(op)
            elif callee in foreign:
                if any(isinstance(value.type, ir.FunctionType) for value in op.operands):
                    worklist.append(op)  # C code may call it back
                elif any(rewrite.is_memref(v.type) or _may_hold_pointer(v) for v in op.operands):
                    worklist.append(op)  # C code may leave work for it on the default stream
            elif not is_runtime_call(op):
                worklist.append(op)
        elif name == "memref.copy" or name.startswith(("gpu.", "async.")):
            worklist.append(op)
    found: set[ir.Operation] = set()
    for op in worklist:
        if op not in found and op != module:
            found.add(op)
            worklist.append(op.parent)
            if op.name.endswith(".func"):
                worklist += callers.pop(rewrite.symbol_name(op), ())
    return found


def _touches(op: ir.Operation) -> Iterator[_Touch]:
    if analysis.uses_pointers(op):
        yield _Touch(op, None, _READS | _WRITES)
    elif not op.name.startswith(_RUNTIME_OPS):
        for index, value in enumerate(op.operands):
            if rewrite.is_memref(value.type) and (role := analysis.role_of(op, index)) in _ACCESSES:
                yield _Touch(op, value, _ACCESSES[role])


def _hoist(touch: _Touch, device_work: set[ir.Operation]) -> list[_Touch]:
    """The touch, and then its form outside each loop that it can leave; none if it is needless."""
    op, memref, access = touch
    forms = [touch]
    for outer in rewrite.ancestors(op):
        if outer in device_work or outer.name.endswith(".func"):
            break
        while memref is not None and rewrite.is_inside(memref, outer):
            origin = rewrite.defining_op(memref)
            if (source := rewrite.view_source(memref)) is not None:
                if origin is not None and not analysis.is_confined(origin):
                    return forms  # it may reach beyond its source
                memref = source
                continue
            if origin is None or origin.name not in ("memref.get_global", "memref.alloca"):
                return forms
            if origin.name == "memref.alloca":
                return []  # it was made after the last device work, so no device has seen it
            origin.move_before(outer)
        # Outside a conditional the touch is speculative, which pays only outside a loop as well.
        is_counted = outer.name in analysis.LOOPS and outer.name != "scf.while"
        is_certain = is_counted or outer.name.startswith(("linalg.", "vector.mask"))
        access |= 0 if is_certain else _PERHAPS
        if is_certain or outer.name == "scf.while":
            forms.append(_Touch(outer, memref, access))
    return forms


def _redundant_groups(
    block: ir.Block, touches: dict[ir.Operation, list[_Touch]], device_work: set[ir.Operation]
) -> list[list[_Touch]]:
    """The block's touches, grouped where they have one memref and no device work between them."""
    groups: list[list[_Touch]] = []
    current: dict[ir.Value | None, list[_Touch]] = {}
    for op in (view.operation for view in block.operations):
        for touch in touches.get(op, ()):
            if touch.memref not in current:
                groups.append(current.setdefault(touch.memref, []))
            current[touch.memref].append(touch)
        if op in device_work:
            current.clear()
    return groups


def _combined_access(group: list[_Touch]) -> int:
    """It is speculative only if all of them are."""
    access = 0
    for touch in group:
        access |= touch.access
    return access if all(touch.access & _PERHAPS for touch in group) else access & ~_PERHAPS

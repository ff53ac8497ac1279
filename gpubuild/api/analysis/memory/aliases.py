"""Whether two memrefs may share memory, and which tensors may once they are bufferized."""

from __future__ import annotations

from typing import Literal

from mlir import ir

from gpubuild.api.analysis.control.flow import sources
from gpubuild.api.analysis.memory.views import ALLOCATIONS, root_of
from gpubuild.api.ir.queries import captured_by, defining_op, is_inside
from gpubuild.api.ir.types import space_of
from gpubuild.api.tags import TENSOR_BUFFER

_Kind = Literal["fresh", "global", "dynamic-shared", "argument", "kernel-argument"]
_Origin = tuple[_Kind, ir.Value]

_MAX_SOURCES = 32
_TENSORS = (ir.RankedTensorType, ir.UnrankedTensorType)
_INSERTIONS = ("tensor.insert", "tensor.insert_slice", "vector.transfer_write")
_NEW_TENSORS = (
    *("bufferization.alloc_tensor", "func.call", "tensor.concat", "tensor.generate", "tensor.pad"),
)


def origins(memref: ir.Value) -> list[ir.Value] | None:
    """The allocations, globals and arguments that it may be a view of. None if not known."""
    found = _origins(memref)
    return None if found is None else [value for _, value in found]


def may_overlap(first: ir.Value, second: ir.Value) -> bool:
    """False only if the two are known to lie in different buffers."""
    ones, others = _origins(first), _origins(second)
    if ones is None or others is None:
        return True
    return not all(_are_distinct(one, other) for one in ones for other in others)


def tensor_aliases(tensor: ir.Value, scope: ir.Operation) -> list[ir.Value]:
    """It, and the earlier tensors whose buffer it may get by a view, control flow or an update.

    The search ends at the block arguments of `scope`, and at values from outside it.
    """
    found, seen = [tensor], {tensor}
    for value in found:  # the list grows
        op = defining_op(value)
        if is_inside(value, scope) and (op is not None or value.owner.owner.operation != scope):
            more = (each for each in _tensor_sources(value) if isinstance(each.type, _TENSORS))
            found += [each for each in dict.fromkeys(more) if each not in seen]
            seen.update(found[len(seen) :])
    return found


def _tensor_sources(tensor: ir.Value) -> list[ir.Value]:
    if (inputs := sources(tensor)) is not None:
        return inputs
    if (op := defining_op(tensor)) is None:
        return captured_by(tensor.owner.owner.operation)
    if op.name in _INSERTIONS:
        return [op.operands[1]]
    if op.name == "scf.forall" or (op.name.startswith("linalg.") and len(op.regions)):
        return [op.operands[ir.OpResult(tensor).result_number - len(op.results)]]
    return [] if op.name in _NEW_TENSORS else captured_by(op)


def _origins(memref: ir.Value) -> list[_Origin] | None:
    found: list[_Origin] = []
    roots = [root_of(memref)]
    for root in roots:  # the list grows
        if (kind := _kind(root)) is not None:
            found.append((kind, root))
        elif (inputs := sources(root)) is None or len(roots) > _MAX_SOURCES:
            return None
        else:
            roots += [each for each in dict.fromkeys(map(root_of, inputs)) if each not in roots]
    return found


def _kind(root: ir.Value) -> _Kind | None:
    if (op := defining_op(root)) is not None:
        if op.name == "memref.get_global":
            is_dynamic = space_of(root.type) == "workgroup" and 0 in root.type.shape
            return "dynamic-shared" if is_dynamic else "global"
        if op.name == "gpu.dynamic_shared_memory":
            return "dynamic-shared"
        return "fresh" if op.name in ALLOCATIONS else None
    owner = root.owner.owner.operation
    if owner.name not in ("func.func", "gpu.func", "gpu.launch"):
        return None
    if root.owner != owner.regions[0].blocks[0]:
        return None
    if owner.name == "gpu.launch":
        return "fresh"  # an attribution
    if ir.BlockArgument(root).arg_number >= len(owner.attributes["function_type"].value.inputs):
        return "fresh"
    is_kernel = "gpu.kernel" in owner.attributes or "kernel" in owner.attributes
    return "kernel-argument" if is_kernel else "argument"


def _are_distinct(one: _Origin, other: _Origin) -> bool:
    kinds, values = {one[0], other[0]}, (one[1], other[1])
    if values[0] == values[1]:
        return False
    if "fresh" in kinds:
        return True
    if kinds == {"global"}:
        return bool(values[0].owner.attributes["name"] != values[1].owner.attributes["name"])
    if kinds == {"global", "dynamic-shared"}:
        return True
    if "kernel-argument" in kinds:  # the host cannot pass shared memory
        return any(space_of(v.type) == "workgroup" or _is_restricted(v) for v in values)
    # The global that holds a tensor is passed to no function.
    return any(kind == "global" and TENSOR_BUFFER.is_on(v.owner) for kind, v in (one, other))


def _is_restricted(root: ir.Value) -> bool:
    if defining_op(root) is not None:
        return False
    attributes = root.owner.owner.attributes
    tables = list(attributes["arg_attrs"]) if "arg_attrs" in attributes else []
    number = ir.BlockArgument(root).arg_number
    return number < len(tables) and "llvm.noalias" in tables[number]

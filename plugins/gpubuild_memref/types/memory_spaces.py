"""Memory spaces: where each may be used, and the form in which they reach lowering."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Source, rewrite
from gpubuild_memref.ir import buffers

_ON_CHIP = ("workgroup", "private")
_VENDORS = ("#amdgpu.", "#spirv.")
_KNOWN = "use #gpu.address_space<global>, <workgroup> or <private>, or 1, 3 or 5; or no space"


def check_spaces(source: Source) -> None:
    """Refuse an unknown memory space, and a known one where it cannot be."""
    module = source.module.operation
    spaced = [(t, op) for t, op in rewrite.memref_types(module).items() if t.memory_space]
    for type, op in spaced:
        if rewrite.space_of(type) == "unknown" and not str(type.memory_space).startswith(_VENDORS):
            message = f"{type} is in a memory space that gpubuild does not know"
            raise BuildError(message, at=op, help=_KNOWN)
    for op in rewrite.find(module, "gpu.launch", "gpu.func"):
        _check_attributions(op)
    if any(rewrite.space_of(type) in _ON_CHIP for type, _ in spaced):
        for error in (*_misuses(module), *_host_uses(module)):
            source.report(error)


def _check_attributions(op: ir.Operation) -> None:
    shared, private = rewrite.attributions_of(op) if len(op.regions[0].blocks) else ([], [])
    for value in (*shared, *private):
        kind, type = "workgroup" if value in shared else "private", value.type
        if not isinstance(type, ir.MemRefType) or not type.has_static_shape:
            raise BuildError(f"a {kind} attribution must have a static shape: {type}", at=op)
        if type.memory_space and rewrite.space_of(type) != kind:
            message = f"a {kind} attribution cannot be in {rewrite.space_of(type)} memory: {type}"
            raise BuildError(message, at=op, help=f"write #gpu.address_space<{kind}>")
        if not type.memory_space and kind == "workgroup":
            space = ir.Attribute.parse("#gpu.address_space<workgroup>")
            spaced = rewrite.memref_like(type, memory_space=space)
            rewrite.retype_value(value, spaced, "memref.memory_space_cast")


def _misuses(module: ir.Operation) -> Iterator[BuildError]:
    for op in rewrite.find(module, "memref.global", "memref.memory_space_cast", "gpu.alloc"):
        if op.name == "memref.global":
            space = rewrite.space_of(op.attributes["type"].value)
            value = op.attributes.get("initial_value")
            if space == "private":
                help = "use memref.alloca in the kernel"
                yield BuildError("a global cannot be in private memory", at=op, help=help)
            elif space == "workgroup" and not isinstance(value, ir.UnitAttr | None):
                message = "a global in workgroup memory cannot have an initial value"
                yield BuildError(message, at=op, help="store to it at the start of the kernel")
        elif op.name == "gpu.alloc":
            if (space := rewrite.space_of(op.results[0].type)) in _ON_CHIP:
                message = f"gpu.alloc cannot allocate {space} memory, which only a kernel has"
                yield BuildError(message, at=op, help="use memref.alloc inside the kernel")
        else:
            types = (op.operands[0].type, op.result.type)
            old, new = map(rewrite.space_of, types)
            if old != new and all(type.memory_space for type in types):
                message = f"{old} memory cannot be cast to {new} memory"
                yield BuildError(message, at=op, help="memref.copy it, or cast it to no space")


def _host_uses(module: ir.Operation) -> Iterator[BuildError]:
    """The first use of on-chip memory in each function that the host runs."""
    symbols = rewrite.symbols_in(module)
    host_ops = {
        name: [op for op in rewrite.find(function) if not buffers.is_on_device(op)]
        for name, function in symbols.items()
        if function.name in ("func.func", "async.func")
    }
    launches = rewrite.find(module, "gpu.launch")
    called = (name for launch in launches for name in rewrite.symbols_used(launch))
    on_device = set(rewrite.symbols_reached(symbols, called))
    running = [name for name in host_ops if name not in on_device]
    for name in running:
        calls = (op.attributes["callee"].value for op in host_ops[name] if op.name == "func.call")
        running += [n for n in dict.fromkeys(calls) if n in host_ops and n not in running]
        for op in host_ops[name]:
            if space := _space_used(op):
                message = f"the host has no {space} memory, so `{op.name}` cannot use it here"
                yield BuildError(message, at=op, help="do this inside the kernel")
                break


def _space_used(op: ir.Operation) -> str | None:
    if op.name in buffers.ALLOCATIONS:
        values = [op.result]
    elif op.name.startswith(("memref.", "affine.", "vector.", "linalg.", "gpu.mem", "func.call")):
        values = [v for index, v in enumerate(op.operands) if any(rewrite.access_of(op, index))]
    else:
        return None
    spaces = (rewrite.space_of(value.type) for value in values if rewrite.is_memref(value.type))
    return next((space for space in spaces if space in _ON_CHIP), None)


def number_spaces(code: DeviceCode) -> None:
    """Give workgroup memory the number 3, and every other kind the generic address space.

    Only some of MLIR's conversions know the spaces by name. LLVM finds out by itself which
    addresses are global, and which are on the stack.
    """
    module = code.module.operation
    shared = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 3)

    def numbered(type: ir.Type) -> ir.Type:
        if not rewrite.is_memref(type) or (space := rewrite.space_of(type)) == "unknown":
            return type
        return rewrite.memref_like(type, memory_space=shared if space == "workgroup" else None)

    if all(numbered(type) == type for type in rewrite.memref_types(module)):
        return
    dynamic = [(op, op.result.type) for op in rewrite.find(module, "gpu.dynamic_shared_memory")]
    rewrite.retype(module, numbered)
    rewrite.drop_idle_casts(module)
    for op, type in dynamic:  # this op takes the space only by name
        rewrite.retype_value(op.result, type, "builtin.unrealized_conversion_cast")

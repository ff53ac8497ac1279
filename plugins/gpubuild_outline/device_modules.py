"""Taking kernels out of the source, in modules as small as they can be, and describing them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import (
    BuildError,
    DeviceModule,
    Kernel,
    Launch,
    Source,
    identifier,
    position_of,
    rewrite,
)
from gpubuild_outline.arguments import TILE_ACCESSES, describe_arguments
from gpubuild_outline.assertions import record_assertions
from gpubuild_outline.calls import reachable
from gpubuild_outline.launches import describe_launch, device_modules, kernels_in, launches_in
from gpubuild_outline.stack import StackOptions, bound_stacks

_DECLARATIONS = "gpubuild.kernels"


def detach(source: Source, options: StackOptions) -> None:
    """Move each kernel to a device module, and record its arguments, bounds and assertions."""
    host = source.module.operation
    starts, launched = launches_in(host), []
    for name, module in device_modules(host).items():
        launches = {kernel: starts.get((name, kernel), []) for kernel in kernels_in(module)}
        symbols = rewrite.symbols_in(module)
        for members in _independent_parts(symbols, list(launches)):
            part = [symbols[member] for member in members]
            made = _device_module(part, launches, options.thread_stack)
            described = tuple(_with_derivation(kernel, source) for kernel in made.kernels)
            source.device_modules.append(DeviceModule(made.module, described))
        for kernel, ops in launches.items():
            launched += [kernel] if ops else []
            for op in ops:
                op.attributes["kernel"] = ir.SymbolRefAttr.get([_DECLARATIONS, kernel])
        module.erase()
    if launched:
        kernels = (f"func.func private @{name}() attributes {{gpu.kernel}}" for name in launched)
        rewrite.declare(host, f"gpu.module @{_DECLARATIONS} {{ {' '.join(kernels)} }}")
    # Functions and shared memory that only kernels used have no meaning on the host.
    for op in rewrite.symbols_in(host).values():
        if op.name == "memref.global" and _is_on_chip(op):
            op.attributes["sym_visibility"] = ir.StringAttr.get("private")
    rewrite.run_passes(host, "symbol-dce")


def _with_derivation(kernel: Kernel, source: Source) -> Kernel:
    if (derivation := source.derivations.pop(kernel.name, None)) is None:
        return kernel
    arguments = list(kernel.arguments)
    for number in derivation.scratch:  # only its schedule will emit their accesses
        arguments[number] = replace(arguments[number], reads=True, writes=True)
    return replace(kernel, arguments=tuple(arguments), derivation=derivation)


def _independent_parts(symbols: dict[str, ir.Operation], kernels: list[str]) -> list[list[str]]:
    """Each kernel with what it uses. Kernels that share a variable must stay together."""
    parts: list[list[str]] = []
    for kernel in kernels:
        part = reachable(symbols, kernel)
        variables = {name for name in part if _is_variable(symbols[name])}
        joined = [other for other in parts if variables.intersection(other)] if variables else []
        parts = [other for other in parts if other not in joined] if joined else parts
        parts.append(list(dict.fromkeys(name for other in (*joined, part) for name in other)))
    return parts


def _is_on_chip(op: ir.Operation) -> bool:
    if op.name == "memref.global":
        return rewrite.space_of(op.attributes["type"].value) == "workgroup"
    return "addr_space" in op.attributes and op.attributes["addr_space"].value == 3


def _is_variable(op: ir.Operation) -> bool:
    return op.name.endswith(".global") and "constant" not in op.attributes and not _is_on_chip(op)


def _device_module(
    members: Sequence[ir.Operation], launches: dict[str, list[ir.Operation]], stack: int
) -> DeviceModule:
    first, result = rewrite.symbol_name(members[0]), ir.Module.create()
    (module,) = rewrite.declare(result.operation, f"gpu.module @{first} {{}}")
    for op in members:
        op.clone(ir.InsertionPoint(module.regions[0].blocks[0]))
    for launch in rewrite.find(module, "gpu.launch", "gpu.launch_func"):
        raise BuildError("a kernel cannot launch another kernel", at=launch)
    functions = kernels_in(module)
    arguments = {n: describe_arguments(op, launches[n]) for n, op in functions.items()}
    stacks = bound_stacks(module, functions, stack)
    assertions = record_assertions(module)
    kernels, has_tiles = [], bool(rewrite.find(module, *TILE_ACCESSES))
    prints = bool(rewrite.find(module, "gpu.printf", "vector.print"))
    for name, function in functions.items():
        described = tuple(map(describe_launch, launches[name]))
        _record_bounds(function, described)
        position = position_of(function)
        facts = arguments[name], described, assertions.get(name, ()), position
        kernel = Kernel(name, *facts, stack=stacks.get(name), has_tiles=has_tiles, may_print=prints)
        kernels.append(kernel)

    # Modules are merged again in groups, where their own functions and globals must not clash.
    symbols = rewrite.symbols_in(module)
    own = [n for n, op in symbols.items() if not rewrite.is_declaration(op) or _is_on_chip(op)]
    rewrite.rename_symbols(
        module, {n: f"{first}${identifier(n)}" for n in own if n not in functions}
    )
    result.operation.verify()
    return DeviceModule(result, tuple(kernels))


def _record_bounds(function: ir.Operation, launches: Sequence[Launch]) -> None:
    """Tell the compiler the block size, if it is always the same."""
    blocks = {launch.block for launch in launches}
    declared = any(k in function.attributes for k in ("known_block_size", "gpu.known_block_size"))
    if function.name == "gpu.func" and len(blocks) == 1 and not declared:
        sizes = [size for size in blocks.pop() if size is not None and 0 < size < 2**31]
        if len(sizes) == 3:
            function.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get(sizes)

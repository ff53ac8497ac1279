"""Foreign kernels: those that a `gpu.module` only declares, and those of a `gpu.binary`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlir import ir

from gpubuild.api import (
    BuildError,
    ForeignModule,
    Kernel,
    Source,
    codegen,
    identifier,
    position_of,
    rewrite,
)
from gpubuild.api.kernel import WRITTEN_NAME
from gpubuild_outline.arguments import describe_argument
from gpubuild_outline.launches import (
    FOREIGN,
    arguments_of,
    describe_launch,
    device_modules,
    kernels_in,
    launches_in,
)

_Launches = dict[tuple[str, str], list[ir.Operation]]


def note_declarations(source: Source) -> None:
    """Record each kernel with no body, to be checked even if nothing launches it."""
    for module, declarations in _declarations(source.module.operation):
        kernels = (_describe(name, _parameters(op), op) for name, op in declarations)
        source.foreign_modules.append(_module(module, tuple(kernels)))


def detach_foreign(source: Source) -> None:
    """Describe each foreign kernel with its launches, and take its code or declaration out."""
    host = source.module.operation
    declared = list(_declarations(host))
    binaries = [op for op in rewrite.body_ops(host) if op.name == "gpu.binary"]
    starts = launches_in(host) if declared or binaries else {}
    found, launched = [], list[tuple[str, list[ir.Operation]]]()

    def kernel(
        name: str, types: Sequence[ir.Type], at: ir.Operation, ops: list[ir.Operation]
    ) -> Kernel:
        symbol = f"{identifier(name)}.{len(launched)}"  # no kernel of ours has a dot in its name
        launched.append((symbol, ops))
        launches = tuple(map(describe_launch, ops))
        return replace(_describe(name, types, at), launches=launches, symbol=symbol)

    for module, declarations in declared:
        kernels = []
        for name, op in declarations:
            types, ops = _parameters(op), starts.get((rewrite.symbol_name(module), name), [])
            for launch in (launch for launch in ops if _types(launch) != tuple(types)):
                notes = [f"{position_of(op)}: it is declared here"]
                message = "this launch's arguments are not those of its kernel"
                raise BuildError(message, at=launch, notes=notes)
            kernels.append(kernel(name, types, op, ops))
        found.append(_module(module, tuple(kernels)))
    for binary in binaries:
        name = rewrite.symbol_name(binary)
        kernels = [kernel(k, _types(ops[0]), ops[0], ops) for k, ops in _signatures(starts, name)]
        found.append(ForeignModule(name, tuple(kernels), position_of(binary), _objects(binary)))

    source.foreign_modules = [*found, *_unlaunched(source.foreign_modules, found)]
    for op in (*binaries, *(op for _, declarations in declared for _, op in declarations)):
        op.erase()
    _redirect(host, launched)


def _declarations(
    host: ir.Operation,
) -> Iterator[tuple[ir.Operation, list[tuple[str, ir.Operation]]]]:
    for module in device_modules(host).values():
        if found := [
            pair for pair in kernels_in(module).items() if rewrite.is_declaration(pair[1])
        ]:
            yield module, found


def _module(module: ir.Operation, kernels: tuple[Kernel, ...]) -> ForeignModule:
    name = WRITTEN_NAME.get(module) or rewrite.symbol_name(module)
    return ForeignModule(name, kernels, position_of(module))


def _parameters(function: ir.Operation) -> list[ir.Type]:
    if function.name == "llvm.func":
        parameters, results = codegen.signature_of(function)
    else:
        type = function.attributes["function_type"].value
        parameters, results = list(type.inputs), type.results
    if results:
        raise BuildError("a kernel cannot have results", at=function)
    return parameters


def _describe(name: str, types: Sequence[ir.Type], at: ir.Operation) -> Kernel:
    """Nothing is known of its code, so it may write each buffer that is not `readonly`."""
    tables = list(at.attributes.get("arg_attrs", ())) or [()] * len(types)
    arguments = tuple(
        describe_argument(type, (True, "llvm.readonly" not in table), at)
        for type, table in zip(types, tables, strict=True)
    )
    return Kernel(name, arguments, position=position_of(at))


def _types(launch: ir.Operation) -> tuple[ir.Type, ...]:
    return tuple(value.type for value in arguments_of(launch))


def _signatures(starts: _Launches, binary: str) -> list[tuple[str, list[ir.Operation]]]:
    """A `gpu.binary` declares nothing, so launches with equal types stand for a declaration."""
    groups: dict[tuple[str, tuple[ir.Type, ...]], list[ir.Operation]] = {}
    for (module, kernel), launches in starts.items():
        for launch in launches if module == binary else ():
            groups.setdefault((kernel, _types(launch)), []).append(launch)
    return [(kernel, launches) for (kernel, _), launches in groups.items()]


def _objects(binary: ir.Operation) -> tuple[bytes, ...]:
    """All of them, unless its `#gpu.select_object` names one."""
    from mlir._mlir_libs._mlirDialectsGPU import ObjectAttr

    objects = [ObjectAttr(attribute) for attribute in binary.attributes["objects"]]
    handler = binary.attributes["offloadingHandler"]
    if chosen := str(handler).partition("#gpu.select_object<")[2].removesuffix(">"):
        key = ir.Attribute.parse(chosen)
        index = key.value if isinstance(key, ir.IntegerAttr) else None
        objects = [one for n, one in enumerate(objects) if n == index or one.target == key]
        if not objects:
            raise BuildError(f"this gpu.binary has no object {chosen} to select", at=binary)
    return tuple(bytes(one.object) for one in objects)


def _unlaunched(
    noted: Sequence[ForeignModule], found: Sequence[ForeignModule]
) -> Iterator[ForeignModule]:
    """The declarations that have since been dropped as unused."""
    known = {
        (module.name, kernel.name, kernel.position) for module in found for kernel in module.kernels
    }
    for number, module in enumerate(noted):
        kernels = tuple(
            replace(kernel, symbol=f"{kernel.name}.unused.{number}")
            for kernel in module.kernels
            if (module.name, kernel.name, kernel.position) not in known
        )
        if kernels:
            yield replace(module, kernels=kernels)


def _redirect(host: ir.Operation, launched: Sequence[tuple[str, list[ir.Operation]]]) -> None:
    """Have each launch name its kernel's symbol."""
    kernels = [
        f"func.func private @{symbol}() attributes {{gpu.kernel}}"
        for symbol, ops in launched
        if ops
    ]
    if kernels:
        rewrite.declare(host, f"gpu.module @{FOREIGN} {{ {' '.join(kernels)} }}")
    for symbol, launches in launched:
        for launch in launches:
            launch.attributes["kernel"] = ir.SymbolRefAttr.get([FOREIGN, symbol])

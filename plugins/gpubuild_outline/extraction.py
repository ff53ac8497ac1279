"""Each `gpu.launch` becomes a kernel, with copies of the functions and constants that it uses."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import BuildError, Source, frozen, option, rewrite
from gpubuild_outline.calls import hand_down
from gpubuild_outline.launches import device_modules, kernels_in, launches_in, pass_more


@frozen
class ExtractOptions:
    copy_limit: int = option(
        4096,
        "Bytes of the largest constant global that is copied into a kernel; never a weight.",
        check=lambda size: None if size >= 0 else "at least 0",
    )


def extract(source: Source, options: ExtractOptions) -> None:
    """Move each launch's body to a `gpu.module`, with its callees and globals."""
    host = source.module.operation
    if not (launches := rewrite.find(host, "gpu.launch")):
        return
    for launch in launches:
        if any(op.name in ("gpu.launch", "gpu.module") for op in rewrite.ancestors(launch)):
            raise BuildError("a kernel cannot launch another kernel", at=launch)
        _read_cluster_sizes(launch)
    hand_written = device_modules(host)
    rewrite.run_passes(host, "gpu-kernel-outlining")
    starts = launches_in(host)
    for name, module in device_modules(host).items():
        if name not in hand_written:
            (kernel,) = kernels_in(module)
            _pass_globals(module, starts[name, kernel][0], options.copy_limit)


def _read_cluster_sizes(launch: ir.Operation) -> None:
    """The pass would give the body the number of clusters where it asks for their size."""
    if rewrite.operand_groups(launch)[7]:
        body = launch.regions[0].blocks[0]
        with ir.InsertionPoint.at_block_begin(body), launch.location:
            for axis, size in zip("xyz", list(body.arguments)[15:18], strict=True):
                name, dimension = "gpu.cluster_dim_blocks", f"#gpu<dim {axis}>"
                read = rewrite.create(name, (), [size.type], dimension=dimension)
                size.replace_all_uses_with(read.result)


def _pass_globals(module: ir.Operation, launch: ir.Operation, limit: int) -> None:
    """The pass copies every global, but the host and the kernel must share one that can change."""
    values = []
    for name, op in rewrite.symbols_in(module).items():
        if op.name == "llvm.mlir.global" and "constant" not in op.attributes:
            message = f"a kernel cannot share the `llvm.mlir.global` {name} with the host"
            raise BuildError(message, at=launch, help="make it a `memref.global`")
        if op.name == "memref.global" and not _can_copy(op, limit):
            type = op.attributes["type"].value
            users = rewrite.symbols_used(module)[name]
            arguments = hand_down(module, users, [type])
            for user in users:
                rewrite.replace_op(user, arguments[rewrite.symbol_name(rewrite.function_of(user))])
            op.erase()
            with rewrite.before(launch):
                symbol = ir.FlatSymbolRefAttr.get(name)
                values.append(rewrite.create("memref.get_global", (), [type], name=symbol).result)
    if values:
        pass_more(launch, values)


def _can_copy(variable: ir.Operation, limit: int) -> bool:
    type = variable.attributes["type"].value
    if rewrite.space_of(type) == "workgroup":
        return True
    size = math.prod(type.shape) * (rewrite.byte_size(type.element_type) or 0)
    is_constant = "constant" in variable.attributes and not rewrite.is_declaration(variable)
    return is_constant and size <= limit

"""The `cpu` device: kernels as scheduled for NVIDIA, compiled for the host and checked there."""

from __future__ import annotations

from pathlib import Path

from gpubuild.api import (
    DeviceCode,
    Image,
    Registry,
    RuntimeSources,
    Steps,
    codegen,
    frozen,
    hookimpl,
    option,
)
from gpubuild_cpu.target import PLATFORM

# The option belongs to `lower`, so it travels to `serialize` as the code's first line.
_OPT_LEVEL = "; opt-level "


@frozen
class Options(codegen.KernelOptions):
    count_accesses: bool = option(
        False,
        "Make the cpu device count memory transactions and bank conflicts, and fail on a race.",
        needs_locations=True,
    )


def to_host(unit: DeviceCode, options: Options) -> None:
    """Turn NVVM into calls of the cpu device, and check each access to memory."""
    from gpubuild_cpu.lowering import lower  # a build for GPUs alone never needs it

    if (llvm_ir := lower(unit, options.line_tables, options.count_accesses)) is not None:
        unit.code = f"{_OPT_LEVEL}{options.opt_level}\n{llvm_ir}".encode()


def compile_for_host(image: Image) -> None:
    """Compile a group of kernels to an object file for this kind of machine."""
    from gpubuild_cpu.tables import MODULE

    heading, _, llvm_ir = image.code.decode().partition("\n")
    llvm_ir += f'@"{image.symbol}" = hidden alias %gb.module, ptr @{MODULE}\n'
    image.data = codegen.host_object(llvm_ir, int(heading.removeprefix(_OPT_LEVEL)), keep=())


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    registry.add_platform(PLATFORM)
    on_demand = (("sparse", ("gb_sparse_",)),)
    registry.add_runtime(RuntimeSources(Path(__file__).parent / "c", "cpu", on_demand=on_demand))


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode]) -> None:
    steps.add("to-host", to_host, options=Options, after="to-nvvm", only="cpu")


@hookimpl
def gpubuild_serialize(steps: Steps[Image]) -> None:
    steps.add("host-object", compile_for_host, only="cpu")

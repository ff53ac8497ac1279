"""The `cpu` device: it runs the PTX that ships, and checks it as it runs."""

from __future__ import annotations

from pathlib import Path

from gpubuild.api import DeviceCode, ForeignCode, Image, Registry, RuntimeSources, Steps, hookimpl
from gpubuild_cpu.markers import MarkerOptions, mark_counted, mark_indices
from gpubuild_cpu.target import PLATFORM


def translate(image: Image) -> None:
    """Turn the PTX into the operations that the cpu device runs."""
    from gpubuild_cpu.translation import translate_image  # a build for GPUs alone never needs it

    translate_image(image)


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    registry.add_platform(PLATFORM)
    on_demand = (("sparse", ("gb_sparse_",)),)
    registry.add_runtime(RuntimeSources(Path(__file__).parent / "c", "cpu", on_demand=on_demand))


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode], foreign: Steps[ForeignCode]) -> None:
    steps.add("mark-indices", mark_indices, options=MarkerOptions, before="expand", only="cpu")
    steps.add("mark-counted", mark_counted, options=MarkerOptions, after="emit-ptx", only="cpu")
    foreign.add(
        "mark-counted", mark_counted, options=MarkerOptions, after="check-target", only="cpu"
    )


@hookimpl
def gpubuild_serialize(steps: Steps[Image]) -> None:
    steps.add("translate", translate, only="cpu")

"""The hooks that a plugin can answer: one for each stage, in the order they run, and five more."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import pluggy

from gpubuild.model.commands import Command
from gpubuild.model.events import Event
from gpubuild.model.registry import Registry
from gpubuild.model.steps import Steps
from gpubuild.model.units import (
    Artifact,
    Blob,
    DeviceCode,
    ForeignCode,
    HostCode,
    Image,
    Interface,
    Source,
)

if TYPE_CHECKING:
    from gpubuild.api.remote import Executor, SharedCache

_hookspec = pluggy.HookspecMarker("gpubuild")
hookimpl = pluggy.HookimplMarker("gpubuild")
"""The decorator that marks a function as a plugin's answer to the hook of its name."""


@_hookspec
def gpubuild_register(registry: Registry) -> None:
    """Declare platforms, targets, parts of the C runtime, and tools."""


@_hookspec
def gpubuild_read(steps: Steps[Source]) -> None:
    """From text or bytecode to a verified module.

    A kind of source is a step with `before="parse"` and its suffix as `only`.
    """


@_hookspec
def gpubuild_transform(steps: Steps[Source]) -> None:
    """The user's passes and transform scripts, then fusion on tensors."""


@_hookspec
def gpubuild_sparse(steps: Steps[Source]) -> None:
    """From sparse kernels to library calls and loops. No sparse tensor is left."""


@_hookspec
def gpubuild_memref(steps: Steps[Source]) -> None:
    """Fix the interface in `symbols`, and put buffers in normal form. No tensor is left."""


@_hookspec
def gpubuild_outline(steps: Steps[Source]) -> None:
    """Move each kernel into one of `device_modules`. No `gpu.launch` is left.

    The module keeps a declaration of each kernel, for `gpu.launch_func` to refer to.
    Nothing up to here knows the target.
    """


@_hookspec
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    """Fit one device module to a family of targets, and complete its `kernels`."""


@_hookspec
def gpubuild_lower(steps: Steps[DeviceCode], foreign: Steps[ForeignCode]) -> None:
    """From a group of scheduled device modules to the `code` that a family shares.

    `foreign` makes the same of a `.cu` or `.ptx` source, or of a `gpu.binary`.
    """


@_hookspec
def gpubuild_serialize(steps: Steps[Image], packing: Steps[Blob]) -> None:
    """From a group's code to an image for each target; then `packing` makes one blob of them."""


@_hookspec
def gpubuild_runtime_calls(steps: Steps[HostCode]) -> None:
    """From host `gpu` ops to calls of the runtime, and then to an `object` file."""


@_hookspec
def gpubuild_link(interface: Steps[Interface], steps: Steps[Artifact]) -> None:
    """Check the `interface` and write its header; then join objects, blobs and the runtime."""


@_hookspec
def gpubuild_commands() -> Iterable[Command] | None:
    """Return the commands to add to `gpubuild`."""


@_hookspec
def gpubuild_reporter() -> Callable[[Event], object] | None:
    """Return a function to call with each event, from the start of a build to the command's end.

    A build with nothing to do has no jobs to report, but has its other events. For that build this
    plugin alone is loaded. The function must start no thread, since workers are forked later.
    """


@_hookspec
def gpubuild_shared_cache(address: str) -> SharedCache | None:
    """Return the cache at `address`, from GPUBUILD_SHARED_CACHE, or None for another kind.

    An error from here ends the build, so leave the connecting to `get` and `put`.
    """


@_hookspec
def gpubuild_executor(address: str) -> Executor | None:
    """Return the executor at `address`, from GPUBUILD_EXECUTOR, or None for another kind."""

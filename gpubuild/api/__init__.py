"""The plugin API: this module, `gpubuild.api.rewrite` and `gpubuild.api.codegen`."""

from gpubuild.api.hooks import hookimpl
from gpubuild.api.passing import passes
from gpubuild.model.diagnostics import (
    BuildError,
    MissingError,
    Position,
    UsageError,
    message_of,
    position_of,
    suggest,
    with_origin,
)
from gpubuild.model.interface import Symbol, ValueType, identifier
from gpubuild.model.kernels import (
    Argument,
    Assertion,
    Axis,
    BuiltKernel,
    Extents,
    Kernel,
    Launch,
    Shape,
    Usage,
    Variant,
    kernel_symbol,
)
from gpubuild.model.options import option
from gpubuild.model.registry import Registry
from gpubuild.model.steps import Steps
from gpubuild.model.targets import (
    Device,
    KernelFormat,
    Limits,
    Platform,
    RuntimeSources,
    Target,
    Tool,
)
from gpubuild.model.text import decode_text, name_character
from gpubuild.model.units import (
    Artifact,
    Blob,
    BuiltBlob,
    BuiltSource,
    DeviceCode,
    DeviceModule,
    HostCode,
    Image,
    Interface,
    ModuleUnit,
    Source,
)
from gpubuild.toolchain.packages import package_tool

__all__ = [
    "Argument",
    "Artifact",
    "Assertion",
    "Axis",
    "Blob",
    "BuildError",
    "BuiltBlob",
    "BuiltKernel",
    "BuiltSource",
    "Device",
    "DeviceCode",
    "DeviceModule",
    "Extents",
    "HostCode",
    "Image",
    "Interface",
    "Kernel",
    "KernelFormat",
    "Launch",
    "Limits",
    "MissingError",
    "ModuleUnit",
    "Platform",
    "Position",
    "Registry",
    "RuntimeSources",
    "Shape",
    "Source",
    "Steps",
    "Symbol",
    "Target",
    "Tool",
    "Usage",
    "UsageError",
    "ValueType",
    "Variant",
    "decode_text",
    "hookimpl",
    "identifier",
    "kernel_symbol",
    "message_of",
    "name_character",
    "option",
    "package_tool",
    "passes",
    "position_of",
    "suggest",
    "with_origin",
]

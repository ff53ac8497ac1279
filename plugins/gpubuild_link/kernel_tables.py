"""The tables of `gpubuild/program.h`, which describe the artifact's kernels to the runtime."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.api import Argument, Artifact, BuiltKernel, Shape, Target, Variant, kernel_symbol
from gpubuild.api.kernel import TensorMap
from gpubuild_link import c_syntax


def compile_tables(artifact: Artifact) -> None:
    """Describe the artifact's targets and kernels to the runtime."""
    known = {target.name: target for target in artifact.targets}
    platforms = {target.chip: target.platform for target in artifact.targets}
    drivers = [f"gb_driver_{platform}" for platform in dict.fromkeys(platforms.values())]
    blobs = {blob.symbol: index for index, blob in enumerate(artifact.blobs)}
    kernels = {
        kernel_symbol(source.path, built.kernel.symbol or built.kernel.name): built
        for source in artifact.sources
        for built in source.kernels
        if not built.kernel.fallback
    }
    specialized = {
        (variant.blob, variant.target, built.kernel.fallback): variant
        for source in artifact.sources
        for built in source.kernels
        for variant in built.variants
        if built.kernel.fallback
    }
    lines = ['#include "gpubuild/driver.h"', "extern const gb_blob_place gb_blobs[];"]
    lines += [f"extern const gb_driver {driver};" for driver in drivers]
    lines += _sparse_drivers(list(dict.fromkeys(platforms.values())))
    for index, (symbol, built) in enumerate(kernels.items()):
        table = _kernel(built, index, known, blobs, specialized)
        lines.append(f"const gb_kernel {symbol} = {table};")
    targets = [
        f'{{.driver = "{platform}", .target = "{name}"}}' for name, platform in platforms.items()
    ]
    lines.append(
        f"const gb_program gb_this_program = {{{c_syntax.string(artifact.name)}, "
        f"{_sized_array('gb_driver const *', [f'&{driver}' for driver in drivers])}, "
        f"{_sized_array('gb_variant', targets)}, {len(blobs)}, gb_blobs, "
        f"{_sized_array('gb_kernel const *', [f'&{symbol}' for symbol in kernels])}}};"
    )
    artifact.objects["tables"] = artifact.cc.compile("tables.c", "\n".join(lines) + "\n")


def _sparse_drivers(platforms: list[str]) -> list[str]:
    """They are apart from `gb_this_program`, so that only an artifact that uses them links them."""
    type, names = "const struct gb_sparse_driver", [f"gb_sparse_{name}" for name in platforms]
    # Not hidden: in a shared library, gold gives a missing hidden symbol the library's own address.
    lines = [f"extern {type} {name} __attribute__((weak));" for name in names]
    items = "".join(f"&{name}, " for name in names)
    return [*lines, f"{type} *const gb_sparse_drivers[] = {{{items}NULL}};"]


def _kernel(
    built: BuiltKernel,
    index: int,
    known: dict[str, Target],
    blobs: dict[str, int],
    specialized: dict[tuple[str, str, str], Variant],
) -> str:
    def stand_in(variant: Variant) -> str:
        if (other := specialized.get((variant.blob, variant.target, kernel.name))) is None:
            return "NULL"
        alone = BuiltKernel(replace(kernel, name=other.kernel.name), (other,))
        return f"&(const gb_kernel){_kernel(alone, index, known, blobs, {})}"

    kernel = built.kernel
    arguments = [
        f"{{{c_syntax.kind_size_rank(argument.type)}, {_access(argument)}}}"
        for argument in kernel.arguments
    ]
    variants = [
        f'{{"{known[variant.target].platform}", "{known[variant.target].chip}", '
        f"{blobs[variant.blob]}, {variant.kernel.shared}, {_shape(variant.kernel.shape)}, "
        f"{variant.usage.dynamic_stack if variant.usage else 0}, {variant.kernel.by_address:d}, "
        f"{stand_in(variant)}}}"
        for variant in built.variants
    ]
    assertions = [
        f"{{{c_syntax.string(assertion.place)}, {c_syntax.string(assertion.message)}}}"
        for assertion in kernel.assertions
    ]
    return (
        f"{{{c_syntax.string(kernel.name)}, {index}, {_sized_array('gb_argument', arguments)}, "
        f"{_sized_array('gb_variant', variants)}, {_sized_array('gb_assertion', assertions)}, "
        f"{kernel.has_tiles:d}}}"
    )


def _shape(shape: Shape | None) -> str:
    if shape is None:
        return "NULL"
    axes = ", ".join(
        f"{{{sum(1 << index for index in axis.arguments)}u, {axis.per_block}, {axis.most}}}"
        for axis in shape.grid
    )
    maps = [*map(_tensor_map, shape.tensor_maps)]
    sizes = f"{_braced(shape.block)}, {shape.dynamic_shared}, {_braced(shape.cluster or (0,))}"
    rest = f"{_sized_array('gb_derived_map', maps)}, {shape.is_persistent:d}"
    return f"&(const gb_shape){{{{{axes}}}, {sizes}, {rest}}}"


def _tensor_map(map: TensorMap) -> str:
    groups = map.axes or tuple((axis,) for axis in range(len(map.box)))
    order = tuple(axis for group in groups for axis in group)
    joins = tuple(int(axis != group[0]) for group in groups for axis in group)
    lists = ", ".join(_braced(numbers) for numbers in (map.box, order, joins))
    return f"{{{map.argument}, {map.swizzle}, {lists}}}"


def _braced(numbers: tuple[int, ...]) -> str:
    return f"{{{', '.join(map(str, numbers))}}}"


def _sized_array(type: str, items: list[str]) -> str:
    return f"{len(items)}, {c_syntax.array(type, items)}"


def _access(argument: Argument) -> str:
    flags = {
        "GB_READS": argument.reads,
        "GB_WRITES": argument.writes,
        "GB_NEEDS_ALIGNMENT": argument.needs_alignment,
        "GB_REACHES_PAST": argument.reaches_past,
    }
    return " | ".join(name for name, is_set in flags.items() if is_set) or "0"

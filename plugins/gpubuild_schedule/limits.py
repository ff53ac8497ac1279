"""Launches that a target cannot run are refused here, when their sizes are known."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Extents, ForeignCode, Kernel, Launch, Shape, Target
from gpubuild.api.kernel import Feature
from gpubuild_schedule.kernels import kernels_of

_Problem = tuple[str, str]
"""What is wrong, to follow the kernel's name; and what to do."""


def check_limits(code: DeviceCode) -> None:
    """Check each kernel and each launch against the limits of every target."""
    _check(code, kernels_of(code))


def check_foreign_limits(code: ForeignCode) -> None:
    """Check each foreign kernel and each launch against the limits of every target."""
    _check(code, ((kernel, None) for kernel in code.kernels))


def _check(
    code: DeviceCode | ForeignCode, kernels: Iterable[tuple[Kernel, ir.Operation | None]]
) -> None:
    for kernel, function in kernels:
        found = [(kernel.position, [p for t in code.targets for p in _footprint(kernel, t)])]
        if shape := kernel.shape:
            found.append(
                (kernel.position, [p for t in code.targets for p in _shape(kernel, shape, t)])
            )
        for launch in kernel.launches if shape is None else ():
            problems = [p for target in code.targets for p in _launch(kernel, launch, target)]
            problems += () if function is None else _known_size_mismatches(function, launch)
            found.append((launch.position, problems))
        for position, problems in found:
            for problem, help in problems[:1]:
                message = f"kernel {kernel.name} {problem}"
                code.report(BuildError(message, at=position, help=help, kernel=kernel.name))


def _footprint(kernel: Kernel, target: Target) -> Iterator[_Problem]:
    limits, name = target.limits, target.name
    if kernel.shared > limits.static_shared:
        yield (
            f"needs {kernel.shared:,} bytes of static shared memory; "
            f"{name} allows {limits.static_shared:,}",
            "use a smaller tile, or gpu.dynamic_shared_memory "
            f"(up to {limits.shared:,} bytes on {name})",
        )
    if kernel.private > limits.private:
        yield (
            f"needs {kernel.private:,} bytes of private memory in each thread; "
            f"{name} allows {limits.private:,}",
            "allocate the buffer with gpu.alloc, and give each thread a slice of it",
        )


def _shape(kernel: Kernel, shape: Shape, target: Target) -> Iterator[_Problem]:
    """A schedule's launch, with the largest grid that it can have."""
    yield from _launch(kernel, Launch((None,) * 3, shape.block, None, shape.dynamic_shared), target)
    if shape.cluster:
        x, y, z = (axis.most if axis.arguments else None for axis in shape.grid)
        yield from _cluster(shape.cluster, (x, y, z), target)
    if shape.tensor_maps and Feature.TMA not in target.features:
        yield f"takes tensor maps, which {target.name} does not have", "ask for `Feature.TMA` first"


def _launch(kernel: Kernel, launch: Launch, target: Target) -> Iterator[_Problem]:
    limits, name = target.limits, target.name
    threads = math.prod(size or 1 for size in launch.block)
    if threads > limits.threads:
        yield (
            f"has a block size of {threads} threads ({_format(launch.block)}); "
            f"{name} allows {limits.threads}",
            "use smaller blocks, and more of them",
        )
    for what, sizes, most in (
        ("block", launch.block, limits.block),
        ("grid", launch.grid, limits.grid),
    ):
        for axis, size, limit in zip("xyz", sizes, most, strict=True):
            if size is not None and not (what == "block") <= size <= limit:
                yield (
                    f"has a {what} size of {size} along {axis}; {name} allows 1 to {limit}",
                    "the x axis allows the most; or loop inside the kernel",
                )
    for axis, blocks, size in zip("xyz", launch.grid, launch.block, strict=True):
        if (span := (blocks or 1) * (size or 1)) > limits.span:
            yield (
                f"has {span:,} threads along {axis}; {name} allows {limits.span:,}",
                "use fewer blocks, and loop inside the kernel",
            )
    shared = kernel.shared + (launch.dynamic_shared or 0)
    if launch.dynamic_shared and not kernel.shared <= shared <= limits.shared:
        yield (
            f"needs {shared:,} bytes of shared memory, static and dynamic; "
            f"{name} allows {limits.shared:,}",
            "use a smaller tile",
        )
    if launch.cluster:
        yield from _cluster(launch.cluster, launch.grid, target)


def _cluster(cluster: Extents, grid: Extents, target: Target) -> Iterator[_Problem]:
    blocks, most = math.prod(1 if size is None else size for size in cluster), target.limits.cluster
    if not most:
        yield (
            f"is launched in clusters, which {target.name} does not have",
            "build for targets that have them, such as sm_90",
        )
    elif not 0 < blocks <= most:
        yield (
            f"has clusters of {blocks} blocks; {target.name} allows 1 to {most}",
            "use smaller ones",
        )
    elif any(whole and part and whole % part for whole, part in zip(grid, cluster, strict=True)):
        yield (
            f"has a grid of {_format(grid)}, which clusters of {_format(cluster)} do not divide",
            "make each size of the grid a multiple of the cluster's",
        )


def _known_size_mismatches(function: ir.Operation, launch: Launch) -> Iterator[_Problem]:
    """The compiler trusts a kernel's known sizes, so another launch would go silently wrong."""
    for what, sizes in (("block", launch.block), ("grid", launch.grid)):
        for key in (f"known_{what}_size", f"gpu.known_{what}_size"):
            known = list(function.attributes[key]) if key in function.attributes else sizes
            if any(size not in (None, other) for size, other in zip(sizes, known, strict=True)):
                yield (
                    f"is launched with a {what} of {_format(sizes)}, "
                    f"but its {key} is {'x'.join(map(str, known))}",
                    "change the launch, or remove the attribute",
                )


def _format(sizes: Extents) -> str:
    return "x".join("?" if size is None else str(size) for size in sizes)

"""The shared-memory budget: how many copies of its buffers a kernel can afford."""

from __future__ import annotations

from gpubuild.api import DeviceCode, Kernel, Limits
from gpubuild_schedule.footprint import measure
from gpubuild_schedule.shared_memory.buffers import SharedBuffer
from gpubuild_schedule.shared_memory.match_failure import MatchFailure

# Code for sm_80 also runs on sm_86 and sm_89, and PTX on sm_120, which have no more than this.
_PORTABLE_BUDGET = 99 * 1024


def fit_slots(
    code: DeviceCode, name: str, buffers: list[SharedBuffer], wanted: int, is_requested: bool
) -> tuple[int, MatchFailure | None]:
    """The most slots that fit, up to `wanted`; and why, if they are fewer."""
    measure(code)
    kernel = next(kernel for kernel in code.kernels if kernel.name == name)
    if kernel.shape is None and any(each.dynamic_shared is None for each in kernel.launches):
        reason = "the kernel's dynamic shared memory has no known size, and may need the space"
        return 1, MatchFailure(reason)
    most, target = min((_budget(kernel, target.limits), target.name) for target in code.targets)
    most = most if is_requested else min(most, _PORTABLE_BUDGET)

    def need(slots: int) -> int:
        return kernel.shared + sum(buffer.growth(slots) for buffer in buffers)

    slots = next((count for count in range(wanted, 1, -1) if need(count) <= most), 1)
    reason = f"{wanted} copies take {need(wanted):,} bytes of shared memory; {target} has {most:,}"
    return slots, None if slots == wanted else MatchFailure(reason, help="use smaller tiles")


def _budget(kernel: Kernel, limits: Limits) -> int:
    if kernel.shape and not kernel.shape.dynamic_shared:
        return limits.shared  # past the static limit, `make-dynamic` moves its buffers
    launches = [kernel.shape] if kernel.shape else kernel.launches
    dynamic = max((launch.dynamic_shared or 0 for launch in launches), default=0)
    return min(limits.static_shared, limits.shared - dynamic)

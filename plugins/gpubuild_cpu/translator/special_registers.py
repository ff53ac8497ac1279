"""PTX's special registers."""

from __future__ import annotations

from collections.abc import Callable

from gpubuild_cpu.translator.arithmetic import Emitter
from gpubuild_cpu.translator.code import Register

# As c/instructions/registers.c numbers them.
_WITH_AXES = ("tid", "ntid", "ctaid", "nctaid", "clusterid", "cluster_ctaid", "cluster_nctaid")
_NUMBERS = (
    *_WITH_AXES,
    *("laneid", "warpid", "cluster_ctarank", "dynamic_smem_size", "total_smem_size"),
    *("gridid", "clock64"),
)
_CHANGING = ("ctaid", "clusterid", "clock64")


def read_special(out: Emitter, name: str) -> Register | None:
    """`name` is without its `%`. None if the device has no such register."""
    stem, _, axis = name.partition(".")
    if axis not in (("x", "y", "z") if stem in (*_WITH_AXES, "nclusterid") else ("",)):
        return None

    def read(stem: str, axis: str = axis) -> Register:
        numbers = _NUMBERS.index(stem), "xyz".index(axis)
        bits = 64 if stem in ("gridid", "clock64") else 32
        return out.fetch("special", bits, *numbers, is_movable=stem not in _CHANGING)

    def below(lanes: int) -> Register:
        return out.op("sub", out.op("shl", out.constant(lanes), read("laneid")), 1)

    def cluster_size() -> Register:
        x, y, z = (read("cluster_nctaid", axis) for axis in "xyz")
        return out.op("mul", out.op("mul", x, y), z)

    derived: dict[str, Callable[[], Register]] = {
        "nclusterid": lambda: out.op("divu", read("nctaid"), read("cluster_nctaid")),
        "cluster_nctarank": cluster_size,
        "is_explicit_cluster": lambda: out.op("ne", cluster_size(), 1),
        "lanemask_eq": lambda: out.op("add", below(1), 1),
        "lanemask_lt": lambda: below(1),
        "lanemask_le": lambda: below(2),
        "lanemask_ge": lambda: out.invert(below(1)),
        "lanemask_gt": lambda: out.invert(below(2)),
        "aggr_smem_size": lambda: read("total_smem_size"),
        "globaltimer": lambda: read("clock64"),
        **dict.fromkeys(("clock", "globaltimer_lo"), lambda: out.op("low", read("clock64"))),
        **dict.fromkeys(("clock_hi", "globaltimer_hi"), lambda: out.op("high", read("clock64"))),
        "nwarpid": lambda: out.constant(64),
        "smid": lambda: out.constant(0),
        "nsmid": lambda: out.constant(1),
    }
    return read(stem) if stem in _NUMBERS else derived[stem]() if stem in derived else None

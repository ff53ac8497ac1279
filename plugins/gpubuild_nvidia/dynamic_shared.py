"""The variables of no size that stand for a block's dynamic shared memory."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from mlir import ir

from gpubuild.api import rewrite

_WIDEST_ACCESS = 16
_WMMA_TILE = 32
_SWIZZLE_PERIOD = 1024


def declare_dynamic_shared(
    symbols: Iterable[ir.Operation], present: Collection[str], has_tensor_maps: bool
) -> None:
    """Only a declaration names the launch's shared memory; a definition gets a byte of its own."""
    is_swizzled = has_tensor_maps or any(
        name.startswith(("nvvm.cp.async.bulk", "nvvm.wgmma.")) for name in present
    )
    has_tiles = any(name.startswith(("nvvm.wmma.", "gpu.subgroup_mma_")) for name in present)
    least = _WMMA_TILE if has_tiles else _WIDEST_ACCESS
    for variable in (op for op in symbols if op.name == "llvm.mlir.global"):
        attributes = variable.attributes
        is_shared = "addr_space" in attributes and attributes["addr_space"].value == 3
        if is_shared and str(attributes["global_type"]).startswith("!llvm.array<0 x"):
            asked = attributes["alignment"].value if "alignment" in attributes else 1
            kept = {key: value for key, value in attributes.items() if key != "value"}
            kept["alignment"] = f"{max(asked, _SWIZZLE_PERIOD if is_swizzled else least)} : i64"
            kept["linkage"] = "#llvm.linkage<external>"
            with rewrite.before(variable):
                rewrite.create(variable.name, regions=1, **kept)
            variable.erase()

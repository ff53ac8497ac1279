"""From high-level ops to the plain ones that each conversion to LLVM takes."""

from __future__ import annotations

from gpubuild.api import ModuleUnit, rewrite

_DIVISIONS = ("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi")
_VIEWS = ("memref.subview", "memref.expand_shape", "memref.collapse_shape")

# Each pass, and the ops or dialects that call for it. A pass may leave work for those after it.
_EXPANSIONS = (
    ("convert-linalg-to-loops", ("linalg.",)),
    ("convert-complex-to-standard", ("complex.",)),
    ("convert-vector-to-scf", ("vector.",)),
    ("memref-expand", ("memref.reshape",)),
    ("expand-strided-metadata", (*_VIEWS, "memref.extract_strided_metadata")),
    ("affine-expand-index-ops", ("affine.delinearize_index", "affine.linearize_index")),
    ("lower-affine", ("affine.",)),
    ("arith-expand", _DIVISIONS),
    ("convert-scf-to-cf", ("scf.",)),
)


def expand(unit: ModuleUnit) -> None:
    """Turn linalg, views, affine maps, vector transfers and loops into plain ops and branches."""
    module = unit.module.operation
    present = rewrite.op_names(module)
    for name, triggers in _EXPANSIONS:
        if name == "convert-scf-to-cf" and "async.execute" in present:
            continue  # Its body must stay one block until it is outlined.
        if present.intersection(triggers):
            rewrite.run_passes(module, name)
            present = rewrite.op_names(module)

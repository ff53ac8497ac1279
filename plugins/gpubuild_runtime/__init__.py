"""The C runtime that is linked into every artifact, above each platform's driver."""

from __future__ import annotations

from pathlib import Path

from gpubuild.api import Registry, RuntimeSources, hookimpl


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    here = Path(__file__).parent
    # Files of sparse tensors are read and written with c/sparse/numbers.c.
    names = (
        "gb_sparse_",
        "gb_spgemm_",
        "SparseEnv",
        "SparseLtEnv",
        "SparseTensor",
        "TensorFilename",
    )
    on_demand = (("sparse", names),)
    registry.add_runtime(RuntimeSources(here / "c", include=here / "include", on_demand=on_demand))

"""The C runtime that is linked into every artifact, above each platform's driver.

Each folder of `c/` uses only those before it:

- `base`: address ranges, float formats and messages, which need no call
- `core`: a call's context and how it fails; devices, their selection and their loaded kernels
- `streams`: tokens, queues, tasks, and the pools of streams and events
- `memref`: views, their overlap, and tensor maps
- `memory`: blocks, pins, mirrors, constants and workspaces, and the transfers between them
- `ops`: what emitted code calls to allocate, copy, launch and touch
- `entry`: calls from outside, with their arguments and results
- `mlir`: the names of MLIR's own support libraries
- `sparse`: sparse products through a platform's library
"""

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

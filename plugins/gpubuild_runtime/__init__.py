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

ON_DEMAND = {
    "mlir/async": "mlirAsync",
    "mlir/mgpu": "mgpu",
    "mlir/testing": "verifyMemRef stdSort rtsrand rtrand rtdrand shuffle",
    # Files of sparse tensors are read and written with c/sparse/numbers.c.
    "sparse": "gb_sparse_ gb_spgemm_ SparseEnv SparseLtEnv SparseTensor TensorFilename",
}
"""The folders that only some artifacts need, each with parts of the names that it defines."""


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    here = Path(__file__).parent
    on_demand = tuple((folder, tuple(names.split())) for folder, names in ON_DEMAND.items())
    registry.add_runtime(RuntimeSources(here / "c", include=here / "include", on_demand=on_demand))

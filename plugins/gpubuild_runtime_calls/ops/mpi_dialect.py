"""The `mpi` dialect, for which the runtime has no calls."""

from __future__ import annotations

from gpubuild.api import Source, rewrite


def refuse_mpi(source: Source) -> None:
    """Refuse the ops of the `mpi` dialect, on the host and in kernels."""
    rewrite.refuse_leftovers(
        source,
        source.module.operation,
        lambda op: op.name.startswith("mpi."),
        "is not supported: gpubuild does not lower the `mpi` dialect",
        help="call MPI from C: declare a function of your own, and list its C file in `sources`",
    )

"""Runtime-call emission: the host's `gpu` ops become calls, and the rest of it an object file.

The functions that emitted code calls are declared in `gpubuild/calls.h`.
"""

from __future__ import annotations

from gpubuild.api import HostCode, Source, Steps, hookimpl
from gpubuild_runtime_calls.buffers.coherence import mark_touches
from gpubuild_runtime_calls.buffers.lifetimes import mark_lifetimes
from gpubuild_runtime_calls.buffers.placement import plan_buffers
from gpubuild_runtime_calls.launch_sequences import skip_long_sequences
from gpubuild_runtime_calls.object_file import ObjectOptions, emit_object, to_llvm
from gpubuild_runtime_calls.ops.assertions import record_assertion_locations
from gpubuild_runtime_calls.ops.async_dialect import lower_async
from gpubuild_runtime_calls.ops.gpu_dialect import emit_calls
from gpubuild_runtime_calls.ops.mpi_dialect import refuse_mpi
from gpubuild_runtime_calls.symbols import name_symbols


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    steps.add("refuse-mpi", refuse_mpi, before="extract")
    steps.add("note-assertions", record_assertion_locations, after="detach")


@hookimpl
def gpubuild_runtime_calls(steps: Steps[HostCode]) -> None:
    steps.add("name-symbols", name_symbols)
    steps.add(
        "plan-buffers", plan_buffers, after="name-symbols", before="mark-lifetimes", optional=True
    )
    steps.add("mark-lifetimes", mark_lifetimes, after="name-symbols")
    steps.add("mark-touches", mark_touches, after="mark-lifetimes")
    steps.add("skip-sequences", skip_long_sequences, after="mark-touches", before="emit-calls")
    steps.add("emit-calls", emit_calls, after="mark-touches")
    steps.add("async", lower_async, after="emit-calls")
    steps.add("to-llvm", to_llvm, after="async")
    steps.add("emit-object", emit_object, options=ObjectOptions, after="to-llvm")

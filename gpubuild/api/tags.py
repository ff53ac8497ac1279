"""The attributes that one plugin leaves on an op for another, each with its type and its meaning.

A pass may rebuild an op without them. So the loss of a tag never changes a result: it costs speed,
or it fails the build or the call, as each one says.
"""

from __future__ import annotations

from typing import Generic, TypeVar

from mlir import ir

T = TypeVar("T", bool, int, str)


class Tag(Generic[T]):
    """A typed attribute on an op: a flag, a number or a text."""

    def __init__(self, name: str, kind: type[T]) -> None:
        self.name = f"gpubuild.{name}"
        self._type: type[T] = kind

    def is_on(self, op: ir.Operation) -> bool:
        """Whether the op has it."""
        return self.name in op.attributes

    def get(self, op: ir.Operation) -> T | None:
        """Its value on the op, or None."""
        if not self.is_on(op):
            return None
        return self._type(True if self._type is bool else op.attributes[self.name].value)

    def set(self: Tag[bool], op: ir.Operation) -> None:
        """Put a flag on the op."""
        op.attributes[self.name] = ir.UnitAttr.get()

    def put(self, op: ir.Operation, value: T) -> None:
        """Put a number or a text on the op."""
        if isinstance(value, str):
            op.attributes[self.name] = ir.StringAttr.get(value)
        else:
            op.attributes[self.name] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)

    def remove(self, op: ir.Operation) -> None:
        """Take it off the op, if it is there."""
        if self.is_on(op):
            del op.attributes[self.name]


DECLARED_TYPE = Tag("declared", str)
"""On a function or a global: its type as the user wrote it, for messages. Else its present type."""
WRITTEN_NAME = Tag("written_name", str)
"""On a `gpu.module` that was renamed: the stem of its foreign source. Else the build fails."""
LINK_SYMBOL = Tag("symbol", str)
"""On the declaration of a global: the symbol by which `link` defines it. Else the link fails."""
IMPORT_OBSTACLE = Tag("obstacle", str)
"""On the declaration of another source's function: why no kernel can have a copy, for warnings."""
HAS_2_TO_4_PATTERN = Tag("has_pattern", bool)
"""On a `gpu.create_2to4_spmat`: its matrix is known to be 2:4. Else that is checked at run time."""
FUSABLE = Tag("fusable", bool)
"""On a matmul or convolution of memrefs: it may share a kernel with its fill and its epilogue."""
FUSED_MATMUL = Tag("fused_matmul", str)
"""On a matmul that `fuse` has rewritten, its initializer and its epilogue, which are to share a
kernel: the name of the op that it was."""
ATTENTION = Tag("attention", bool)
"""On a linalg op or a nest around an `AttentionLoop`: fuse nothing with it, and tile it. Else each
of its elements gets a thread."""
WAS_AFFINE = Tag("affine", bool)
"""On an `scf.for` that was an `affine.for`: it may become a kernel. Else it stays on the host."""
IN_BLOCK = Tag("in_block", bool)
"""On each op of a launch that a transform script has mapped: the block runs it once."""
IN_THREAD = Tag("in_thread", bool)
"""On those ops of such a launch that were in a loop over its threads."""
TENSOR_BUFFER = Tag("tensor", bool)
"""On an allocation or a `memref.get_global` that holds a tensor: no caller has its address, so it
may live on the device."""
WORKSPACE = Tag("scratch", bool)
"""On a `gpu.alloc`: take it from the call's workspace. Else the driver allocates it."""
NOTICE = Tag("notice", bool)
"""On a `cf.assert` of the host: print its message and go on. Else the call fails."""
HOST_REACHABLE = Tag("reachable", bool)
"""On a `memref.extract_aligned_pointer_as_index`: give 0 if the host cannot reach that memory."""
COLLECTIVE_BUFFER = Tag("collective", bool)
"""On the shared buffer of a block-wide reduction or broadcast: it is no tile to pipeline."""
ASSERTION_FAILURE = Tag("assertion_failure", bool)
"""On the call in a kernel that reports a failed `cf.assert`. Else warnings call it a call."""
PIPELINE_STAGES = Tag("stages", int)
"""On an `scf.for` of a scheduled kernel: pipeline its copies to shared memory this deep. It
promises that an iteration reads from those buffers only what it has written to them."""
SWIZZLE = Tag("swizzle", bool)
"""On a scheduled kernel's function: swizzle its shared buffers."""

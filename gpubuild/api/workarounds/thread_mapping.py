"""What `transform.gpu.map_nested_forall_to_threads` forgets: which ops stood outside its loops.

It leaves those for every thread to repeat. The tags let `place-loops` do them once for a block.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.queries import body_ops
from gpubuild.api.tags import IN_BLOCK, IN_THREAD

MAP_TO_THREADS = "transform.gpu.map_nested_forall_to_threads"

_TAGGED = (
    *(f"memref.{name}" for name in ("alloc", "alloca", "load", "store")),
    *(f"memref.{name}" for name in ("atomic_rmw", "generic_atomic_rmw")),
    *(f"affine.{name}" for name in ("load", "store", "vector_load", "vector_store")),
    *(f"vector.{name}" for name in ("load", "maskedload", "gather", "transfer_read")),
    *(f"vector.{name}" for name in ("store", "maskedstore", "scatter", "compressstore")),
    *("func.call", "gpu.printf", "vector.print"),
)
_SCRIPT = """
!op = !transform.any_op
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @tag(%launches: {type} {{transform.readonly}}) {{
    transform.foreach %launches : {type} {{
    ^bb0(%launch: {type}):
      %all = transform.structured.match ops{{[{names}]}} in %launch : ({type}) -> !op
      transform.annotate %all "{block}" : !op
      %loops = transform.structured.match ops{{["scf.forall"]}} in %launch : ({type}) -> !op
      transform.foreach %loops : !op {{
      ^bb0(%loop: !op):
        %inner = transform.structured.match ops{{[{names}]}} in %loop : (!op) -> !op
        transform.annotate %inner "{thread}" : !op
      }}
    }}
    transform.yield
  }}
}}"""


def tag_levels(mapping: ir.Operation) -> None:
    """Have the script set the tags just before this op of it."""
    launches, names = mapping.operands[0], ", ".join(f'"{name}"' for name in _TAGGED)
    levels = {"block": IN_BLOCK.name, "thread": IN_THREAD.name}
    text = _SCRIPT.format(type=launches.type, names=names, **levels)
    script = ir.Module.parse(text, mapping.context)
    body_ops(script.body.operations[0].operation)[0].clone(ir.InsertionPoint(mapping)).operands[
        0
    ] = launches

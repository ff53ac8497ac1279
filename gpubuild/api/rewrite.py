"""Small tools for finding, building and retyping IR through MLIR's bindings."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.arithmetic import (
    cast,
    compare,
    compute,
    convert_number,
    predicate_of,
    select,
)
from gpubuild.api.ir.builders import (
    add_arguments,
    after,
    after_definition,
    allocate,
    at_start,
    before,
    constant,
    copy_here,
    create,
    declare,
    inline_block,
    move_here,
    rename_symbols,
    replace_op,
    retype_value,
)
from gpubuild.api.ir.control_flow import (
    branch,
    launch,
    loop,
    repeat,
    require,
    unless,
    when,
)
from gpubuild.api.ir.indices import (
    Flag,
    Index,
    all_of,
    any_of,
    collapsed_stride,
    compare_indices,
    compute_index,
    create_slice,
    dynamic_entries,
    index_value,
    load,
    offset_and_strides,
    reinterpret,
    size_of,
    static_entries,
    store,
)
from gpubuild.api.ir.linalg import (
    add_body,
    create_generic,
    filled,
    generalize,
    generate,
    indexing_maps,
    is_linalg_on_tensors,
    loop_index,
    map_elements,
    reduction_loops,
)
from gpubuild.api.ir.literals import sparse_entries
from gpubuild.api.ir.numbers import Number, address_of, address_span, product, reach_of
from gpubuild.api.ir.operands import access_of, view_source
from gpubuild.api.ir.queries import (
    ancestors,
    attributions_of,
    body_arguments,
    body_ops,
    captured_by,
    child_ops,
    constant_of,
    defined_by,
    defining_op,
    find,
    function_of,
    is_declaration,
    is_inside,
    is_public,
    mixed_operands,
    next_op,
    op_in,
    op_names,
    operand_groups,
    refuse_leftovers,
    source_through,
    symbol_name,
    symbols_in,
    symbols_reached,
    symbols_used,
    users,
    uses_of,
)
from gpubuild.api.ir.tensors import cast_tensor, empty_like, empty_tensor
from gpubuild.api.ir.types import (
    Space,
    byte_size,
    describe_type,
    drop_idle_casts,
    is_memref,
    is_sparse,
    memref_like,
    memref_types,
    retype,
    space_of,
    with_element,
)
from gpubuild.api.pipelines import run_passes

__all__ = [
    "Flag",
    "Index",
    "Number",
    "Space",
    "access_of",
    "add_arguments",
    "add_body",
    "address_of",
    "address_span",
    "after",
    "after_definition",
    "all_of",
    "allocate",
    "ancestors",
    "any_of",
    "at_start",
    "attributions_of",
    "before",
    "body_arguments",
    "body_ops",
    "branch",
    "byte_size",
    "captured_by",
    "cast",
    "cast_tensor",
    "child_ops",
    "collapsed_stride",
    "compare",
    "compare_indices",
    "compute",
    "compute_index",
    "constant",
    "constant_of",
    "convert_number",
    "copy_here",
    "create",
    "create_generic",
    "create_slice",
    "declare",
    "defined_by",
    "defining_op",
    "describe_type",
    "drop_idle_casts",
    "dynamic_entries",
    "empty_like",
    "empty_tensor",
    "filled",
    "find",
    "function_of",
    "generalize",
    "generate",
    "index_value",
    "indexing_maps",
    "inline_block",
    "is_declaration",
    "is_inside",
    "is_linalg_on_tensors",
    "is_memref",
    "is_public",
    "is_sparse",
    "launch",
    "load",
    "loop",
    "loop_index",
    "lower_affine",
    "lower_quantized_cast",
    "map_elements",
    "memref_like",
    "memref_types",
    "mixed_operands",
    "move_here",
    "next_op",
    "offset_and_strides",
    "op_in",
    "op_names",
    "operand_groups",
    "predicate_of",
    "product",
    "reach_of",
    "reduction_loops",
    "refuse_leftovers",
    "reinterpret",
    "rename_symbols",
    "repeat",
    "replace_op",
    "require",
    "retype",
    "retype_value",
    "run_passes",
    "select",
    "size_of",
    "source_through",
    "space_of",
    "sparse_entries",
    "static_entries",
    "store",
    "symbol_name",
    "symbols_in",
    "symbols_reached",
    "symbols_used",
    "unless",
    "users",
    "uses_of",
    "view_source",
    "when",
    "with_element",
]

_CAST = "builtin.unrealized_conversion_cast"
_KEPT = "gpubuild.kept"


def lower_affine(root: ir.Operation) -> None:
    """Run `lower-affine`, and keep each loop's `gpubuild.*` attributes, which it would drop."""
    for op in find(root, "affine.for"):
        if kept := {
            key: op.attributes[key] for key in op.attributes if key.startswith("gpubuild.")
        }:
            with at_start(op.regions[0].blocks[0]):
                create(_CAST, (), [ir.IndexType.get()], **{_KEPT: ir.DictAttr.get(kept)})
    run_passes(root, "lower-affine")
    for marker in find(root, _CAST):
        if _KEPT in marker.attributes:
            for named in marker.attributes[_KEPT]:
                marker.parent.attributes[named.name] = named.attr
            marker.erase()


def lower_quantized_cast(op: ir.Operation) -> None:
    """Replace a `quant.qcast` or a `quant.dcast` with arithmetic and a `quant.scast`."""
    from gpubuild.api.workarounds.quant import lower_cast  # slow to import, and seldom needed

    lower_cast(op)

"""Every fault of MLIR 22 that is known to miscompile a valid program, and how it is avoided.

Each has a program in `tests/driver/api/workarounds`, and a test that fails once MLIR has fixed it.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api.workarounds import (
    affine,
    arith,
    bufferization,
    linalg,
    quant,
    scf,
    slices,
    sparse_tensor,
    tosa,
    vector,
)
from gpubuild.model.values import frozen

_LLVM = "https://github.com/llvm/llvm-project"
_NEVER_FOLD = ("cse", "ensure-debug-info", "reconcile-", "strip-debuginfo", "symbol-dce")
_CANONICALIZERS = ("canonicalize", "sparsification-and-bufferization", "transform-interpreter")
_BUFFERIZERS = ("eliminate-empty-tensors", "one-shot-bufferize", *_CANONICALIZERS[1:])
_ONLY_FOLD = ("convert-", "finalize-", "lower-", "arith-expand", "one-shot-bufferize")


@frozen
class Fault:
    name: str
    report: str | None
    """None for one that has no public report that we know of."""
    ops: tuple[str, ...] = ()
    avoid: Callable[[ir.Operation], bool | None] = lambda op: None
    """Called on each of `ops` before a pass. It returns True if `patterns` must be off."""
    patterns: tuple[str, ...] = ()
    otherwise: Callable[[ir.Operation], None] = lambda op: None
    """Called where they cannot be turned off, as before a script that canonicalizes."""
    also_in: tuple[str, ...] = ()
    """Passes that take these patterns for their own."""
    option: str = ""
    """For a pass that is right with this option."""
    only: tuple[str, ...] = ()
    """The passes that have the fault, if they are known."""
    repair: Callable[[ir.Operation], None] | None = None
    """Called on each of `ops` after a pipeline, for a fault that cannot be foreseen."""

    def affects(self, pass_name: str) -> bool:
        if self.only:
            return pass_name in self.only
        return not pass_name.startswith(_NEVER_FOLD)


class PatternFault(Fault):
    """One in a canonicalization pattern, and not in a fold, which any pass may try."""

    def affects(self, pass_name: str) -> bool:
        return super().affects(pass_name) and not pass_name.startswith(_ONLY_FOLD)


FAULTS = (
    # `i + ((i floordiv 4) * 4 - 1)` becomes `i mod 4`. The reader takes such parentheses out.
    Fault("affine-sum-parsed-as-mod", f"{_LLVM}/pull/181613"),
    # In a loop from 5, `i mod 6` is taken to be at least 5.
    PatternFault("affine-mod-range", None, affine.MAPPED, affine.expand_mod),
    # The same as the first, when two maps are composed.
    PatternFault(
        "affine-sum-composed-to-mod",
        f"{_LLVM}/pull/181613",
        ("affine.apply",),
        affine.floordiv_to_ceildiv,
    ),
    # The dividend is negated, which overflows for the most negative one.
    Fault(
        "affine-ceildiv",
        f"{_LLVM}/pull/215696",
        ("affine.apply", "affine.min", "affine.max"),
        affine.expand_to_arith,
        only=("lower-affine",),
    ),
    # `log(exp(z))` and `exp(log(z))` become `z`.
    Fault("complex-log-of-exp", f"{_LLVM}/pull/212781", ("complex.log",), arith.expand_log),
    # `(a - b) + b` and `(a + b) - b` become `a`.
    Fault("complex-add-of-sub", f"{_LLVM}/pull/221384", ("complex.sub",), arith.add_negation),
    # `z + 0` and `z * 1` become `z`, and keep the sign of a zero.
    Fault(
        "complex-identity",
        f"{_LLVM}/pull/212751",
        ("complex.add", "complex.mul"),
        arith.hide_identity,
    ),
    # Two casts cancel, though the first drops bits.
    PatternFault(
        "index-cast-round-trip",
        f"{_LLVM}/pull/189042",
        ("arith.index_cast", "arith.index_castui"),
        arith.keep_truncation,
        ("IndexCastOfIndexCast", "IndexCastUIOfIndexCastUI"),
        arith.expand_truncation,
    ),
    # `(x - 5) + 2` becomes `x + (-3)` and keeps its `nuw`, which then never holds.
    Fault(
        "overflow-flags-regrouped",
        f"{_LLVM}/issues/140328",
        arith.REGROUPED,
        arith.drop_overflow_flags,
        only=_CANONICALIZERS,
    ),
    # An integer is rounded to the narrower float at once, and not twice as written.
    PatternFault(
        "truncf-of-int-to-float",
        f"{_LLVM}/pull/139925",
        ("arith.truncf",),
        arith.rounds_twice,
        ("TruncFSIToFPToSIToFP", "TruncFUIToFPToUIToFP"),
        arith.hide_operand,
    ),
    # `x == x` and `x ^ x` become constants, even of a dynamic shape.
    Fault(
        "constant-of-dynamic-shape",
        None,
        ("arith.cmpi", "arith.xori"),
        linalg.compute_in_generic,
    ),
    # In a linalg op inside another, the inner op's position becomes the outer one's.
    Fault(
        "nested-index-merged",
        None,
        ("linalg.index",),
        linalg.tag_index_depth,
        only=("cse", "transform-interpreter"),
    ),
    # These three abort.
    Fault("power-of-one-bit", None, ("math.ipowi",), arith.expand_bit_power),
    PatternFault("comparison-that-is-constant", None, ("arith.cmpf",), arith.fold_comparison),
    Fault("constant-of-pointers", None, ("tensor.from_elements",), linalg.insert_elements),
    # The dividend is negated, which overflows for the most negative one.
    Fault("index-ceildiv", f"{_LLVM}/pull/223127", ("index.ceildivs",), arith.divide_in_arith),
    # `x - y < 0` becomes `x < y`, though the difference may wrap.
    PatternFault(
        "index-compare-difference", f"{_LLVM}/issues/216042", ("index.cmp",), arith.compare_in_arith
    ),
    # Quantizing and dequantizing cancel.
    Fault(
        "quant-round-trip",
        "https://github.com/Xilinx/llvm-aie/pull/1179",
        ("quant.qcast", "quant.dcast"),
        quant.lower_cast,
    ),
    # The trip count, or the last increment, overflows the type of the bounds.
    Fault("for-trip-count", f"{_LLVM}/pull/179985", ("scf.for",), scf.widen_induction_variable),
    # A tensor that a loop carries is taken to keep the sizes that it starts with.
    PatternFault(
        "for-keeps-shape",
        None,
        ("scf.for",),
        scf.may_resize,
        ("ForOpTensorCastFolder",),
        scf.hide_shapes,
        also_in=("sparsification",),
    ),
    # The index and the cases are cut to 32 bits.
    Fault(
        "index-switch-truncates",
        f"{_LLVM}/issues/111589",
        ("scf.index_switch",),
        scf.narrow_cases,
        only=("convert-scf-to-cf",),
    ),
    # The n-th `parallel_insert_slice` is taken to write the n-th result.
    PatternFault(
        "forall-result-order", f"{_LLVM}/issues/222143", ("scf.forall",), scf.sort_insertions
    ),
    # The same, where no order is right.
    PatternFault(
        "forall-result-written-twice",
        f"{_LLVM}/issues/172981",
        ("scf.forall",),
        scf.is_irregular,
        ("ForallOpSingleOrZeroIterationDimsFolder", "FoldTensorCastOfOutputIntoForallOp"),
        scf.refuse_irregular,
    ),
    # The second use of an `scf.if`'s result in `scf.condition` gets the value of its other branch.
    PatternFault(
        "while-forwards-twice",
        f"{_LLVM}/issues/219456",
        ("scf.while",),
        scf.forward_once,
        ("WhileMoveIfDown",),
        scf.hide_condition,
    ),
    # Once its operands are constant, a slice drops its first unit dimensions, whichever it did.
    PatternFault(
        "extract-slice-dropped-dimension",
        f"{_LLVM}/pull/178118",
        ("tensor.extract_slice",),
        slices.extract_at_full_rank,
    ),
    PatternFault(
        "insert-slice-dropped-dimension",
        f"{_LLVM}/pull/217361",
        ("tensor.insert_slice", "tensor.parallel_insert_slice"),
        slices.insert_at_full_rank,
    ),
    # A slice that steps through an axis of size 1 and drops another becomes an invalid subview.
    Fault(
        "slice-steps-in-unit-axis",
        None,
        ("tensor.extract_slice", "tensor.insert_slice", "tensor.parallel_insert_slice"),
        slices.reset_unit_strides,
        only=_BUFFERIZERS,
    ),
    # A slice of no elements is not valid once its sizes are static, if it starts at an axis's end.
    Fault("empty-slice-out-of-bounds", None, slices.SLICES, repair=slices.hide_empty_offsets),
    # Of two unit dimensions with equal or dynamic strides, the first is taken for the dropped one.
    Fault(
        "subview-dropped-dimension",
        f"{_LLVM}/pull/184334",
        ("memref.subview",),
        slices.drop_leading_dimensions,
    ),
    # Two pads are added up, though the first cuts off what the second pads.
    PatternFault(
        "pad-of-negative-pad",
        None,
        ("tensor.pad",),
        slices.may_crop,
        ("FoldConsecutiveConstantPadding", "FoldInsertPadIntoFill"),
        linalg.copy_result,
    ),
    # A padded tensor that is inserted into a fill loses its padding, as if the strides were 1.
    PatternFault(
        "strided-insert-of-pad",
        None,
        ("tensor.insert_slice",),
        slices.may_be_strided,
        ("FoldInsertPadIntoFill",),
        linalg.hide_inserted_pad,
    ),
    # A load from a tensor's buffer becomes a read of the tensor, past any store.
    PatternFault(
        "load-of-written-buffer",
        None,
        ("bufferization.to_buffer",),
        bufferization.hide_written_buffer,
    ),
    # An element is generated where it is extracted, from memory that may have changed since.
    PatternFault(
        "generate-reads-late",
        None,
        ("tensor.generate",),
        linalg.touches_memory,
        ("ExtractFromTensorGenerate",),
        linalg.copy_result,
    ),
    # A producer that reads its output is fused into a broadcast of it, and then updates each
    # element once for each time that it is read.
    Fault(
        "fusion-repeats-update",
        None,
        ("linalg.generic",),
        linalg.extract_read_outputs,
        only=("linalg-fuse-elementwise-ops",),
    ),
    # An output that the body does not read is dropped, though some of it is not overwritten.
    Fault(
        "generic-drops-output",
        None,
        ("linalg.generic",),
        linalg.read_partial_outputs,
        only=(*_BUFFERIZERS, "canonicalize", "linalg-fuse-elementwise-ops"),
    ),
    # The body is taken never to read the output.
    Fault(
        "map-drops-output",
        f"{_LLVM}/issues/213241",
        ("linalg.map",),
        linalg.generalize_reader,
        only=_BUFFERIZERS,
    ),
    # A copy of a fill becomes a fill, and loses its conversion.
    PatternFault("converting-copy-of-fill", None, ("linalg.copy",), linalg.generalize_conversion),
    # Packing a splat gives a splat, unless the padding is a different constant.
    Fault("pack-ignores-padding", None, ("linalg.pack",), linalg.hide_packed_splat),
    # Unpacking cancels packing, though its dynamic sizes may leave out part of the last tile.
    PatternFault("unpack-of-pack", None, ("linalg.unpack",), linalg.hide_pack),
    # A transpose that moves nothing is replaced by its operand, of another type.
    Fault(
        "transpose-changes-type",
        None,
        ("linalg.transpose",),
        linalg.cast_for_transpose,
        ("FoldTransposeWithTranspose",),
    ),
    # A vector that is read and written back is taken for a copy, though a mask leaves lanes out.
    Fault(
        "masked-transfer-as-copy",
        f"{_LLVM}/pull/192966",
        vector.TRANSFERS,
        vector.repeat_mask,
    ),
    # A write of a row is taken to cover its tensor, so a copy of the tensor is left undefined.
    Fault(
        "partial-write-as-whole",
        None,
        ("vector.transfer_write",),
        vector.keep_unwritten,
        only=_BUFFERIZERS,
    ),
    # Stores are forwarded and dropped as if no `vector.mask` were around them.
    Fault("mask-region-overlooked", None, ("vector.mask",), vector.unwrap_mask),
    # A reduction of one element gives that where its mask is off, and not the accumulator.
    PatternFault(
        "masked-reduction-of-one",
        None,
        ("vector.multi_reduction", "vector.reduction"),
        vector.select_accumulator,
    ),
    # Lanes that are off count as a tiny negative number, or as the largest finite one. A sum with
    # no accumulator starts from +0, which loses a -0.
    Fault(
        "reduction-identity",
        f"{_LLVM}/pull/222275",
        ("vector.reduction",),
        vector.make_identity_explicit,
        only=("convert-vector-to-llvm",),
    ),
    # The bound of a mask, also that of a transfer which may be out of bounds, is cut to 32 bits.
    Fault(
        "mask-bound-truncates",
        f"{_LLVM}/issues/113689",
        option="force-32bit-vector-indices=false",
        only=("convert-vector-to-llvm",),
    ),
    # What is added to a contraction becomes its accumulator, whatever its kind.
    PatternFault("contract-absorbs-sum", None, ("vector.contract",), vector.hide_accumulator),
    # A broadcast is made straight to the new shape, though its axes then line up differently.
    PatternFault(
        "shape-cast-of-broadcast",
        f"{_LLVM}/pull/190230",
        ("vector.broadcast",),
        vector.stretches_inner_axis,
        ("ShapeCastBroadcastFolder",),
        vector.hide_result,
    ),
    # Patterns read past the end of the offsets, if there are fewer than axes.
    Fault(
        "strided-slice-of-leading-axes",
        None,
        ("vector.extract_strided_slice",),
        vector.slice_every_axis,
    ),
    # An empty sparse tensor that is cast to more static sizes becomes a dense one.
    PatternFault(
        "empty-cast-drops-encoding", None, ("tensor.empty",), sparse_tensor.allocate_empty
    ),
    # On floats, `x * 0` becomes 0, and `x + 0` and `x - (-0)` become `x`.
    Fault("tosa-zero-operand", None, ("tosa.add", "tosa.mul", "tosa.sub"), tosa.hide_floats),
    # A float is rounded to an integer before it is tested for zero, and true becomes -1.0.
    Fault("tosa-cast-of-constant", f"{_LLVM}/issues/150302", ("tosa.cast",), tosa.hide_input),
    # Two negations cancel, though the first saturates.
    Fault("tosa-negate-twice", None, ("tosa.negate",), tosa.hide_input),
)

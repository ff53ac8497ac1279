"""A derived kernel in the stage `outline`: a launch of one thread that holds a marker and one op.

    builtin.unrealized_conversion_cast extents…, lengths…, group size, splits, scratch…
        {gpubuild.unscheduled = {role, extents, lengths, shares, ordered?, variant?}}
    linalg.matmul {gpubuild.work} …

The marker's operands become arguments of the kernel, so that a `Shape` can name them. No pass may
drop or merge them, so until `record_work` has put all this in the kernel's descriptor, an op with
an effect uses the marker, and the sizes come from an op that does not fold.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, replace

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel.nests import Nest
from gpubuild.api.rewrite import Number
from gpubuild.api.tags import Tag
from gpubuild.model.kernels import Derivation, Role
from gpubuild.model.units import Source
from gpubuild.model.values import frozen

WORK = Tag("work", bool)

_CAST = "builtin.unrealized_conversion_cast"
_MARKER = "gpubuild.unscheduled"
_SIZES = Tag("sizes", bool)
_UNKNOWN = -1


@frozen
class Work:
    """What a derived kernel has to do, beside its op."""

    extents: list[Number]
    """The sizes of the parallel dimensions."""
    lengths: list[Number]
    """Those of the reduced dimensions."""
    group_size: Number = field(default_factory=lambda: Number(1))
    """The threads to which `map-threads` gives one split of one output: a power of two."""
    splits: Number = field(default_factory=lambda: Number(1))
    """Into how many parts the host has split each reduction."""
    role: Role = "whole"
    """A `whole` kernel does all of the op. `parts` leaves a state for each split in `scratch` if
    there are several, and `total` finishes from those. `rows` makes several passes over a row."""
    scratch: list[ir.Value] = field(default_factory=list)
    """A buffer for each value of a state. It is row-major in the splits and then the extents."""
    is_ordered: bool = False
    """Whether each output's elements must be reduced one by one, with the ops that are written."""
    variant: str = ""
    """Which of several kernels for one op this is, where the host picks one by the sizes."""

    @property
    def sizes(self) -> list[Number]:
        """The extents, the lengths, the group size and the splits."""
        return [*self.extents, *self.lengths, self.group_size, self.splits]

    @classmethod
    def of(cls, derivation: Derivation, values: Sequence[ir.Value]) -> Work:
        """From a descriptor's, and the values that its `arguments` name."""
        known = (*derivation.extents, *derivation.lengths, *derivation.shares)
        sizes = [Number(v if n is None else n) for n, v in zip(known, values, strict=False)]
        middle, rest = len(derivation.extents), list(values[len(known) :])
        facts = derivation.role, rest, derivation.is_ordered, derivation.variant
        return cls(sizes[:middle], sizes[middle:-2], sizes[-2], sizes[-1], *facts)


@frozen
class DerivedLaunch:
    """The `gpu.launch` of a derived kernel, from the step `derive-kernels` to `extract`."""

    launch: ir.Operation
    op: ir.Operation
    """A linalg op, a `FusedMatmul`'s op, or a `Nest`'s root."""
    work: Work

    @classmethod
    def create(cls, name: str, op: ir.Operation, work: Work) -> DerivedLaunch:
        """Emit a launch of a kernel with this name, which holds a copy of `op`."""
        index, (*sizes, one, _) = ir.IndexType.get(), _hidden(work.sizes)
        with single_thread(name) as launch:
            marker = rewrite.create(_CAST, [*sizes, *work.scratch], [index])
            _describe(marker, work)
            rewrite.create("gpu.printf", [marker.result], format=ir.StringAttr.get(_MARKER))
            WORK.set(copy := op.clone(ir.InsertionPoint.current).operation)
        if copy.name == "scf.parallel":  # `canonicalize` would rebuild a loop of one iteration
            nest = Nest(copy)
            with rewrite.before(copy):
                lengths = zip(nest.lengths, sizes[len(work.extents) :], strict=False)
                nest.set_sizes(
                    [one if size.known == 1 else size.value for size in nest.extents],
                    [same if size.known in (0, 1) else size.value for size, same in lengths],
                )
        return cls(launch, copy, work)

    def copy(self, variant: str, suffix: str, work: Work | None = None) -> None:
        """Emit another launch of the same op, of a kernel whose name has this suffix.

        With `work`, it has that one's role, group size, splits and scratch.
        """
        new = self.launch.clone(ir.InsertionPoint.current).operation
        marker = marker_in(new)
        assert marker is not None
        if work is not None:
            with rewrite.before(new):
                *shares, _, _ = _hidden([work.group_size, work.splits])
            sizes = list(marker.operands)[: len(work.extents) + len(work.lengths)]
            with rewrite.before(old := marker):
                marker = rewrite.create(_CAST, [*sizes, *shares, *work.scratch], [old.result.type])
            rewrite.replace_op(old, [marker.result])
        _describe(marker, replace(work or self.work, variant=variant))
        for key in ("module", "function"):
            new.attributes[key] = ir.FlatSymbolRefAttr.get(new.attributes[key].value + suffix)


def derived_launches(root: ir.Operation) -> list[DerivedLaunch]:
    """Those in `root`, but for any whose op a pass has replaced."""
    found = []
    for launch in rewrite.find(root, "gpu.launch"):
        if (marker := marker_in(launch)) is not None and (op := work_in(launch)) is not None:
            found.append(DerivedLaunch(launch, op, Work.of(_read(marker, ()), marker.operands)))
    return found


def record_work(source: Source) -> None:
    """Move what each derived kernel's marker says to its descriptor, where no pass can drop it."""
    for op in rewrite.find(source.module.operation, _CAST):
        if _SIZES.is_on(op):
            rewrite.replace_op(op, [*op.operands, op.operands[0]])
        elif _MARKER in op.attributes:
            numbers = tuple(ir.BlockArgument(value).arg_number for value in op.operands)
            source.derivations[rewrite.symbol_name(op.parent)] = _read(op, numbers)
            for user in rewrite.users(op.result):
                user.erase()


@contextmanager
def single_thread(name: str) -> Iterator[ir.Operation]:
    """Build the body of a `gpu.launch` of one thread, whose kernel gets this name."""
    with rewrite.launch([rewrite.constant(1)] * 6) as launch:
        for key in ("module", "function"):
            launch.attributes[key] = ir.FlatSymbolRefAttr.get(name)
        yield launch


def marker_in(kernel: ir.Operation) -> ir.Operation | None:
    return next((op for op in rewrite.body_ops(kernel) if _MARKER in op.attributes), None)


def work_in(kernel: ir.Operation) -> ir.Operation | None:
    return next(filter(WORK.is_on, rewrite.body_ops(kernel)), None)


def _hidden(sizes: Sequence[Number]) -> list[ir.Value]:
    """As values that do not fold; then such a 1, and one result more than there are operands."""
    values = [*(size.value for size in sizes), rewrite.constant(1)]
    hidden = rewrite.create(_CAST, values, [ir.IndexType.get()] * (len(values) + 1))
    _SIZES.set(hidden)
    return list(hidden.results)


def _describe(marker: ir.Operation, work: Work) -> None:
    def known(sizes: Sequence[Number]) -> ir.Attribute:
        return ir.DenseI64ArrayAttr.get([_UNKNOWN if n.known is None else n.known for n in sizes])

    about = {
        "role": ir.StringAttr.get(work.role),
        "extents": known(work.extents),
        "lengths": known(work.lengths),
        "shares": known([work.group_size, work.splits]),
    }
    if work.is_ordered:
        about["ordered"] = ir.UnitAttr.get()
    if work.variant:
        about["variant"] = ir.StringAttr.get(work.variant)
    marker.attributes[_MARKER] = ir.DictAttr.get(about)


def _read(marker: ir.Operation, arguments: tuple[int, ...]) -> Derivation:
    about = marker.attributes[_MARKER]
    extents, lengths, shares = (
        tuple(None if size == _UNKNOWN else size for size in about[key])
        for key in ("extents", "lengths", "shares")
    )
    variant = about["variant"].value if "variant" in about else ""
    role = about["role"].value
    return Derivation(role, extents, lengths, shares, arguments, "ordered" in about, variant)

"""Checks every access to memory, and turns device addresses into the host's.

An access whose pointer plainly derives from one variable is checked against that variable's
bounds, which LLVM can often decide, so small private arrays still end up in registers. Any other
has a span of its own (see c/core/kernel.h).
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_cpu.program import Program, alignment_of, referent
from gpubuild_cpu.routines import PATIENCE, SELF, Routines, cast_pointer, number, read
from gpubuild_cpu.types import flat_pointer, integer, llvm_type

WIDEST_ACCESS = 32
"""The most bytes that one GPU instruction moves (on Blackwell), and the most alignment it needs."""

_CASTS = ("llvm.addrspacecast", "llvm.bitcast")

_POLL = f"""{SELF}{read("patience")}
    %left = sub i32 %patience, 1
    %spent = icmp eq i32 %left, 0
    br i1 %spent, label %yield, label %done
  yield:
    call void @gb_cpu_yield()
    br label %done
  done:
    %new = phi i32 [ {PATIENCE}, %yield ], [ %left, %entry ]
    store i32 %new, ptr %patience.at
    ret void"""


def _within(size: int, stored: int, alignment: int, writes: bool) -> str:
    """`%a` must lie in the `size` bytes at `%b`."""
    return f"""
        %address = ptrtoint $A %a to i64
        %start = ptrtoint $B %b to i64
        %offset = sub i64 %address, %start
        %inside = icmp ult i64 %offset, {max(size - stored + 1, 0)}
        %low = and i64 %offset, {alignment - 1}
        %aligned = icmp eq i64 %low, 0
        %good = and i1 %inside, %aligned
        br i1 %good, label %done, label %fail
      fail:
        call void @gb_cpu_overrun(i64 %offset, i64 {stored}, i64 {size}, i32 {writes:d})
        unreachable
      done:
        ret void"""


def _through_span(pointer: ir.Type, stored: int, alignment: int, writes: bool) -> str:
    """Translates `%a` by span `%b`. The rotation sends a misaligned offset far out of range."""
    return f"""{SELF}{read("spans")}{cast_pointer("%flat", "%a", pointer, "ptr")}
        %span = getelementptr %gb.span, ptr %spans, i32 %b
        %count.at = getelementptr %gb.span, ptr %span, i32 0, i32 1
        %shift.at = getelementptr %gb.span, ptr %span, i32 0, i32 2
        %first = load i64, ptr %span
        %count = load i64, ptr %count.at
        %address = ptrtoint ptr %flat to i64
        %offset = sub i64 %address, %first
        %place = call i64 @llvm.fshr(i64 %offset, i64 %offset, i64 {alignment.bit_length() - 1})
        %hit = icmp ult i64 %place, %count
        br i1 %hit, label %done, label %miss
      miss:
        call void @gb_cpu_miss(ptr %span, ptr %flat, i64 {stored}, i32 {alignment}, i32 {writes:d})
        br label %done
      done:
        %shift = load i64, ptr %shift.at
        %r = getelementptr i8, ptr %flat, i64 %shift
        ret ptr %r"""


def _through_range(pointer: ir.Type, measure: str, writes: bool) -> str:
    """Translates `%a`, given code that defines the `%bytes` at `%skipped` from it that are used."""
    return f"""{cast_pointer("%flat", "%a", pointer, "ptr")}{measure}
        %start = getelementptr i8, ptr %flat, i64 %skipped
        %shift = call i64 @gb_cpu_reach(ptr %start, i64 %bytes, i32 {writes:d})
        %moved = getelementptr i8, ptr %flat, i64 %shift
        {cast_pointer("%r", "%moved", "ptr", pointer)}
        ret $R %r"""


def _each_lane(lanes: int, stored: int, writes: bool) -> str:
    """Translates the pointers `%a` where the mask `%b` is set."""
    return f"""
        %given = ptrtoint $A %a to <{lanes} x i64>
        br label %loop
      loop:
        %lane = phi i32 [ 0, %entry ], [ %next, %loop ]
        %shifts = phi <{lanes} x i64> [ zeroinitializer, %entry ], [ %more, %loop ]
        %address = extractelement <{lanes} x i64> %given, i32 %lane
        %pointer = inttoptr i64 %address to ptr
        %active = extractelement $B %b, i32 %lane
        %bytes = select i1 %active, i64 {stored}, i64 0
        %shift = call i64 @gb_cpu_reach(ptr %pointer, i64 %bytes, i32 {writes:d})
        %more = insertelement <{lanes} x i64> %shifts, i64 %shift, i32 %lane
        %next = add i32 %lane, 1
        %again = icmp ult i32 %next, {lanes}
        br i1 %again, label %loop, label %done
      done:
        %r = getelementptr i8, $A %a, <{lanes} x i64> %more
        ret $R %r"""


def _resize(name: str, value: str, bits: int) -> str:
    """Defines `name` as an unsigned integer's value in 64 bits."""
    cast = "zext" if bits < 64 else "trunc" if bits > 64 else "bitcast"
    return f"{name} = {cast} i{bits} {value} to i64\n"


class Accesses:
    def __init__(self, program: Program, routines: Routines) -> None:
        self._program = program
        self._routines = routines
        self.span_count = 0
        self.guards: dict[str, Callable[[ir.Operation], None]] = {
            "llvm.load": self._load,
            "llvm.store": self._store,
            "llvm.atomicrmw": self._atomic,
            "llvm.cmpxchg": self._atomic,
            "llvm.fence": self._fence,
            "llvm.intr.memcpy": self._copy,
            "llvm.intr.memcpy.inline": self._copy,
            "llvm.intr.memmove": self._copy,
            "llvm.intr.memset": self._copy,
            "llvm.intr.memset.inline": self._copy,
            "llvm.intr.masked.load": self._masked,
            "llvm.intr.masked.store": self._masked,
            "llvm.intr.masked.expandload": self._masked,
            "llvm.intr.masked.compressstore": self._masked,
            "llvm.intr.masked.gather": self._masked,
            "llvm.intr.masked.scatter": self._masked,
        }
        """By the name of the op. Each is called with the insertion point before it."""

    def guard(
        self, op: ir.Operation, index: int, stored: int, alignment: int, writes: bool
    ) -> None:
        """Check the `stored` bytes that `op` reads or writes at its operand `index`."""
        pointer = op.operands[index]
        if variable := self._variable_of(pointer, writes):
            start, size = variable
            if pointer != start or stored > size:
                self._routines.call(_within(size, stored, alignment, writes), [pointer, start])
            return
        body = _through_span(pointer.type, stored, alignment, writes)
        operands = [pointer, number(self.span_count)]
        (op.operands[index],) = self._routines.call(body, operands, [flat_pointer()])
        self.span_count += 1

    def bound(self, pointer: ir.Value, stored: int, writes: bool, lanes: int = 32) -> None:
        """Keep the first `lanes` of a warp inside the pointer's variable, if it plainly has one."""
        if variable := self._variable_of(pointer, writes):
            start, size = variable
            choose = f"""{SELF}{read("index")}
                {cast_pointer("%start", "%b", start.type, pointer.type)}
                %lane = and i32 %index, 31
                %counts = icmp ult i32 %lane, {lanes}
                %r = select i1 %counts, $A %a, $A %start
                ret $R %r"""
            (used,) = self._routines.call(choose, [pointer, start], [pointer.type])
            self._routines.call(_within(size, stored, 1, writes), [used, start])

    def _variable_of(self, pointer: ir.Value, writes: bool) -> tuple[ir.Value, int] | None:
        """The start and the size of the variable that a pointer is an offset from."""
        start, op = pointer, rewrite.defining_op(pointer)
        while op is not None and op.name in (*_CASTS, "llvm.getelementptr"):
            if op.name not in _CASTS:
                start = op.operands[0]
            op = rewrite.defining_op(op.operands[0])
        if op is not None and op.name == "llvm.mlir.addressof":
            op = self._program.variables.get(referent(op) or "")
            if op is not None and writes and "constant" in op.attributes:
                return None
        if op is None or op.name not in ("llvm.alloca", "llvm.mlir.global"):
            return None
        size = self._program.size_of(op)
        return None if size is None else (start, size)

    def _scalar(self, op: ir.Operation, index: int, type: ir.Type, writes: bool) -> None:
        layout = self._program.layouts[type]
        declared = alignment_of(op)
        alignment = min(declared or layout.alignment, layout.alignment, WIDEST_ACCESS)
        if declared > alignment:
            op.attributes["alignment"] = ir.IntegerAttr.get(integer(64), alignment)
        if layout.stored:
            self.guard(op, index, layout.stored, alignment, writes)

    def _load(self, op: ir.Operation) -> None:
        attributes = op.attributes
        is_atomic = "ordering" in attributes and attributes["ordering"].value != 0
        if is_atomic or "volatile_" in attributes:
            self._routines.call(_POLL)
        self._scalar(op, 0, op.result.type, writes=False)

    def _store(self, op: ir.Operation) -> None:
        self._scalar(op, 1, op.operands[0].type, writes=True)

    def _atomic(self, op: ir.Operation) -> None:
        self._routines.call(_POLL)
        self._scalar(op, 0, op.operands[1].type, writes=True)

    def _fence(self, op: ir.Operation) -> None:
        self._routines.call(_POLL)
        # To the host, any scope that it does not know means a single thread.
        if "syncscope" in op.attributes:
            del op.attributes["syncscope"]

    def _translate(self, op: ir.Operation, index: int, body: str, other: ir.Value) -> None:
        pointer = op.operands[index]
        (op.operands[index],) = self._routines.call(body, [pointer, other], [pointer.type])

    def _copy(self, op: ir.Operation) -> None:
        is_inline = op.name.endswith(".inline")
        length = number(op.attributes["len"].value, 64) if is_inline else op.operands[2]
        measure = _resize("%bytes", "%b", length.type.width) + "%skipped = add i64 0, 0"
        for index in (0,) if "memset" in op.name else (1, 0):
            body = _through_range(op.operands[index].type, measure, writes=index == 0)
            self._translate(op, index, body, length)

    def _masked(self, op: ir.Operation) -> None:
        writes = not len(op.results)
        index = int(writes)
        pointer, mask = op.operands[index], op.operands[index + 1]
        vector = (op.operands[0] if writes else op.result).type
        lanes, element = vector.shape[0], self._program.layouts[vector.element_type].size
        if isinstance(pointer.type, ir.VectorType):
            self._translate(op, index, _each_lane(lanes, element, writes), mask)
            return
        bits = llvm_type(integer(lanes))
        measure = f"%bits = bitcast $B %b to {bits}\n"
        if op.name.endswith((".expandload", ".compressstore")):
            measure += f"""%set = call {bits} @llvm.ctpop({bits} %bits)
                {_resize("%used", "%set", lanes)}%skipped = add i64 0, 0\n"""
        else:
            measure += f"""%low = call {bits} @llvm.cttz({bits} %bits, i1 false)
                %high = call {bits} @llvm.ctlz({bits} %bits, i1 false)
                {_resize("%before", "%low", lanes)}{_resize("%after", "%high", lanes)}
                %unused = add i64 %before, %after
                %used = call i64 @llvm.usub.sat(i64 {lanes}, i64 %unused)
                %skipped = mul i64 %before, {element}\n"""
        measure += f"%bytes = mul i64 %used, {element}"
        self._translate(op, index, _through_range(pointer.type, measure, writes), mask)

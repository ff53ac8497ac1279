"""Instrumentation: kernels report each access to the device, which counts them and finds races.

This runs while the ops are still those of the GPU. See c/sanitizer/ for the device's half.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum

from mlir import ir

from gpubuild.api import position_of, rewrite
from gpubuild.api.codegen import case_of
from gpubuild_cpu.paths import Paths
from gpubuild_cpu.program import Program, alignment_of, referent
from gpubuild_cpu.routines import Routines, number
from gpubuild_cpu.types import integer, llvm_type

_WIDEST_PIECE = 16  # bytes, as on sm_90
_DECLARATIONS = """
declare hidden i64 @gb_cpu_step(i64, i64) memory(none) nounwind willreturn
declare hidden i64 @gb_cpu_path() nounwind
declare hidden void @gb_cpu_set_path(i64) nounwind
declare hidden void @gb_cpu_note(i64, i32, i64, i64, i32, i32) nounwind
declare hidden void @gb_cpu_note_rows(i64, i32, i64, i32, i32) nounwind
declare hidden void @gb_cpu_note_tile(i64, i32, i64, i32, i32, i64, i32) nounwind
declare hidden void @gb_cpu_note_order(i64, i32) nounwind
declare hidden void @gb_cpu_note_fence() nounwind
declare hidden void @gb_cpu_note_commit() nounwind
declare hidden void @gb_cpu_note_wait(i32) nounwind
declare hidden void @gb_cpu_note_return() nounwind
"""


class _Access(IntEnum):
    """gb_cpu_access."""

    READ, ASYNC_READ, ATOMIC_READ, WRITE, ASYNC_WRITE, ATOMIC_WRITE = range(6)


_OBSERVES, _PUBLISHES, _ACQUIRES, _RELEASES = 1, 2, 4, 8
# By the number of LLVM's ordering. The weaker ones order nothing.
_ORDERS = {4: _ACQUIRES, 5: _RELEASES, 6: _ACQUIRES | _RELEASES, 7: _ACQUIRES | _RELEASES}
_UNCOUNTED_SPACES = ("ptr addrspace(4)", "ptr addrspace(5)")  # constant and private memory
_ADDRESS = "%address = ptrtoint $C %c to i64\n"
_ELEMENT_BITS = {"f64": 64, "f32": 32, "tf32": 32, "s32": 32, "f16": 16, "bf16": 16}
_ELEMENT_BITS |= {"s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1}


def instrument(program: Program, routines: Routines) -> list[str]:
    """Returns the places in the source that the reports refer to by number."""
    routines.declare(_DECLARATIONS)
    places: dict[str, int] = {}
    for name in program.bodies:
        _Instrumenter(program, routines, places, name).instrument()
    return list(places) or [""]


def _wide(name: str, value: str, type: ir.Type) -> str:
    return f"{name} = {'bitcast' if type == integer(64) else 'zext'} {type} {value} to i64\n"


def _record(bytes: int | str, width: int, access: _Access, request: str = "%a") -> str:
    arguments = f"i64 {request}, i32 %b, i64 %address, i64 {bytes}, i32 {width}, i32 {access:d}"
    return f"call void @gb_cpu_note({arguments})\n"


def _is_private(pointer: ir.Value) -> bool:
    base = rewrite.source_through(pointer, "llvm.getelementptr", "llvm.addrspacecast")
    is_variable = rewrite.defining_op(base, "llvm.alloca") is not None
    return is_variable or llvm_type(pointer.type) in _UNCOUNTED_SPACES


class _Instrumenter:
    def __init__(
        self, program: Program, routines: Routines, places: dict[str, int], name: str
    ) -> None:
        self._program, self._routines, self._places, self._name = program, routines, places, name
        self._paths = Paths(program.symbols[name], routines)

    def instrument(self) -> None:
        copies = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")
        masked = ("load", "store", "gather", "scatter", "expandload", "compressstore")
        fences = ("llvm.fence", "nvvm.memory.barrier", "nvvm.fence.sc.cluster")
        handlers: dict[str, Callable[[ir.Operation], None]] = {
            **dict.fromkeys(("llvm.load", "llvm.store"), self._plain),
            **dict.fromkeys(("llvm.atomicrmw", "llvm.cmpxchg"), self._plain),
            **{f"llvm.intr.{name}": self._copy for name in copies},
            **{f"llvm.intr.masked.{name}": self._masked for name in masked},
            **dict.fromkeys(fences, lambda _: self._call_device("note_fence()")),
            **dict.fromkeys(("nvvm.ldmatrix", "nvvm.stmatrix"), self._rows),
            **dict.fromkeys(("nvvm.wmma.load", "nvvm.wmma.store"), self._tile),
            "nvvm.cp.async.shared.global": self._async_copy,
            "nvvm.cp.async.commit.group": lambda _: self._call_device("note_commit()"),
            "nvvm.cp.async.wait.group": self._wait,
            "llvm.call": self._call,
            "llvm.return": self._return,
        }
        for op in self._program.bodies[self._name]:
            if handler := handlers.get(op.name):
                with rewrite.before(op):
                    handler(op)

    def _call_device(self, call: str, *operands: ir.Value, first: str = "") -> None:
        self._routines.call(f"{first}call void @gb_cpu_{call}\nret void", operands)

    def _run(self, op: ir.Operation, body: str, *operands: ir.Value) -> None:
        """In `body`, `%a` is the request, `%b` the place, and the operands follow."""
        at = position_of(op) or position_of(self._program.symbols[self._name])
        text = f"{at.path}:{at.line}" if at else self._name
        place = number(self._places.setdefault(text, len(self._places)))
        self._routines.call(body + "ret void", [self._paths.of(op), place, *operands])

    def _call(self, op: ir.Operation) -> None:
        if (callee := referent(op)) is None or callee in self._program.bodies:
            self._call_device("set_path(i64 %a)", self._paths.of(op))

    def _return(self, _: ir.Operation) -> None:
        if self._name in self._program.kernels:
            self._call_device("note_return()")

    def _wait(self, op: ir.Operation) -> None:
        self._call_device(f"note_wait(i32 {op.attributes['n'].value})")

    def _plain(self, op: ir.Operation) -> None:
        """A GPU makes an access in pieces that are as wide as its declared alignment."""
        loads, stores = op.name == "llvm.load", op.name == "llvm.store"
        pointer = op.operands[int(stores)]
        if _is_private(pointer):
            return
        value = op.result if loads else op.operands[int(not stores)]
        layout = self._program.layouts[value.type]
        width = min(alignment_of(op) or layout.alignment, _WIDEST_PIECE)
        keys = [key for key in ("ordering", "success_ordering") if key in op.attributes]
        ordering = op.attributes[keys[0]].value if keys else 0
        if not ordering and "volatile_" not in op.attributes:
            access = _Access.READ if loads else _Access.WRITE
            self._run(op, _ADDRESS + _record(layout.stored, width, access), pointer)
            return
        access = _Access.ATOMIC_READ if loads else _Access.ATOMIC_WRITE
        self._run(op, _ADDRESS + _record(layout.stored, width, access), pointer)
        # Another thread may run between this point and the op, but not between the op and the next.
        allowed = (0 if stores else _OBSERVES | _ACQUIRES) | (
            0 if loads else _PUBLISHES | _RELEASES
        )
        order = (_OBSERVES | _PUBLISHES | _ORDERS.get(ordering, 0)) & allowed
        with rewrite.after(op):
            first = "%address = ptrtoint $A %a to i64\n"
            self._call_device(f"note_order(i64 %address, i32 {order})", pointer, first=first)

    def _copy(self, op: ir.Operation) -> None:
        is_inline = op.name.endswith(".inline")
        length = number(op.attributes["len"].value, 64) if is_inline else op.operands[2]
        for index in (0,) if "memset" in op.name else (1, 0):
            if not _is_private(op.operands[index]):
                record = _record("%bytes", 0, _Access.READ if index else _Access.WRITE)
                body = _ADDRESS + _wide("%bytes", "%d", length.type) + record
                self._run(op, body, op.operands[index], length)

    def _masked(self, op: ir.Operation) -> None:
        """A GPU makes these one element at a time."""
        writes = not len(op.results)
        pointer, mask = op.operands[int(writes)], op.operands[int(writes) + 1]
        vector = (op.operands[0] if writes else op.result).type
        lanes, size = vector.shape[0], self._program.layouts[vector.element_type].size
        if isinstance(pointer.type, ir.VectorType):
            address = "%one = extractelement $C %c, i64 %lane\n"
            address += f"%address = ptrtoint {llvm_type(pointer.type.element_type)} %one to i64"
        else:
            is_packed = op.name.endswith((".expandload", ".compressstore"))
            address = f"""%start = ptrtoint $C %c to i64
                %offset = mul i64 {"%taken" if is_packed else "%lane"}, {size}
                %address = add i64 %start, %offset"""
        access = _Access.WRITE if writes else _Access.READ
        body = f"""br label %loop
          loop:
            %lane = phi i64 [ 0, %entry ], [ %next, %loop ]
            %taken = phi i64 [ 0, %entry ], [ %more, %loop ]
            %active = extractelement $D %d, i64 %lane
            %bytes = select i1 %active, i64 {size}, i64 0
            %request = call i64 @gb_cpu_step(i64 %a, i64 %lane)
            {address}
            {_record("%bytes", min(size, _WIDEST_PIECE), access, "%request")}
            %step = zext i1 %active to i64
            %more = add i64 %taken, %step
            %next = add i64 %lane, 1
            %again = icmp ult i64 %next, {lanes}
            br i1 %again, label %loop, label %done
          done:
            """
        self._run(op, body, pointer, mask)

    def _async_copy(self, op: ir.Operation) -> None:
        size = op.attributes["size"].value
        target, source, *given = op.operands
        length: Sequence[ir.Value] = given or [number(size)]
        record = _record("%bytes", size, _Access.ASYNC_READ)
        self._run(op, _ADDRESS + _wide("%bytes", "%d", length[0].type) + record, source, *length)
        self._run(op, _ADDRESS + _record(size, size, _Access.ASYNC_WRITE), target)

    def _rows(self, op: ir.Operation) -> None:
        loads = op.name == "nvvm.ldmatrix"
        rows = 8 * (op.attributes["num"].value if loads else len(op.operands) - 1)
        access = _Access.READ if loads else _Access.WRITE
        arguments = f"i64 %a, i32 %b, i64 %address, i32 {rows}, i32 {access:d}"
        self._run(op, f"{_ADDRESS}call void @gb_cpu_note_rows({arguments})\n", op.operands[0])

    def _tile(self, op: ir.Operation) -> None:
        loads = op.name == "nvvm.wmma.load"
        sides = {"a": "mk", "b": "kn", "c": "mn"}[case_of(op, "frag") if loads else "c"]
        rows, columns = (op.attributes[side].value for side in sides)
        if case_of(op, "layout") == "col":
            rows, columns = columns, rows
        bits = _ELEMENT_BITS[case_of(op, "eltype")]
        access = _Access.READ if loads else _Access.WRITE
        shape = f"i32 {rows}, i32 {columns * bits // 8}, i64 %pitch"
        body = f"""{_ADDRESS}%stride = zext i32 %d to i64
            %bits = mul i64 %stride, {bits}
            %pitch = lshr i64 %bits, 3
            call void @gb_cpu_note_tile(i64 %a, i32 %b, i64 %address, {shape}, i32 {access:d})
            """
        self._run(op, body, op.operands[0], op.operands[len(op.operands) - 1])

"""From the PTX of some kernels to the blob that the device runs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from gpubuild.api import BuildError, Image, Position
from gpubuild_cpu.encoding import Blob
from gpubuild_cpu.instructions.control import leave_function
from gpubuild_cpu.instructions.synchronization import clear_reserved_memory
from gpubuild_cpu.instructions.table import handler_of
from gpubuild_cpu.markers import COUNTED
from gpubuild_cpu.passes.allocation import allocate
from gpubuild_cpu.passes.hoisting import hoist
from gpubuild_cpu.passes.joins import find_joins
from gpubuild_cpu.passes.order import drop_fallthroughs, order_blocks
from gpubuild_cpu.passes.provenance import bound_accesses, drop_unused_results, mark_first_guesses
from gpubuild_cpu.ptx.parser import parse
from gpubuild_cpu.ptx.syntax import Function, Instruction, Label, Module, Place, PtxError
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.calls import connect, declare_parameters, find_frames
from gpubuild_cpu.translator.code import Program, action
from gpubuild_cpu.translator.frames import Flags, Frame, KernelState, round_up
from gpubuild_cpu.translator.variables import Globals, alignment_of, size_of

_MAX_PARAMETER_BYTES = 32764
_MAX_REGISTER_BYTES = 16 << 20
_DIRECTIVES = (
    *("maxntid", "reqntid", "reqnctapercluster", "explicitcluster", "maxclusterrank"),
    *("maxnreg", "minnctapersm", "maxnctapersm"),
)


class Entry(NamedTuple):
    """A kernel to translate."""

    name: str
    is_derived: bool = False
    is_foreign: bool = False
    is_counted: bool = False
    path: str = ""
    """The file whose lines are those of the PTX, if there is one."""


def translate_image(image: Image) -> None:
    is_counted = image.code.endswith(COUNTED)
    entries = [
        Entry(k.name, bool(k.derivation), bool(k.source), is_counted, path)
        for k in image.kernels
        for path in [k.source if k.source.endswith(".ptx") else ""]
    ]
    try:
        image.data = translate(image.code.decode(errors="replace"), entries)
    except PtxError as error:
        at = error.place and Position(error.place.path, error.place.line)
        at = Position(entries[0].path, error.line) if entries and entries[0].path else at
        help = "build for a GPU target only, or do without it where the cpu device must run it"
        raise BuildError(error.message, at=at, kernel=error.kernel, help=help) from None


def translate(ptx: str, entries: Iterable[Entry]) -> bytes:
    """Raises PtxError for what is not PTX, and for what the device lacks."""
    module, blob = parse(ptx), Blob()
    variables = Globals(module)
    for entry in entries:
        try:
            _add_kernel(blob, module, variables, entry)
        except PtxError as error:
            error.kernel = entry.name
            raise
    return blob.finish(variables.contents())


def _name_place(place: Place | None) -> str:
    caller = f", inlined at {_name_place(place.caller)}" if place and place.caller else ""
    return f"{place.path}:{place.line}{caller}" if place else ""


def _translate_body(state: KernelState, frame: Frame, path: str) -> None:
    b, function = Builder(state, frame), frame.function
    places = state.module.places
    for statement in function.body or ():
        if isinstance(statement, Label):
            b.start(frame.labels[statement])
            continue
        place = _name_place(places[statement.location])
        if path:
            place = f"{path}:{statement.line}" + (f", from {place}" if place else "")
        try:
            handler, modifiers = handler_of(statement.opcode)
            b.begin(statement, modifiers, place)
            if handler is None:
                raise b.refusal()
            handler(b)
            b.end()
        except PtxError as error:
            raise PtxError(error.message, statement.line, places[statement.location]) from None
    b.begin(Instruction("ret", (), None, state.module.scope, function.line, 0), [], b.origin[1])
    leave_function(b)
    frame.blocks[-1:] = [] if function.is_kernel else [frame.exit]
    if any(not each.ops for each in frame.labels.values()):
        raise PtxError(f"{function.name} branches to a label that marks no code", function.line)


def _launch_bounds(kernel: Function) -> list[int]:
    def sizes(name: str) -> list[int]:
        given = kernel.directives.get(name)
        return [*given, 1, 1][:3] if given else [0, 0, 0]

    return [min(math.prod(sizes("maxntid")), 2**31), *sizes("reqntid"), *sizes("reqnctapercluster")]


def _add_kernel(blob: Blob, module: Module, variables: Globals, entry: Entry) -> None:
    kernel = module.functions.get(entry.name)
    if kernel is None or not kernel.is_kernel or kernel.body is None:
        raise PtxError(f"the PTX has no kernel {entry.name}")
    for name in (name for name in kernel.directives if name not in _DIRECTIVES):
        raise PtxError(f"the cpu device has no `.{name[:40]}`", kernel.line)
    state = KernelState(module, variables, entry.is_foreign)
    for parameter in kernel.parameters:
        state.parameters[parameter] = round_up(state.parameter_bytes, alignment_of(parameter))
        state.parameter_bytes = state.parameters[parameter] + size_of(parameter)
    if state.parameter_bytes > _MAX_PARAMETER_BYTES:
        raise PtxError(f"kernel {kernel.name} has too many bytes of parameters", kernel.line)
    find_frames(state, kernel)
    own, *callees = state.frames.values()
    for frame in callees:
        declare_parameters(frame)
    for frame in (own, *callees):
        _translate_body(state, frame, entry.path)
    for frame in callees:
        connect(state, frame)
    clear_reserved_memory(state, own.blocks[0])
    program = Program(state.lay_out(kernel), [f.blocks for f in (own, *callees)], state.bounds)

    blocks = order_blocks(program)
    ops = [op for block in blocks for op in block.ops]
    bound_accesses(ops, program.variables)
    mark_first_guesses(ops)
    drop_unused_results(ops)
    register_bytes, live = allocate(program.prologue, blocks, hoist(program, blocks))
    if register_bytes > _MAX_REGISTER_BYTES:
        raise PtxError(f"kernel {kernel.name} has too many live registers", kernel.line)
    find_joins(blocks, live)
    drop_fallthroughs(blocks)

    ops = [*program.prologue, action("end_prologue")]
    for block in blocks:
        block.index = len(ops)
        ops += block.ops
    state.flags |= Flags.FOREIGN * entry.is_foreign
    description = (
        state.flags | Flags.DERIVED * entry.is_derived | Flags.COUNTED * entry.is_counted,
        register_bytes,
        *(state.local_bytes, state.static_shared, *_launch_bounds(kernel)),
        *(len(ops), own.blocks[0].index, state.parameter_bytes, len(state.parameters)),
        *(word for each, offset in state.parameters.items() for word in (offset, size_of(each))),
    )
    blob.add_kernel(kernel.name, description, ops)

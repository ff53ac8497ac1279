"""Branches and calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpubuild_cpu.instructions import memory
from gpubuild_cpu.ptx.syntax import BITS, Group, Label, Name, Operand, PtxError, Variable
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.calls import callee_of
from gpubuild_cpu.translator.code import Block, Location, Register, Role, Use, Word
from gpubuild_cpu.translator.variables import size_of

# As c/instructions/control.c numbers them.
_EXITS, _IS_AWAITED, _IS_AWAITED_IF_IT_WROTE = range(3)
_SUPPLIED = {"vprintf": 2, "malloc": 1, "free": 1, "__assertfail": 5}
"""The functions that CUDA's driver supplies, with their numbers of arguments."""


def _label(b: Builder, operand: Operand) -> Label:
    if not isinstance(operand, Name) or not (label := b.instruction.scope.label(operand.text)):
        raise b.misuse("label")
    return label


def _leave(b: Builder, name: str, *operands: Word) -> None:
    b.act(name, *operands)
    b.start(Block())


def _branch(b: Builder) -> None:
    b.ignore("uni")
    _leave(b, "jump", b.frame.labels[_label(b, *b.operands(1))])


def _switch(b: Builder) -> None:
    b.ignore("uni")
    index, table = b.operands(2)
    blocks = [b.frame.labels[_label(b, Name(name))] for name in _label(b, table).targets]
    cases = [word for case in enumerate(blocks) for word in case]
    _leave(b, "jump_by_key", b.read(index, "u32"), len(blocks), *cases)


def leave_function(b: Builder) -> None:
    b.ignore("uni")
    if b.frame.function.is_kernel:
        _leave(b, "end", _IS_AWAITED_IF_IT_WROTE if b.kernel.is_foreign else _IS_AWAITED)
    else:
        _leave(b, "jump", b.frame.exit)


def _variable(b: Builder, operand: Operand) -> Variable | None:
    """If it is a `.param`."""
    found = b.instruction.scope.variable(operand.text) if isinstance(operand, Name) else None
    return found if found and found.space == "param" else None


def _location(b: Builder, variable: Variable) -> tuple[Location, int]:
    base, space = b.address_of(variable)
    return Location(base, 0, space), 8 if size_of(variable) >= 8 else 4


def _value(b: Builder, operand: Operand, type: str = "b64") -> Register:
    """Of a register or a number, in 64 bits."""
    bits = b.bits(operand)
    return b.resize(b.read(operand, "pred" if bits == 1 else f"b{bits}" if bits else type), 64)


def _give(b: Builder, operand: Operand, value: Register) -> None:
    type = "pred" if (bits := b.bits(operand)) == 1 else f"b{bits or 64}"
    value = b.resize(value, 64 if BITS[type] == 64 else 32)
    b.write(operand, value if bits == 1 else b.extend(value, BITS[type], False), type)


def _call_supplied(
    b: Builder, name: str, results: Sequence[Operand], given: Sequence[Operand]
) -> None:
    if len(given) != _SUPPLIED[name]:
        raise b.misuse(f"number of arguments for {name}")
    arguments = []
    for operand in given:
        if (variable := _variable(b, operand)) is None:
            arguments.append(_value(b, operand))
            continue
        location, size = _location(b, variable)
        b.act("load", location, 0, size, 1, Use(Role.RESULT, value := Register(8 * size)))
        arguments.append(b.resize(value, 64))
    b.act(f"call_{name.lstrip('_')}", Use(Role.OUTPUT, result := Register(64)), *arguments)
    for operand in results:
        if (variable := _variable(b, operand)) is None:
            _give(b, operand, result)
        else:
            location, size = _location(b, variable)
            b.act("store", location, 1, size, 1, Use(Role.DATA, b.resize(result, 8 * size)))


def _call(b: Builder) -> None:
    b.ignore("uni")
    kernel, operands, callee = b.kernel, b.operands(1, 4), callee_of(b.instruction)
    if callee is None:
        raise b.misuse()
    at = operands.index(callee)
    results, given = (
        next((group.items for group in part if isinstance(group, Group)), ())
        for part in (operands[:at], operands[at + 1 :])
    )
    is_indirect, frame = bool(b.bits(callee)), kernel.frames.get(callee.text)
    if not is_indirect and (frame is None or frame.function.is_kernel):
        if callee.text not in _SUPPLIED:
            raise PtxError(f"the cpu device has no function `{callee.text[:200]}`")
        return _call_supplied(b, callee.text, results, given)
    frames = [frame] if frame and not is_indirect else kernel.indirect
    formal = [] if is_indirect else [*frames[0].function.results, *frames[0].function.parameters]
    if formal and len(formal) != len(results) + len(given):
        raise b.misuse(f"number of arguments for {callee.text}")
    for number, operand in enumerate((*results, *given)):
        if variable := _variable(b, operand):
            b.op("mov", b.address_of(variable)[0], into=kernel.arguments[number])
        elif formal and formal[number].space != "reg":
            raise PtxError("the cpu device passes only a .param variable as a .param")
        elif number >= len(results):
            value = _value(b, operand, formal[number].type if formal else "b64")
            b.op("mov", value, into=kernel.arguments[number])
    kernel.calls += 1
    b.op("mov", b.constant(kernel.calls), into=kernel.link)
    caller, continuation = b.frame.blocks[-1], Block()
    caller.callees, caller.continuation = [each.blocks for each in frames], continuation
    for each in frames:
        each.returns.append((kernel.calls, continuation))
    if is_indirect:
        numbers = kernel.globals.function_numbers
        cases = [word for f in frames for word in (numbers[f.function.name], f.blocks[0])]
        b.act("jump_by_key", b.op("low", _value(b, callee)), len(frames), *cases)
    else:
        b.act("jump", frames[0].blocks[0])
    b.start(continuation)
    for number, operand in enumerate(results):
        if _variable(b, operand) is None:
            _give(b, operand, kernel.arguments[number])
    return None


def _sleep(b: Builder) -> None:
    b.need(("u32",))
    b.act("nap")


def _set_registers(b: Builder) -> None:
    b.ignore("sync", "aligned", "u32")
    b.need(("inc", "dec"))
    b.integer(b.operands(1)[0], range(24, 257, 8))


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "bra": _branch,
    "brx.idx": _switch,
    "call": _call,
    "ret": leave_function,
    "exit": lambda b: _leave(b, "end", _EXITS),
    **dict.fromkeys(("trap", "brkpt"), lambda b: _leave(b, "trap")),
    "nanosleep": _sleep,
    "setmaxnreg": _set_registers,
    **dict.fromkeys(("griddepcontrol", "pmevent"), memory.hint),
}

"""The call graph of a kernel, and the code with which a function starts and returns."""

from __future__ import annotations

from collections.abc import Iterator

from gpubuild_cpu.ptx.syntax import Function, Group, Instruction, Module, Name, PtxError, Variable
from gpubuild_cpu.translator.arithmetic import Emitter
from gpubuild_cpu.translator.builder import storage
from gpubuild_cpu.translator.code import Kind, Location, Register, Role, Space, Use, action
from gpubuild_cpu.translator.frames import STACK_ALIGNMENT, Frame, KernelState, named, round_up
from gpubuild_cpu.translator.variables import elements_of

_MAX_FUNCTIONS = 2000


def callee_of(call: Instruction) -> Name | None:
    found = next((each for each in call.operands if not isinstance(each, Group)), None)
    return found if isinstance(found, Name) else None


def _is_call(instruction: Instruction) -> bool:
    return instruction.opcode.partition(".")[0] == "call"


def _instructions(function: Function) -> Iterator[Instruction]:
    return (each for each in function.body or () if isinstance(each, Instruction))


def _address_taken(module: Module) -> set[str]:
    operands = [e for v in module.scope.variables.values() for e in elements_of(v.initializer)]
    for function in module.functions.values():
        operands += [o for i in _instructions(function) if not _is_call(i) for o in i.operands]
    return {operand.text for operand in operands if isinstance(operand, Name)}


def _reached_from(name: str, callees: dict[str, list[str]]) -> set[str]:
    found = set(pending := list(callees[name]))
    for caller in pending:  # which grows
        pending += set(callees[caller]) - found
        found.update(callees[caller])
    return found


def find_frames(state: KernelState, kernel: Function) -> None:
    """One for the kernel, and then for each function that it may reach."""
    defined = {n: f for n, f in state.module.functions.items() if f.body is not None}
    callees: dict[str, list[str]] = {kernel.name: []}
    reached, indirect = [kernel.name], None
    for name in reached:  # which grows
        for call in filter(_is_call, _instructions(defined[name])):
            if (callee := callee_of(call)) and call.scope.variable(callee.text):
                if indirect is None:
                    taken = _address_taken(state.module)
                    indirect = [n for n, f in defined.items() if n in taken and not f.is_kernel]
                callees[name] += indirect
            elif callee and callee.text in defined and not defined[callee.text].is_kernel:
                callees[name].append(callee.text)
        added = [callee for callee in dict.fromkeys(callees[name]) if callee not in callees]
        callees |= {callee: [] for callee in added}
        reached += added
        if len(reached) > _MAX_FUNCTIONS:
            message = f"kernel {kernel.name} reaches more functions than the limit"
            raise PtxError(f"{message} of {_MAX_FUNCTIONS:,}", kernel.line)
    below = {name: _reached_from(name, callees) for name in reached}
    # Lanes in a call must be behind those that skip it, so a caller comes before its callees.
    for name in sorted(reached, key=lambda name: -len(below[name] | {name})):
        is_recursive = name in below[name]
        state.frames[name] = Frame(defined[name], is_recursive, moves_stack=is_recursive)
    state.indirect = [state.frames[name] for name in indirect or ()]


def declare_parameters(frame: Frame) -> None:
    for variable in (*frame.function.results, *frame.function.parameters):
        bits = storage(variable.type) if variable.space == "reg" else 64
        frame.registers[variable, variable.name] = named(bits)


def connect(state: KernelState, frame: Frame) -> None:
    """Give a function whose body is translated its entry and its exit."""
    function, link = frame.function, named(32)
    entry, exit = Emitter([], state.constants), Emitter(frame.exit.ops, state.constants)
    top = state.stack_pointer
    saved = [*frame.registers.values(), link, frame.base] if frame.is_recursive else []
    places = [Location(top, 8 * index, Space.LOCAL) for index in range(len(saved))]
    if frame.moves_stack:
        frame_start = round_up(8 * len(saved), STACK_ALIGNMENT)
        end = entry.op("add", top, frame_start + round_up(frame.size, STACK_ALIGNMENT))
        entry.emit(action("check_stack", end))
        for register, place in zip(saved, places, strict=True):
            data = Use(Role.DATA, register)
            entry.emit(action("store", place, Kind.WRITES, register.bits // 8, 1, data))
        entry.op("add", top, frame_start, into=frame.base)
        entry.op("mov", end, into=top)
        exit.op("sub", frame.base, frame_start, into=top)
    entry.op("mov", state.link, into=link)
    exit.op("mov", link, into=state.link)

    def own(variable: Variable) -> Register:
        return frame.registers[variable, variable.name]

    for number, variable in enumerate((*function.results, *function.parameters)):
        argument = state.arguments[number]
        if number < len(function.results) and variable.space == "reg":
            exit.op("mov", exit.resize(own(variable), 64), into=argument)
        else:
            entry.op("mov", entry.resize(argument, own(variable).bits), into=own(variable))
    for register, place in zip(saved, places, strict=True):
        exit.emit(action("load", place, 0, register.bits // 8, 1, Use(Role.RESULT, register)))
    cases = [word for case in frame.returns for word in case]
    exit.emit(action("jump_by_key", state.link, len(frame.returns), *cases))
    frame.blocks[0].ops[:0] = entry.ops

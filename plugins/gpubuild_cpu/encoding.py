"""Writes a blob, as c/loader.c reads it."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence

from gpubuild_cpu.translator.code import Block, Location, Op, Register, Role, Use, Word, uses_in
from gpubuild_cpu.translator.variables import Global


def _listed(words: Iterable[int]) -> list[int]:
    found = list(words)
    return [len(found), *found]


def _bytes(data: bytes) -> list[int]:
    return [len(data), *array("I", data + bytes(-len(data) % 4))]


def _with_sizes(registers: Iterable[Register]) -> list[int]:
    return _listed(register.offset | (register.bits == 64) for register in registers)


def _words(operands: Iterable[Word]) -> Iterator[int]:
    for word in operands:
        if isinstance(word, Location):
            base = word.base
            yield from (base.offset, base.bits == 64, word.offset % 2**32, word.space, *word.bounds)
        elif isinstance(word, Use | Register):
            yield (word.register if isinstance(word, Use) else word).offset
        else:
            yield word.index if isinstance(word, Block) else word or 0


class Blob:
    def __init__(self) -> None:
        self._strings = {"": 0}
        self._kernels: list[list[int]] = []

    def _string(self, text: str) -> int:
        return self._strings.setdefault(text, len(self._strings))

    def add_kernel(self, name: str, description: Sequence[int], ops: Iterable[Op]) -> None:
        words = [self._string(name), *_listed(description)]
        for op in ops:
            words += map(self._string, (op.name, *op.origin))
            if not op.is_action:
                result, reads = op.writes[0], [register.offset for register in op.reads]
                words += result.is_temporary, 0, 0, 0, result.offset, *(*reads, 0, 0)[:3]
                continue
            uses = uses_in(op.operands)
            outputs = op.join[1] if op.join else [r for role, r in uses if role is Role.OUTPUT]
            words += 0, op.guard.offset if op.guard else 0, (2**32 - 1) * op.is_negated
            words += op.join[0].index if op.join else 0, *_listed(_words(op.operands))
            words += (
                *_with_sizes(r for role, r in uses if role is Role.INPUT),
                *_with_sizes(outputs),
            )
        self._kernels.append(words)

    def finish(self, variables: Sequence[Global]) -> bytes:
        words = array("I", (len(self._strings), len(variables), len(self._kernels)))
        for text in self._strings:
            words.extend(_bytes(text.encode(errors="replace").replace(b"\0", b"?") + b"\0"))
        words.extend(word for each in variables for word in (each.size, each.is_constant))
        for each in variables:
            words.extend((*_bytes(each.start), *_listed(each.pointers)))
        for kernel in self._kernels:
            words.extend(kernel)
        return words.tobytes()

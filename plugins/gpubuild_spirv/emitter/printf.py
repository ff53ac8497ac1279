"""`gpu.printf`: OpenCL's own, or a record in the log that the Vulkan driver prints from."""

from __future__ import annotations

import re

from gpubuild_spirv.builder.binary import Op, Scope, Storage, words_of
from gpubuild_spirv.builder.layouts import Unsupported
from gpubuild_spirv.builder.scalars import Scalars
from gpubuild_spirv.emitter.entry_points import EntryPoint, Shader

# As `gb_vk_log` in vulkan/shader.h has them.
_LOG_WORDS, _LOG_START = 1 << 21, 16
_PRINTF = 184
_STRING = re.compile(rb"%[-+ #\d.*]*s")


def print_formatted(entry: EntryPoint, format: bytes, values: Scalars) -> None:
    code, module = entry.code, entry.module
    if not isinstance(entry, Shader):
        byte, storage = module.scalar("i8"), Storage.UniformConstant
        letters = [module.constant(letter, "i8") for letter in format + b"\0"]
        array = module.type(Op.TypeArray, byte, module.constant(len(letters)))
        text = module.shared(Op.ConstantComposite, array, *letters)
        variable = module.shared(Op.Variable, module.pointer(storage, array), storage, text)
        start = code.emit(Op.Bitcast, module.pointer(storage, byte), variable)
        code.compute(Op.ExtInst, "i32", module.library, _PRINTF, start, *(v.id for v in values))
        return

    if _STRING.search(format.replace(b"%%", b"")):
        raise Unsupported("`%s` in a format")
    wide = [value.bits.extend(64) for value in values]
    words = [half.resize(32) for value in wide for half in (value, value >> 32)]
    words += [code.number(word, "i32") for word in words_of(format)]
    words = [code.number(len(words) + 2, "i32"), code.number(len(values), "i32"), *words]
    log, scope, relaxed = entry.log(), module.constant(Scope.Device), module.constant(0)
    at = code.compute(Op.AtomicIAdd, "i32", entry.pointer(log, "i32"), scope, relaxed, words[0].id)

    def write() -> None:
        record = log + at.resize(64) * 4
        for index, word in enumerate(words):
            entry.store(record + (_LOG_START + 4 * index), word)

    code.branch(at <= _LOG_WORDS - len(words), write)

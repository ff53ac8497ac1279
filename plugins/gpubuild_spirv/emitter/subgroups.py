"""Subgroups of 32 lanes, whatever the size of the device's own.

Subgroups that share a subgroup of the device use its instructions. Others exchange values through
workgroup memory, between barriers, which is possible only where the whole block takes part. A
kernel with any other exchange names the size that it needs, and the driver refuses a narrower one.
"""

from __future__ import annotations

from collections.abc import Callable

from gpubuild_spirv.builder.binary import BuiltIn, Capability, Op, Scope, Storage
from gpubuild_spirv.builder.layouts import Unsupported
from gpubuild_spirv.builder.scalars import Scalar, Scalars
from gpubuild_spirv.emitter.entry_points import EntryPoint, Shader, SpecConstant
from gpubuild_spirv.platforms import LIMITS

SIZE = LIMITS.subgroup
_Reader = Callable[[Scalar], Scalar]


class Subgroups:
    def __init__(self, entry: EntryPoint) -> None:
        self._entry, self._code = entry, entry.code
        self._words: int | None = None
        self._needed = 0

    def id(self) -> Scalar:
        return self._entry.thread_index() & SIZE - 1

    def shuffle(self, mode: str, value: Scalar, offset: Scalar, is_uniform: bool) -> Scalars:
        lane, step = self.id(), offset & SIZE - 1
        source = {"xor": lane ^ step, "up": lane - step, "down": lane + step, "idx": step}[mode]
        is_near = mode == "xor" and offset.known is not None
        span = min(1 << (offset.known or 0).bit_length(), SIZE) if is_near else SIZE
        valid = source < SIZE
        return [self.read(value, valid.select(source, lane), is_uniform, span), valid]

    def read(self, value: Scalar, source: Scalar, is_uniform: bool, span: int = SIZE) -> Scalar:
        """`span` is the size of the aligned groups of lanes that `source` stays within."""
        code, lane_xor = self._code, source & SIZE - 1 ^ self.id()

        def native() -> Scalar:
            code.module.capabilities.add(Capability.GroupNonUniformShuffle)
            lane, scope = self._native_lane() ^ lane_xor, code.module.constant(Scope.Subgroup)
            return code.compute(Op.GroupNonUniformShuffle, "i32", scope, value.bits.id, lane.id)

        word = self._exchange(value.bits, span, is_uniform, native, lambda read: read(lane_xor))
        return word.cast(value.type)

    def ballot(self, mask: Scalar, predicate: Scalar, is_uniform: bool) -> Scalar:
        code, module = self._code, self._code.module

        def native() -> Scalar:
            module.capabilities.add(Capability.GroupNonUniformBallot)
            type = module.type(Op.TypeVector, module.scalar("i32"), 4)
            scope = module.constant(Scope.Subgroup)
            votes = code.emit(Op.GroupNonUniformBallot, type, scope, predicate.id)
            return code.compute(
                Op.VectorExtractDynamic, "i32", votes, (self._native_lane() >> 5).id
            )

        def gather(read: _Reader) -> Scalar:
            lane, votes = self.id(), code.number(0, "i32")
            for other in range(SIZE):
                votes |= read(lane ^ other) << other
            return votes

        return self._exchange(predicate.resize(32), SIZE, is_uniform, native, gather) & mask

    def any_in_block(self, predicate: Scalar) -> Scalar:
        """The whole block must take part."""
        entry, code, constant = self._entry, self._code, self._code.module.constant
        self._needed = max(self._needed, int(isinstance(entry, Shader)))
        zero = code.number(0, "i32")
        word = self._place(zero)
        raised = word, constant(Scope.Workgroup), constant(0), constant(1)
        code.branch(entry.thread_index().equals(0), lambda: entry.write(word, zero))
        entry.barrier()
        code.branch(predicate, lambda: code.body.add(Op.AtomicStore, *raised))
        entry.barrier()
        found = entry.read(word, "i32")
        entry.barrier()
        return found.equals(1)

    def _place(self, thread: Scalar) -> int:
        """A thread's word in workgroup memory. The first thread always has one."""
        entry, module = self._entry, self._code.module
        self._words = self._words or entry.workgroup_array("i32", entry.exchange_length())
        type = module.pointer(Storage.Workgroup, module.scalar("i32"))
        return self._code.emit(Op.AccessChain, type, self._words, thread.id)

    def _native_lane(self) -> Scalar:
        self._code.module.capabilities.add(Capability.GroupNonUniform)
        return self._entry.built_in(BuiltIn.SubgroupLocalInvocationId, "i32")

    def _exchange(
        self,
        word: Scalar,
        span: int,
        is_uniform: bool,
        native: Callable[[], Scalar],
        gather: Callable[[_Reader], Scalar],
    ) -> Scalar:
        entry = self._entry
        if not isinstance(entry, Shader):
            if not is_uniform:
                what = "a subgroup operation that only part of a block may reach"
                raise Unsupported(what, "have every thread of the block take part")
            return self._through_memory(word, gather)
        self._needed = max(self._needed, 1 if is_uniform else span)
        if not is_uniform:
            return native()
        fits = entry.spec_constant(SpecConstant.LANES) >= span
        arms = (lambda: [native()]), (lambda: [self._through_memory(word, gather)])
        return self._code.branch(fits, *arms, ["i32"])[0]

    def _through_memory(self, word: Scalar, gather: Callable[[_Reader], Scalar]) -> Scalar:
        entry, place = self._entry, self._place
        own, count = entry.thread_index(), entry.thread_count()

        def read(lane_xor: Scalar) -> Scalar:
            other = own ^ lane_xor
            return entry.read(place((other < count).select(other, own)), "i32")

        entry.write(place(own), word)
        entry.barrier()
        result = gather(read)
        entry.barrier()
        return result

    def finish(self) -> None:
        if self._needed:
            note = f"gpubuild.lanes {self._needed} {self._entry.name}"
            self._code.module.debug.add(Op.SourceExtension, note)

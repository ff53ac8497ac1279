"""Replacing a linalg op of the host, or a matmul with the ops around it, with launches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Assumption, Disjoint, Effects, Injective
from gpubuild.api.kernel import ATTENTION, FUSED_MATMUL, FusedMatmul, Nest, StructuredOp, Work
from gpubuild.api.rewrite import Flag, move_here, when
from gpubuild_parallel import buffers, overlap
from gpubuild_parallel.builders import ops_between
from gpubuild_parallel.derivation.launcher import Launcher
from gpubuild_parallel.fusion.matmul import MatmulGroup, may_disturb
from gpubuild_parallel.indices import either


def kernel_word(op: ir.Operation) -> str:
    """What a kernel of this op is named for."""
    if ATTENTION.is_on(op):
        return "attention"
    return FUSED_MATMUL.get(op) or op.name.removeprefix("linalg.")


def assumptions_of(structured: StructuredOp, effects: Effects) -> list[Assumption] | None:
    """What must hold for threads to run its points as loops would. None if that cannot.

    Its operands are kept in registers while its body runs, so the body must not meet them in
    memory. But an op that only gathers may read an output: it is given a copy of that.
    """
    op, outputs = structured.op, structured.outputs
    found: list[Assumption] = [Injective(o) for o in outputs if analysis.overlaps_itself(o) is None]
    accesses = [access for access in effects.accesses(op) if not access.is_local_to(op)]
    own, inner = ([a for a in accesses if (a.op == op) is side] for side in (True, False))
    is_gather = not structured.reduced and not any(access.writes for access in inner)
    for access in inner if structured.maps[0].n_dims else ():
        base = access.base_in(op)
        for other in filter(access.conflicts_with, own):
            if base is None or (base == other.memref and not is_gather):
                return None
            if not is_gather or not isinstance(base.type, ir.MemRefType):
                found.append(Disjoint(base, other.memref))
    return found


class LinalgLauncher:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self._effects = launcher, launcher.effects

    def launch(
        self, structured: StructuredOp, word: str, assumptions: Sequence[Assumption] = ()
    ) -> None:
        """In one thread if one of `assumptions` fails."""
        op = structured.op
        with rewrite.before(op):
            clash = overlap.may_fail(assumptions)
            self._launcher.in_order(op, word, clash, clash)
        if clash is not True:
            if clash is not False:
                with rewrite.before(op), rewrite.unless(clash):
                    move_here([op])
            with rewrite.before(op), self._separate(structured):
                self._launch_separated(structured, word)
        op.erase()

    def _launch_separated(self, structured: StructuredOp, word: str) -> None:
        if structured.reduced:
            self._launcher.launch(word, structured.op, self._plan(structured, structured.as_nest()))
        elif ATTENTION.is_on(structured.op):
            from gpubuild_parallel.derivation.attention import launch_attention

            launch_attention(self._launcher, structured)
        else:
            self._launcher.launch(word, structured.op, [Work(structured.extents(), [])])

    def launch_fused(self, group: MatmulGroup) -> None:
        ops, temporary = group.ops, group.temporary
        for op in ops_between(ops[0], ops[-1]):
            if op.name in buffers.FREES:
                op.move_after(ops[-1])
        if temporary is None:
            return self._launch_in_place(group)
        assert group.epilogue is not None
        with rewrite.before(ops[-1]):
            overlap.require_injective((epilogue := StructuredOp(group.epilogue)).outputs)
            with self._separate(epilogue, ops[:-1]):
                self._launch_fused(group, group.fuse())
        for op in ops:
            op.erase()
        return buffers.erase_if_unused(temporary)

    def _launch_in_place(self, group: MatmulGroup) -> None:
        """The fill and the epilogue run as kernels of their own if the output overlaps an input."""
        op, fill, epilogue = group.matmul, group.initializer, group.epilogue
        if epilogue is not None:
            op.move_before(epilogue)
        with rewrite.before(op):
            overlap.require_injective((matmul := StructuredOp(op)).outputs)
            clash = epilogue is not None and may_disturb(epilogue)
            if fill is not None:
                self._launch_apart(fill, may_disturb(op))
            with self._separate(matmul):
                self._launch_fused(group, group.fuse(skip_epilogue=clash))
            if epilogue is not None:
                self._launch_apart(epilogue, clash)
        for each in group.ops:
            each.erase()

    def _launch_apart(self, op: ir.Operation, condition: Flag) -> None:
        if condition is not False:
            with when(condition):
                copy = op.clone(ir.InsertionPoint.current).operation
                self.launch(StructuredOp(copy), kernel_word(copy))

    def _launch_fused(self, group: MatmulGroup, fused: FusedMatmul) -> None:
        matmul = StructuredOp(group.matmul)
        sizes = matmul.extents()
        loops = ([sizes[n] for n in kind] for kind in (matmul.parallel, matmul.reduced))
        works = self._plan(matmul, fused.as_nest(*loops))
        self._launcher.launch(kernel_word(group.matmul), fused.op, works)
        fused.op.erase()

    def _plan(self, structured: StructuredOp, nest: Nest) -> list[Work]:
        """From loops that do what a reducing op does. They are erased, and the op is launched."""
        inputs = sum(map(structured.is_read, range(structured.inputs)))
        if FUSED_MATMUL.is_on(structured.op):  # A padded operand is loaded in its body.
            inputs += len(rewrite.find(structured.op, "memref.load"))
        # Nothing says that what its body writes is safe along a reduced dimension.
        may_reorder = self._effects.is_repeatable(nest.loops[0])
        works = self._launcher.plan_reduction(nest, inputs, may_reorder)
        nest.root.erase()
        return works

    @contextmanager
    def _separate(
        self, structured: StructuredOp, readers: Sequence[ir.Operation] = ()
    ) -> Iterator[None]:
        """Give the op, and the `readers` that share its kernel, a copy of whatever another thread
        might write while it is in use."""
        op, maps = structured.op, structured.maps
        operands, copies = list(op.operands), []
        outputs = range(structured.inputs, len(operands))

        def replacement(memref: ir.Value, number: int | None) -> ir.Value:
            is_output = number is not None and number in outputs
            needed: Flag = False
            for other in outputs[: number - outputs.start] if is_output and number else outputs:
                in_step = number is not None and maps[number] == maps[other]
                needed = either(needed, overlap.may_share_memory(memref, operands[other], in_step))
            if needed is False:
                return memref
            copy = overlap.copy_if(memref, needed)
            copies.append((copy, needed, memref if is_output else None))
            return copy

        accesses = self._effects.accesses(op)
        changing = {access.memref for access in accesses}
        gathered = [(op, a) for a in accesses if a.op != op]
        gathered += [(reader, a) for reader in readers for a in self._effects.accesses(reader)]
        bases = [(a.base_in(each), a) for each, a in gathered if not a.is_local_to(each)]
        for number, operand in enumerate(operands):
            if operand in changing and (number in outputs or structured.is_read(number)):
                op.operands[number] = replacement(operand, number)
        written = {base for base, access in bases if access.writes}
        for memref in dict.fromkeys(base for base, _ in bases):
            is_ranked = memref is not None and isinstance(memref.type, ir.MemRefType)
            if is_ranked and memref not in written:
                copy = replacement(memref, None)
                for user in rewrite.users(memref) if copy != memref else ():
                    if user in readers or {op, *readers} & set(rewrite.ancestors(user)):
                        user.replace_uses_of_with(memref, copy)
        yield
        for copy, needed, copy_to in copies:
            overlap.release(copy, needed, copy_to)

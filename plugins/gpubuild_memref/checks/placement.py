"""Which checks a function gets, and whether the host or each thread makes them.

For a loop that becomes a kernel, the host checks the first and the last iteration of each
dimension. Each thread checks what those do not cover: a subscript that both rises and falls, and
an access in a branch, a triangular loop or a callee.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild.api.analysis import Effect, Effects, Provenance, range_of
from gpubuild.api.kernel import Tag
from gpubuild_memref.checks import bounds, shapes, sizes
from gpubuild_memref.checks.facts import Facts
from gpubuild_memref.checks.probes import Probe, dimension_of
from gpubuild_memref.checks.traversal import before, erasing_dead_code, walk
from gpubuild_memref.ir import accesses, affine, buffers
from gpubuild_memref.ir.indices import Index

_PARALLEL = ("scf.parallel", "scf.forall", "affine.parallel", "affine.for")
_BODIES = ("linalg.", "tensor.generate", "tensor.pad")
_CASTS = ("tensor.cast", "memref.cast")
_VIEWS = (*shapes.SLICES, "memref.view", "memref.reinterpret_cast")
_TRANSFERS = ("vector.transfer_read", "vector.transfer_write")
_FOLDED = ("tensor.generate", "tensor.splat", "linalg.fill")
"""Folding takes an element of these with no access, which leaves nothing to check later."""
_IN_THREAD = Tag("check_in_thread", bool)
"""On an access that the host cannot check, or on its assertion, until fusion is done."""
_COMPOSITE = Tag("composite", bool)
"""On a function with ops whose slices and operands show only once they are decomposed."""
_DEFERRED = Tag("unchecked", bool)
"""On an access where no assertion can stand yet, as in a linalg op on sparse tensors."""


class Checker:
    def __init__(self, module: ir.Operation) -> None:
        self._symbols = rewrite.symbols_in(module)
        self._provenance = Provenance()
        self._effects = Effects()
        self._opaque: dict[ir.Block, bool] = {}
        self._kernels: dict[ir.Operation, ir.Operation | None] = {}
        uses = {
            name: [(callee, self._kernel_of(op)) for callee, ops in used.items() for op in ops]
            for name, function in self._symbols.items()
            if function.name.endswith(".func") and not rewrite.is_declaration(function)
            for used in [rewrite.symbols_used(function)]
        }

        def reached(names: Iterable[str], follows: Callable[..., bool]) -> set[str]:
            pending = list(found := set(names))
            for name in pending:
                new = {callee for callee, kernel in uses.get(name, ()) if follows(kernel)} - found
                found |= new
                pending += new
            return found

        public = (name for name in uses if rewrite.is_public(self._symbols[name]))
        checked = reached(public, lambda kernel: not _is_hand_written(kernel))
        # In a kernel, a function whose address is taken has no way to report a failure.
        taken = (op for op in rewrite.find(module, "func.constant") if self._kernel_of(op))
        checked -= reached((op.attributes["value"].value for op in taken), lambda _: True)
        self._functions = {name: self._symbols[name] for name in uses if name in checked}
        self._called = {callee for found in uses.values() for callee, _ in found}
        called = (callee for found in uses.values() for callee, kernel in found if kernel)
        self._in_kernels = reached(called, lambda _: True)

    def check_sizes(self, casts: bool) -> None:
        for name, function in self._functions.items():
            ops = rewrite.find(function)
            if any(op.name.startswith(("tosa.", "tensor.scatter")) for op in ops):
                _COMPOSITE.set(function)
            if name in self._in_kernels:
                for op in filter(self._has_computed_index, ops):
                    _IN_THREAD.set(op)
            self._check_sizes(function, ops, casts, name not in self._in_kernels)

    def check_again(self, function: ir.Operation, casts: bool) -> None:
        self._check_sizes(function, rewrite.find(function), casts, False)

    def _check_sizes(
        self, function: ir.Operation, ops: list[ir.Operation], casts: bool, elements: bool
    ) -> None:
        facts = self._facts_for(function)
        self._opaque.clear()
        inside: dict[ir.Operation, dict[ir.Operation, ir.Operation]] = {}
        extents: dict[ir.Operation, list[Index]] = {}

        def visit(op: ir.Operation) -> None:
            if op.name == "linalg.index" and (place := dimension_of(op))[0] in extents:
                facts.assume_comparison("slt", op.result, extents[place[0]][place[1]])
            rule = self._rule_for(op, casts, elements)
            has_body = op.name in ("linalg.generic", "linalg.map", "tensor.generate")
            if rule is None and not has_body:
                return
            count = len(facts.checks)
            with before(op):
                if rule is not None:
                    rule(op, facts)
                if has_body and (found := shapes.extents_of(op, facts)) is not None:
                    extents[op] = found
            if len(facts.checks) > count and (loop := self._loop_to_probe(op)) is not None:
                inside.setdefault(loop, {}).update(dict.fromkeys(facts.checks[count:], op))

        with erasing_dead_code(function, ops):
            walk(function, facts, visit)
            for kernel, checks in inside.items():
                self._move_to_host(kernel, Probe(kernel, extents), checks)

    def _facts_for(self, function: ir.Operation) -> Facts:
        is_called = rewrite.symbol_name(function) in self._called
        return Facts(() if is_called else rewrite.body_arguments(function))

    def _rule_for(self, op: ir.Operation, casts: bool, elements: bool) -> sizes.Rule | None:
        name = op.name
        if _is_access(op):
            return bounds.RULES[name] if elements and self._is_checked_early(op) else None
        if name.startswith("linalg.") and not any(map(shapes.is_dynamic, op.operands)):
            # The verifier tries the first iteration and the last.
            subscripts = (e for each in rewrite.indexing_maps(op) for e in each.results)
            if all(map(affine.is_linear, subscripts)):
                return None
        # The runtime checks the host's copies. A hand-written kernel may mask part of a view.
        if name == "memref.copy" and self._kernel_of(op) is None:
            return None
        if (name in _VIEWS and _is_hand_written(self._kernel_of(op))) or (
            name in _CASTS and not casts
        ):
            return None
        return sizes.rule_for(op)

    def _is_checked_early(self, access: ir.Operation) -> bool:
        if access.name == "tensor.extract" and self._has_loaded_index(access):
            return rewrite.defining_op(access.operands[0], *_FOLDED) is not None
        is_left = self._kernel_of(access) is None and _is_fixed(access)
        return not is_left and self._has_computed_index(access)

    def _has_computed_index(self, op: ir.Operation) -> bool:
        """Whether it is an access to check, and not one of those that `check_indices` finds."""
        if (
            not _is_access(op)
            or _is_hand_written(self._kernel_of(op))
            or self._has_loaded_index(op)
        ):
            return False
        # Exporters read one element past an end, and then select another value by its position.
        select = _select_of(op)
        return select is None or self._provenance.comes_from_data(select.operands[0])

    def _loop_to_probe(self, op: ir.Operation) -> ir.Operation | None:
        """The kernel around `op`; or else, for an access, the loops that do nothing but compute."""
        if (found := self._kernel_of(op)) is None and _is_access(op):
            for outer in rewrite.ancestors(op):
                if outer.name not in ("scf.for", "scf.if") or self._is_opaque(outer):
                    break
                found = outer if outer.name == "scf.for" else found
        return found

    def _move_to_host(
        self, kernel: ir.Operation, probe: Probe, checks: dict[ir.Operation, ir.Operation]
    ) -> None:
        """`checks` gives each one's op. One stays if no probe covers it, in a derived kernel."""
        moved: list[ir.Operation] = []
        dropped: list[ir.Operation] = []
        for check, op in checks.items():
            is_irregular = check in probe.sampled or (
                check in probe.varying and any(map(self._provenance.comes_from_data, op.operands))
            )
            is_covered = check in probe.covered and not is_irregular
            # An assertion in a linalg body would keep it from fusing.
            may_wait = (
                _is_access(op)
                and kernel.name.startswith(_BODIES)
                and not self._has_loaded_index(op)
            )
            if _is_access(op) and not is_covered:
                _IN_THREAD.set(op if may_wait else check)
            if is_covered or may_wait or _is_hand_written(kernel):
                (moved if check in probe.covered else dropped).append(check)
        if moved:
            probe.emit(moved)
        for check in (*moved, *dropped):
            check.erase()

    def check_indices(self) -> None:
        for function in self._functions.values():
            ops = rewrite.find(function)
            chosen = set(filter(self._has_loaded_index, ops))
            for op in (op for op in ops if _IN_THREAD.is_on(op)):
                _IN_THREAD.remove(op)
                if op.name in bounds.RULES and not _is_hand_written(self._kernel_of(op)):
                    chosen.add(op)
            if chosen:
                self._check_accesses(function, ops, chosen)

    def _check_accesses(
        self, function: ir.Operation, ops: list[ir.Operation], chosen: set[ir.Operation]
    ) -> None:
        facts = self._facts_for(function)

        def visit(op: ir.Operation) -> None:
            if op in chosen:
                chosen.remove(op)
                with before(op):
                    bounds.RULES[op.name](op, facts)

        with erasing_dead_code(function, ops):
            walk(function, facts, visit)
        for op in chosen:
            _DEFERRED.set(op)

    def _has_loaded_index(self, op: ir.Operation) -> bool:
        if op.name not in bounds.RULES or _is_hand_written(self._kernel_of(op)):
            return False
        return any(map(self._provenance.comes_from_data, bounds.subscripts_of(op)))

    def _kernel_of(self, op: ir.Operation) -> ir.Operation | None:
        """The outermost op around `op` that is a kernel, or may become one."""
        if (outer := op.parent) is None or outer.name.endswith(".func"):
            return None
        if outer not in self._kernels:
            found = self._kernel_of(outer)
            self._kernels[outer] = outer if found is None and self._may_be_kernel(outer) else found
        return self._kernels[outer]

    def _may_be_kernel(self, op: ir.Operation) -> bool:
        if op.name not in _PARALLEL:
            return bool(op.name.startswith((*_BODIES, "gpu.launch")))
        return not self._is_opaque(op) and not rewrite.find(op, "gpu.launch")

    def _is_opaque(self, op: ir.Operation) -> bool:
        if (body := op.regions[0].blocks[0]) not in self._opaque:
            self._opaque[body] = bool(self._effects.of(op) & (Effect.PRINT | Effect.UNKNOWN))
        return self._opaque[body]


def _is_hand_written(kernel: ir.Operation | None) -> bool:
    return kernel is not None and kernel.name == "gpu.launch"


def _is_access(op: ir.Operation) -> bool:
    """Whether all that it names must be in bounds. A vector's unused lanes may pass the end."""
    if op.name not in _TRANSFERS:
        return op.name in accesses.ELEMENTS
    users = (user for result in op.results for user in rewrite.users(result))
    is_partly_used = any(user.name.startswith("vector.extract") for user in users)
    return not is_partly_used and accesses.Lanes.of(op).mask is None


def _is_fixed(access: ir.Operation) -> bool:
    """Whether constants bound its sizes and subscripts, so that no input can make it wrong."""
    whole, *subscripts = bounds.subscripts_of(access)
    ends = (end for index in subscripts for end in range_of(index))
    return not shapes.is_dynamic(whole) and all(map(math.isfinite, ends))


def _select_of(access: ir.Operation) -> ir.Operation | None:
    """The `arith.select` that is the only use of what it reads."""
    op = access
    while len(op.results) == 1 and len(users := rewrite.users(op.result)) == 1:
        if not (op := users[0]).name.startswith(("arith.select", "arith.index_cast", "arith.ext")):
            break
        if op.name == "arith.select":
            return op
    return None


def trust_indices(module: ir.Operation) -> None:
    """Leave unchecked the accesses that each thread would have to check."""
    for op in [op for op in rewrite.find(module) if _IN_THREAD.is_on(op)]:
        _IN_THREAD.remove(op)
        if op.name == "cf.assert":
            op.erase()


def check_composites(module: ir.Operation, casts: bool) -> bool:
    """Check the sizes in functions whose composite ops are now decomposed, if there are any."""
    if marked := [op for op in rewrite.symbols_in(module).values() if _COMPOSITE.is_on(op)]:
        checker = Checker(module)
        for function in marked:
            _COMPOSITE.remove(function)
            checker.check_again(function, casts)
    return bool(marked)


def check_deferred(source: Source) -> None:
    """Assert that the indices in what were sparse ops are in bounds, now that those are loops."""
    for op in rewrite.find(source.module.operation, *bounds.RULES):
        if _DEFERRED.is_on(op) and op.parent.name.startswith(("scf.", "func.", "affine.")):
            _DEFERRED.remove(op)
            with before(op):
                bounds.RULES[op.name](op, Facts())


def check_everything(source: Source) -> None:
    """Check each access and each view where it stands, also in hand-written kernels."""
    for symbol in rewrite.symbols_in(source.module.operation).values():
        if symbol.name == "gpu.module" and (taken := rewrite.find(symbol, "func.constant")):
            message = "bounds are not checked in a kernel that takes a function's address"
            source.warn(message, at=taken[0])
            continue
        with erasing_dead_code(symbol, ops := rewrite.find(symbol)):
            for op in ops:
                rule = bounds.RULES.get(op.name) or sizes.rule_for(op)
                if rule is not None and (op.name != "memref.copy" or buffers.is_on_device(op)):
                    with before(op):
                        rule(op, Facts())

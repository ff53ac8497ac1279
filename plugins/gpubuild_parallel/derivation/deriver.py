"""Finding the parallel work in the host's functions, and saying what must stay there."""

from __future__ import annotations

from collections import Counter

from mlir import ir

from gpubuild.api import BuildError, Source, rewrite
from gpubuild.api.analysis import LOOPS, Effects
from gpubuild.api.kernel import WAS_AFFINE, StructuredOp, is_structured
from gpubuild_parallel.atomics import find_inexact_atomic
from gpubuild_parallel.derivation.device_clones import DeviceClones
from gpubuild_parallel.derivation.host_loops import HostLoop, HostLoops, may_hold_small_work
from gpubuild_parallel.derivation.launcher import Launcher
from gpubuild_parallel.derivation.linalg_ops import LinalgLauncher, assumptions_of, kernel_word
from gpubuild_parallel.derivation.loop_nests import LoopLauncher
from gpubuild_parallel.derivation.softmax import expand_softmax
from gpubuild_parallel.fusion.matmul import MatmulGroup, group_from
from gpubuild_parallel.fusion.row_groups import as_row_group, find_row_groups
from gpubuild_parallel.fusion.rows import fuse_rows
from gpubuild_parallel.inliner import inline_accesses
from gpubuild_parallel.isolation import Isolated
from gpubuild_parallel.loops.scalar_promotion import privatize_scalars
from gpubuild_parallel.obstacles import Obstacles, starts_device_work
from gpubuild_parallel.options import DeriveOptions
from gpubuild_parallel.regions import is_affine_for, is_region, work_in

_HELP = 'set stage.outline.host-work = "allow" if that is what you want'
_Problems = list[tuple[ir.Location, str]]
_Loops = list[HostLoop | None]


def derive(source: Source, options: DeriveOptions) -> None:
    module = source.module.operation
    symbols = rewrite.symbols_in(module)
    functions = {name: op for name, op in symbols.items() if not op.name.startswith("gpu.")}
    regions = [op for function in functions.values() for op in work_in(function)]
    if not regions:
        return
    launches = rewrite.find(module, "gpu.launch")
    loops = [op for function in functions.values() for op in work_in(function, *LOOPS)]
    clones = DeviceClones(
        symbols, loops + regions + launches, lambda function: bool(work_in(function))
    )
    for launch in launches:
        clones.use_in(launch)
    deriver = _Deriver(source, options, symbols, clones)
    # A private function is the host's only if code that stays on the host refers to it.
    public = (name for name, op in functions.items() if not _is_private(op))
    for name in rewrite.symbols_reached(functions, public):
        deriver.run(name)
    source.diagnostics.sort(key=lambda each: (each.position and each.position.line) or 0)
    if clones:
        rewrite.run_passes(module, "symbol-dce")


def _is_private(op: ir.Operation) -> bool:
    return "sym_visibility" in op.attributes and op.attributes["sym_visibility"].value == "private"


class _Deriver:
    def __init__(
        self,
        source: Source,
        options: DeriveOptions,
        symbols: dict[str, ir.Operation],
        clones: DeviceClones,
    ) -> None:
        self._source, self._options, self._symbols = source, options, symbols
        self._effects, self._obstacles = Effects(), Obstacles(symbols)
        launcher = Launcher(
            self._effects, clones, self._name, self._warn_serial, source.keeps_order
        )
        self._linalg, self._loops = LinalgLauncher(launcher), LoopLauncher(launcher)
        warn = None if options.host_work == "allow" else self._warn_of_small_work
        self._small_work = HostLoops(
            self._effects, self._obstacles, clones, self._name, options.host_work != "error", warn
        )
        self._names = set(symbols)
        self._counts: Counter[str] = Counter()
        self._function = ""
        self._groups: dict[ir.Operation, MatmulGroup] = {}  # by each op that is yet to come
        # Functions change as kernels are derived, and what a kernel calls is the unchanged clone.
        for function in list(symbols.values()):
            for region in work_in(function) if function.name != "gpu.module" else ():
                for call in rewrite.find(region, "func.call"):
                    self._effects.of(call)
                    self._obstacles.of(call)

    def run(self, function: str) -> None:
        self._function = function
        problems, loops = self._derive_in(self._symbols[function], *LOOPS)
        self._small_work.keep_whole(loops)
        for location, problem in problems:
            if self._options.host_work == "error":
                self._source.report(BuildError(problem, at=location, help=_HELP))
            elif self._options.host_work == "warn":
                self._source.warn(problem, at=location, help=_HELP)

    def _derive_in(self, outer: ir.Operation, *names: str) -> tuple[_Problems, _Loops]:
        """Loops with these names are taken one by one, and others looked through."""
        for rows in find_row_groups(work_in(outer, *names)):
            if not any(self._obstacles.of(member.op) for member in rows.members):
                fuse_rows(rows, lambda: self._name("rows"), self._source.keeps_order)
        problems: _Problems = []
        loops: _Loops = []
        for op in work_in(outer, *names):
            is_loop = op.name in LOOPS
            more, loop = self._derive(op) if is_region(op) else self._derive_around(op)
            problems += more
            loops += [loop] if is_loop else []
        return problems, loops

    def _derive_around(self, op: ir.Operation) -> tuple[_Problems, HostLoop]:
        """For an op that stays on the host."""
        written = Isolated(op) if op.name in LOOPS and may_hold_small_work(op) else None
        problems, inner = self._derive_in(op, *(LOOPS if written else ()))
        return problems, HostLoop(op, written, inner)

    def _derive(
        self, op: ir.Operation, word: str | None = None
    ) -> tuple[_Problems, HostLoop | None]:
        """Returns what stays on the host and why, and the op itself if it does."""
        if op.name == "linalg.softmax":
            parts = expand_softmax(op)
            rows, keeps_order = as_row_group(parts), self._source.keeps_order
            if rows and fuse_rows(rows, lambda: self._name("softmax"), keeps_order):
                return [], None
            return [left for part in parts for left in self._derive(part, "softmax")[0]], None
        if self._is_fused(op):
            return [], None
        what = f"`{op.name}`" if is_structured(op) else "this loop"
        location = op.location
        if (reason := self._obstacles.of(op) or self._why_in_order(op)) is None:
            if is_affine_for(op):
                inline_accesses(op, self._symbols, self._effects)
                privatize_scalars(op)
            _hoist_globals(op)
            if is_structured(op):
                structured = StructuredOp(op)
                assumptions = assumptions_of(structured, self._effects)
                if assumptions is not None and structured.is_regular():
                    self._linalg.launch(structured, word or kernel_word(op), assumptions)
                    return [], None
                op = _as_affine_loops(op)
            if (reason := self._loops.launch(op)) is None:
                return [], None
        is_sequential = is_affine_for(op)
        drives_device = self._drives_device(op)
        kernels = len(self._names)
        inner, stayed = self._derive_around(op)
        own = [(location, f"{what} runs on the host, because {reason}")]
        if drives_device or (is_sequential and len(self._names) > kernels):
            return inner, stayed
        return own + inner if len(self._names) > kernels else own, stayed

    def _is_fused(self, op: ir.Operation) -> bool:
        """Whether it shares a matmul's kernel. That is launched when its last op comes."""
        if op not in self._groups:
            group = group_from(op, self._effects) if is_structured(op) else None
            if group is None or any(map(self._obstacles.of, group.ops)):
                return False
            self._groups |= dict.fromkeys(group.ops, group)
        group = self._groups.pop(op)
        _hoist_globals(op)
        if op == group.ops[-1]:
            self._linalg.launch_fused(group)
        return True

    def _why_in_order(self, op: ir.Operation) -> str | None:
        if self._source.keeps_order and find_inexact_atomic(op, self._effects.symbols) is not None:
            return 'reduction-order is "written" and it updates floats atomically'
        return None

    def _drives_device(self, loop: ir.Operation) -> bool:
        """Whether it is there to start device work, or to repeat calls of parallel functions."""
        scopes = [loop]
        for scope in scopes:
            if any(map(starts_device_work, rewrite.find(scope))):
                return True
            if is_affine_for(loop) and scope != loop and work_in(scope):
                return True
            callees = [self._symbols[name] for name in rewrite.symbols_used(scope)]
            scopes += [callee for callee in callees if callee not in scopes]
        return False

    def _name(self, word: str) -> str:
        stem = f"{self._function}_{word}"
        name = stem
        while name in self._names:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._names.add(name)
        return name

    def _warn_of_small_work(self, location: ir.Location, message: str) -> None:
        self._source.warn(message, at=location, help=_HELP)

    def _warn_serial(self, op: ir.Operation) -> None:
        if self._options.host_work != "allow":
            self._source.warn(
                "this reduction runs in one thread, because it is not known to be associative",
                at=op,
                help="sums, products, minima, maxima, bitwise ops and argmax run in parallel",
            )


def _hoist_globals(region: ir.Operation) -> None:
    """One value for each global, from outside, so that it is known like any other memref."""
    first: dict[str, ir.Value] = {}
    for op in rewrite.find(region, "memref.get_global"):
        if (name := op.attributes["name"].value) in first:
            rewrite.replace_op(op, [first[name]])
        else:
            op.move_before(region)
            first[name] = op.result


def _as_affine_loops(op: ir.Operation) -> ir.Operation:
    """For an op whose points may share an element, so that the dependence test can decide."""
    isolated = Isolated(op)
    isolated.run("convert-linalg-to-affine-loops")
    if op.parent != rewrite.function_of(op):  # where what it uses may be no valid affine symbol
        for loop in rewrite.find(isolated.function, "affine.for"):
            WAS_AFFINE.set(loop)
        rewrite.lower_affine(isolated.function)
    with rewrite.before(op):
        ops = isolated.copy_back()
    op.erase()
    return ops[-1]

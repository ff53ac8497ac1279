"""Finding the mapped loops, and making launches of those of the host that need their mapping.

A host loop over blocks becomes a launch if it has inner mapped loops, or uses barriers, lanes, or
workgroup or private memory. It has a block for each iteration, and the threads of its largest inner
loop. Any other becomes a derived kernel, whose mapping gpubuild chooses.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, ModuleUnit, Source, analysis, rewrite
from gpubuild.api.rewrite import Number, move_here, product
from gpubuild_parallel.atomics import find_inexact_atomic
from gpubuild_parallel.distribution.emission import Emitter, warn_of
from gpubuild_parallel.distribution.kernels import Kernel
from gpubuild_parallel.distribution.levels import (
    BLOCK_IDS,
    LANE_OPS,
    MATRIX_OPS,
    WARP,
    block_for,
    level_of,
    loops_in,
    sizes_of,
)
from gpubuild_parallel.distribution.normal_form import (
    create_forall,
    normalize,
    split_levels,
)
from gpubuild_parallel.distribution.plans import Plan, Planner
from gpubuild_parallel.distribution.written_kernels import distribute_in
from gpubuild_parallel.loops.scf import Dimension, Loop
from gpubuild_parallel.obstacles import Obstacles

_MOST_BLOCKS = (2**31 - 1, 65535, 65535)
_BLOCKS_WITH_SCRATCH = 256  # enough for a large GPU, and each needs a copy of it
_ON_CHIP = ("workgroup", "private")


def distribute(source: Source) -> None:
    module, symbols = source.module.operation, analysis.Symbols()
    kernels = {op: [op] for op in rewrite.find(module, "gpu.launch")}
    kernels |= {op: [] for op in rewrite.find(module, "gpu.func") if "gpu.kernel" in op.attributes}
    for start in rewrite.find(module, "gpu.launch_func"):
        kernels.get(symbols.target_of(start), []).append(start)
    for op, launches in list(kernels.items()):
        distribute_in(source, op, launches)
    # A private function is the host's only if code that stays on the host refers to it.
    table = rewrite.symbols_in(module)
    public = (n for n, op in table.items() if op.name != "gpu.module" and rewrite.is_public(op))
    for name in rewrite.symbols_reached(table, public):
        _launch_loops_in(source, table[name], table)
    rewrite.run_passes(module, "symbol-dce")


def _launch_loops_in(source: Source, outer: ir.Operation, table: dict[str, ir.Operation]) -> None:
    for loop in map(split_levels, loops_in(outer)):
        effects = analysis.Effects()
        needs_launch = _needs_launch(loop, effects.symbols)
        if level_of(loop) != "block":
            has_blocks = "block" in map(level_of, rewrite.find(loop, "scf.forall"))
            if has_blocks or not needs_launch:
                _launch_loops_in(source, loop, table)
                continue
            loop = _in_one_block(loop)
        if (
            source.keeps_order
            and (atomic := find_inexact_atomic(loop, effects.symbols)) is not None
        ):
            if needs_launch:
                raise BuildError(
                    'threads would make this update in any order, but reduction-order is "written"',
                    at=atomic,
                    help="store each thread's part, and sum the parts afterwards",
                )
        elif needs_launch or _gains_by_launch(loop, effects.symbols, table):
            launch_blocks(source, loop, is_on_host=True, is_needed=needs_launch)


def _needs_launch(loop: ir.Operation, symbols: analysis.Symbols) -> bool:
    values = (value for op in rewrite.find(loop) for value in op.operands)
    if any(rewrite.is_memref(v.type) and rewrite.space_of(v.type) in _ON_CHIP for v in values):
        return True
    return bool(symbols.reached(loop, "gpu.barrier", *LANE_OPS, *BLOCK_IDS))


def _gains_by_launch(
    loop: ir.Operation, symbols: analysis.Symbols, table: dict[str, ir.Operation]
) -> bool:
    """Any other is better off as a derived kernel, which suits its shape to the target."""
    levels = {level_of(op) for op in symbols.reached(loop, "scf.forall")}
    return bool(levels - {None, "block"}) and Obstacles(table).of(loop) is None


def _in_one_block(loop: ir.Operation) -> ir.Operation:
    with rewrite.before(loop):
        only = Dimension(rewrite.constant(0), Number(0), Number(1), Number(1))
        outer = create_forall([(("block", "x"), only)])
    loop.move_before(rewrite.body_ops(outer)[-1])
    return outer


def launch_blocks(
    unit: ModuleUnit, root: ir.Operation, *, is_on_host: bool = False, is_needed: bool = True
) -> None:
    """Replace a loop over blocks with a launch that has the threads of its largest inner loop."""
    effects = analysis.Effects()
    _take_buffers(root)
    normalize(root, effects.symbols)
    kernel = Kernel(root, effects, is_on_host)
    matrix_ops = effects.symbols.reached(root, *MATRIX_OPS)
    is_by_warp = any(_nearest_level(op) == "block" for op in matrix_ops)
    kernel.block = block_for(loops_in(root), WARP if is_by_warp else 1)
    plan = Planner(kernel).plan(root)
    if plan.obstacle is not None and not is_needed:
        warn_of(unit, plan.obstacle, "block")
        return
    kernel.block = (1, 1, 1) if plan.is_serial else kernel.block
    _launch(kernel, plan)
    Emitter(unit, kernel).emit(plan)


def _nearest_level(op: ir.Operation) -> str | None:
    return next(filter(None, map(level_of, rewrite.ancestors(op))), None)


def _launch(kernel: Kernel, plan: Plan) -> None:
    root, most = plan.loop, _MOST_BLOCKS
    if any(not each.is_on_chip for inner in plan.with_inner() for each in inner.temporaries):
        most = (_BLOCKS_WITH_SCRATCH, 1, 1)
    grid = sizes_of(root)
    if grid and all(0 < size <= limit for size, limit in zip(grid, most, strict=True)):
        kernel.grid = grid
    with rewrite.before(root):
        blocks = product(d.extent(root) for d in Loop(root).dimensions)
        sizes = kernel.grid or (blocks.at_least(1).at_most(most[0]).folded, 1, 1)
        with rewrite.launch([*sizes, *(kernel.block or ())]):
            move_here([root])


def _take_buffers(root: ir.Operation) -> None:
    """MLIR's promotion allocates at the function's start, which is on the host."""
    for value in rewrite.captured_by(root):
        if analysis.is_allocation(value) and rewrite.space_of(value.type) in _ON_CHIP:
            outside = [user for user in rewrite.users(value) if root not in rewrite.ancestors(user)]
            if all(user.name == "memref.dealloc" for user in outside):
                for user in outside:
                    user.erase()
                value.owner.move_before(rewrite.body_ops(root)[0])

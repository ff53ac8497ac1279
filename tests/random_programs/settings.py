"""How each batch of seeds is built."""

BATCH = 25
"""Programs in one build."""

QUICK = tuple(f"--set=stage.{stage}.opt-level=0" for stage in ("lower", "runtime-calls"))
"""LLVM's optimizer takes more than half of a build, and is the least likely to be wrong."""

SETTINGS = (
    QUICK,
    (),
    (*QUICK, "--set=stage.schedule.max-blocks=2", "--set=stage.schedule.block-size=32"),
    QUICK,
    ("--profile=debug",),
    QUICK,
    (*QUICK, "--set=stage.transform.fuse=false", "--set=stage.lower.count-accesses=true"),
    QUICK,
    QUICK,
    (*QUICK, "--target=sm_90", "--set=stage.schedule.matmul-tile=[64, 64, 64]"),  # for wgmma
    ("--target=sm_80", "--target=gfx90a"),  # those are only compiled
    (*QUICK, '--set=stage.transform.reduction-order="written"'),
)


def flags_of(seed):
    return SETTINGS[seed // BATCH % len(SETTINGS)]


def batches(seeds):
    """A range of seeds as ranges that are built alike."""
    first = seeds.start - seeds.start % BATCH
    starts = range(first, seeds.stop, BATCH)
    return [range(max(start, seeds.start), min(start + BATCH, seeds.stop)) for start in starts]

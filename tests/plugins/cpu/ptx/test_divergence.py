"""Random control flow, against threads that each run by themselves.

Any block may branch to any other, call any function, end its thread, or meet the warp's other
threads, wherever those are. Lanes on different paths then share places in the register file.
"""

import random

import numpy as np
import pytest

from support.foreign_kernels import Kernels, entry, module

SEEDS, THREADS = range(10), 45
FUNCTIONS, BLOCKS, VALUES, FUEL = 3, 7, 5, 9
MASK = 2**32 - 1
ARITHMETIC = {
    "add.u32 {0}, {1}, {2};": lambda a, b: a + b,
    "xor.b32 {0}, {1}, {2};": lambda a, b: a ^ b,
    "mad.lo.u32 {0}, {1}, 40503, {2};": lambda a, b: a * 40503 + b,
    "shf.l.wrap.b32 {0}, {1}, {2}, 11;": lambda a, b: b << 11 | a >> 21,
    "mul.wide.u32 %w, {1}, {2}; shr.u64 %w, %w, 9; cvt.u32.u64 {0}, %w;": lambda a, b: a * b >> 9,
    "st.local.u32 [slot], {1}; ld.local.u32 %x, [slot]; sub.u32 {0}, %x, {2};": lambda a, b: a - b,
}


class Exit(Exception):
    pass


def random_block(rng, number):
    """Its steps, and where it may go. Besides the function's values it has some of its own."""
    known, steps = [*range(VALUES), "id"], []
    for _ in range(rng.randrange(1, 7)):
        kind = rng.choices([*ARITHMETIC, "meet", "call", "exit"], [3] * 6 + [3, 2, 0.3])[0]
        guard = rng.choice(known) if kind == "exit" or rng.random() < 0.3 else None
        is_new = guard is None and rng.random() < 0.5
        result = f"{number}_{len(steps)}" if is_new else rng.randrange(VALUES)
        steps.append((kind, guard, result, *rng.choices(known, k=2), rng.randrange(FUNCTIONS)))
        known += [result] * 3 * is_new
    return steps, rng.choice(known), rng.choices(range(BLOCKS + 1), k=rng.choice((1, 2, 2, 4)))


def random_program(seed):
    rng = random.Random(seed)
    return [[random_block(rng, n) for n in range(BLOCKS)] for _ in range(FUNCTIONS)]


def step_text(seed, kind, guard, result, x, y, callee):
    d, x, y = (f"%v{name}" for name in (result, x, y))
    lines = [] if isinstance(result, int) else [f".reg .b32 {d};"]
    test = f"and.b32 %x, %v{guard}, 48; setp.eq.u32 %p, %x, 0;"
    lines.append("mov.pred %p, 1;" * (kind == "call") if guard is None else test)
    if kind == "call":
        lines.append(f"setp.ne.and.u32 %p, %depth, 0, %p; @!%p add.u32 {d}, {x}, 1;")
        text = f"call ({d}), f{seed}_{callee}, ({x}, {y}, %below);"
    else:
        text = {"meet": f"redux.sync.add.u32 {d}, {x}, -1;", "exit": "exit;"}.get(kind)
    prefix = "" if guard is None and kind != "call" else "@%p "
    return [*lines, *(f"{prefix}{s};" for s in (text or kind.format(d, x, y)).split(";")[:-1])]


def function_text(seed, blocks):
    lines = [
        f".reg .pred %p; .reg .b64 %w; .reg .b32 %x, %fuel, %below, %vid, %v<{VALUES}>;",
        f".local .u32 slot; mov.u32 %vid, %tid.x; mov.u32 %fuel, {FUEL};",
        "sub.u32 %below, %depth, 1;",
        *(f"mad.lo.u32 %v{n}, %left, {2 * n + 1}, %right;" for n in range(VALUES)),
    ]
    for number, (steps, key, targets) in enumerate(blocks):
        lines += [f"B{number}:", *(line for step in steps for line in step_text(seed, *step))]
        lines.append(f"sub.u32 %fuel, %fuel, 1; setp.eq.u32 %p, %fuel, 0; @%p bra B{BLOCKS};")
        lines.append(f"bfe.u32 %x, %v{key}, 3, {len(targets) // 2}; setp.ne.u32 %p, %x, 0;")
        if len(targets) == 4:
            lines.append(f"T{number}: .branchtargets {', '.join(f'B{n}' for n in targets)};")
            lines.append(f"brx.idx %x, T{number};")
        else:
            lines += [*(f"@%p bra B{n};" for n in targets[1:]), f"bra B{targets[0]};"]
    lines += [f"B{BLOCKS}: mov.u32 %out, 0;", *(f"add.u32 %out, %out, %v{n};" for n in range(3))]
    return "\n".join(["{", *lines, "ret; }"])


def program_text(seed):
    parameters = "(.reg .b32 %left, .reg .b32 %right, .reg .b32 %depth)"
    heads = [f".func (.reg .b32 %out) f{seed}_{n} {parameters}" for n in range(FUNCTIONS)]
    bodies = (function_text(seed, blocks) for blocks in random_program(seed))
    main = f"""mul.lo.u32 %r1, %t, 2654435761; call (%r0), f{seed}_0, (%r1, %t, 2);
        mad.wide.u32 %a, %t, 4, %a; st.global.u32 [%a], %r0;"""
    functions = [*(f"{head};" for head in heads), *map(str.__add__, heads, bodies)]
    return "\n".join([*functions, entry(f"k{seed}", main)])


def call(program, function, thread, left, right, depth):
    """Yields what it brings to each meeting, and is sent the sum."""
    values = {"id": thread, **{n: left * (2 * n + 1) + right & MASK for n in range(VALUES)}}
    block = 0
    for _ in range(FUEL):
        steps, key, targets = program[function][block]
        for kind, guard, result, x, y, callee in steps:
            holds, a, b = guard is None or not values[guard] & 48, values[x], values[y]
            if kind == "call" and holds and depth:
                values[result] = yield from call(program, callee, thread, a, b, depth - 1)
            elif kind == "call":
                values[result] = a + 1 & MASK
            elif holds and kind == "exit":
                raise Exit
            elif holds:
                values[result] = ((yield a) if kind == "meet" else ARITHMETIC[kind](a, b)) & MASK
        if (block := targets[(values[key] >> 3) % len(targets)]) == BLOCKS:
            break
    return sum(values[n] for n in range(3)) & MASK


def expected(program):
    results = [0] * THREADS
    for first in range(0, THREADS, 32):
        lanes = range(first, min(first + 32, THREADS))
        threads = {t: call(program, 0, t, t * 2654435761 & MASK, t, 2) for t in lanes}
        total = None
        while threads:
            brought = []
            for t, thread in list(threads.items()):
                try:
                    brought.append(thread.send(total))
                except (StopIteration, Exit) as end:
                    results[t] = getattr(end, "value", 0)
                    del threads[t]
            total = sum(brought)
    return results


CALLEES = """.func inner { bar.warp.sync 0x55555555; }
.func (.reg .b32 mask) outer(.reg .b32 t) {
  .reg .pred p; and.b32 t, t, 1; setp.eq.u32 p, t, 0; @p call inner; activemask.b32 mask;
}"""
# Each leaves in %r0 what the thread `t` must have.
MEETINGS = {
    "after_a_call": ("@%p1 call inner; call (%r0), outer, (%t);", lambda t: MASK),
    "after_a_loop": (
        "bra test; done: activemask.b32 %r0; bra end; again: sub.u32 %r1, %r1, 1;"
        "test: setp.eq.u32 %p0, %r1, 0; @%p0 bra done; bra again; end:",
        lambda t: MASK,
    ),
    "in_a_branch": ("@%p1 bra end; activemask.b32 %r0; end:", lambda t: t % 2 * 0xAAAAAAAA),
    "from_two_shuffles": (
        "@%p1 bra even; shfl.bfly.sync.b32 %r0, %t, 1, 31, -1; bra end;"
        "even: add.u32 %r2, %t, 100; shfl.sync.bfly.b32 %r0, %r2, 3, 31, -1; end:",
        lambda t: 100 + (t ^ 1) if t % 2 else t ^ 3,
    ),
    "by_halves": (
        "selp.b32 %r2, 0x55555555, 0xAAAAAAAA, %p1; setp.lt.u32 %p0, %t, 7;"
        "vote.ballot.sync.b32 %r0, !%p0, %r2;",
        lambda t: 0x55555555 << t % 2 & ~127,
    ),
    "in_segments": (
        "shfl.sync.up.b32 %r0|%p0, %t, 3, 0x1800, -1; @!%p0 add.u32 %r0, %r0, 100;"
        "shfl.sync.down.b32 %r0, %r0, 2, 0x101F, -1;",
        lambda t: (n := t + 2 * (t % 16 < 14)) + (-3 if n % 8 >= 3 else 100),
    ),
    "elected": (
        "@%p1 bra end; elect.sync _|%p0, 0xAAAAAAAA; selp.u32 %r2, 1, 0, %p0;"
        "redux.sync.add.u32 %r0, %r2, 0xAAAAAAAA; end:",
        lambda t: t % 2,
    ),
    "matching": (
        "shr.u32 %r2, %t, 4; mov.b64 %d0, {%r2, %r3}; match.any.sync.b64 %r0, %d0, -1;"
        "match.all.sync.b64 %r2|%p0, %d0, %r0; @!%p0 trap;",
        lambda t: 0x5555 << t % 2 + t // 16 * 16,
    ),
    "voting": (
        "vote.sync.uni.pred %p2, %p1, -1; vote.sync.any.pred %p3, %p1, -1; @%p2 trap; @!%p3 trap;"
        "sub.s32 %r2, %t, 5; redux.sync.min.s32 %r0, %r2, -1; redux.sync.min.u32 %r2, %r2, -1;"
        "bar.red.popc.u32 %r3, 1, 32, %p1; mad.lo.s32 %r0, %r0, %r3, %r2;",
        lambda t: -80 & MASK,
    ),
}


def meeting_text(name):
    start = "mov.u32 %r0, 0; mov.u32 %r1, %t; and.b32 %r3, %t, 1; setp.eq.u32 %p1, %r3, 0;"
    end = "mad.wide.u32 %a, %t, 4, %a; st.global.u32 [%a], %r0;"
    return entry(name, start + MEETINGS[name][0] + end)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    text = module(*map(program_text, SEEDS), CALLEES, *map(meeting_text, MEETINGS))
    names = [*(f"k{seed}" for seed in SEEDS), *MEETINGS]
    with Kernels(tmp_path_factory.mktemp("paths"), "paths.ptx", text, names) as built:
        yield built


@pytest.mark.parametrize("seed", SEEDS)
def test_each_thread_computes_what_it_would_alone(kernels, seed):
    results = kernels.run(f"k{seed}", np.zeros(THREADS, np.uint32), threads=THREADS)
    assert results.tolist() == expected(random_program(seed))


@pytest.mark.parametrize("name", MEETINGS)
def test_lanes_meet(kernels, name):
    found = kernels.run(name, np.zeros(32, np.uint32))
    assert found.tolist() == list(map(MEETINGS[name][1], range(32)))

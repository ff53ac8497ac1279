"""Each instruction on registers, for edge cases and random operands."""

import os
import random
import re
from functools import cache

import numpy as np
import pytest

from support.foreign_kernels import Kernels, entry, module
from support.ptx_floats import FORMATS, decode, encode, largest, sign_bit
from support.ptx_instructions import GROUPS, blackwell, element, width

THREADS, OPERANDS = 160, 4
NUMBERS = (0.5, 1, 1.5, 2.5, 127.5, 255.5, 448, 464, 57344, 61440, 65504, 65520)
EDGES = (*NUMBERS, *(2.0**n for n in (-149, -134, -126, -25, -24, -14, -10, 15, 31, 32, 63, 64)))


def draw_float(rng, type):
    fraction, kind = FORMATS[type][1], rng.randrange(6)
    if kind == 0:
        size = rng.choice((0, 0, 1, 1 << fraction, *(largest(type) + n for n in (0, 1, 1, 2))))
    elif kind == 1:
        size = encode(rng.choice(EDGES), type) + rng.choice((-1, 0, 0, 1))
    elif kind == 2:
        size = rng.getrandbits(64)
    else:  # near 1, and often halfway between two of a narrower type
        size, unit = encode(2 ** rng.uniform(-6, 6), type), 1 << rng.choice((0, 12, 15, 28, 41))
        size = size if unit >> fraction else size // unit * unit + rng.choice((0, 0, 1))
    return size % sign_bit(type) | sign_bit(type) * rng.getrandbits(1)


def draw(rng, type):
    bits = width(type)
    if type.endswith("x2"):
        return draw(rng, element(type)) << bits // 2 | draw(rng, element(type))
    if type in FORMATS:
        return draw_float(rng, type)
    if type == "count":
        return rng.choice((*range(34), 0, 31, 32, 63, 64, 65, 255, 257, 2**32 - 1))
    power = 1 << rng.choice((0, 7, 8, 15, 16, 31, 32, 63, rng.randrange(bits)))
    tie = power + (power >> rng.choice((8, 11, 24, 53)))
    near = rng.choice((power, -power, tie)) + rng.choice((-1, 0, 1))
    return rng.choice((near, near, rng.getrandbits(bits) >> rng.randrange(bits), -1)) % (1 << bits)


@cache
def samples(type, position):
    """Each eighth is that of the operand before, so that some are equal."""
    rng = random.Random(f"{type} {position}")
    values = [draw(rng, type) for _ in range(THREADS)]
    values[::8] = samples(type, position - 1)[::8] if position else values[::8]
    return values


def code(number, case):
    """Its operands are rows of %a, and its result is a row of %b."""
    types, lines = case.types.split(), []
    names = [f"%{'phhrd'[(1, 8, 16, 32, 64).index(width(t))]}{n}" for n, t in enumerate(types)]
    for at, (name, type) in enumerate(zip(names[1:], types[1:], strict=True)):
        address = f"[%a+{(number * OPERANDS + at) * THREADS * 8}]"
        if type == "pred":
            lines.append(f"ld.global.b32 %r9, {address}; setp.ne.b32 {name}, %r9, 0;")
        else:
            lines.append(f"ld.global.b{max(width(type), 16)} {name}, {address};")
    text = case.text if "$" in case.text else f"{case.text} {', '.join(names)};"
    lines.append(re.sub(r"\$(\d)", lambda found: names[int(found[1])], text))
    if types[0] == "pred":
        lines.append("selp.b16 %h0, 1, 0, %p0;")
    result = names[0].replace("p", "h")
    store = f"st.global.b{max(width(types[0]), 8)} [%b+{number * THREADS * 8}], {result};"
    return " ".join([*lines, store])


def build(folder, groups, target, **environment):
    start = "mul.wide.u32 %d9, %t, 8; add.u64 %a, %a, %d9; add.u64 %b, %b, %d9;"
    bodies = {g.__name__: "\n".join([start, *(code(*c) for c in enumerate(g()))]) for g in groups}
    text = module(*(entry(*each) for each in bodies.items()), target=target, version="9.5")
    target = target.replace("sm", "compute")
    return Kernels(folder, "instructions.ptx", text, bodies, target, **environment)


def agree(case, got, expected):
    """Any NaN stands for another."""
    type = case.types.split()[0]
    own, bits = element(type), width(element(type))
    if expected is None or got == expected % (1 << width(type)):
        return True
    if own not in FORMATS:
        return False
    shift = 13 * (own == "tf32")
    for at in range(0, width(type), bits):
        a, b = ((word >> at) % (1 << bits) >> shift for word in (got, expected))
        are_nans = np.isnan(decode(a, own)), np.isnan(decode(b, own))
        if not all(are_nans) and (any(are_nans) or abs(a - b) > case.ulps):
            return False
    return got % (1 << shift) == 0


@cache
def expectations(group):
    cases = list(group())
    operands = [[samples(t, at) for at, t in enumerate(c.types.split()[1:])] for c in cases]
    return [(c, o, list(map(c.compute, *o))) for c, o in zip(cases, operands, strict=True)]


def check(kernels, group):
    cases = expectations(group)
    inputs = np.zeros((len(cases), OPERANDS, THREADS), np.uint64)
    for rows, (_, operands, _) in zip(inputs, cases, strict=True):
        rows[: len(operands)] = np.array(operands, np.uint64)
    results = kernels.run(group.__name__, inputs, np.zeros_like(inputs[:, 0]), threads=THREADS)
    wrong = {}
    for (case, operands, expected), row in zip(cases, results.tolist(), strict=True):
        for got, right, *given in zip(row, expected, *operands, strict=True):
            if not agree(case, got, right):
                wrong[case.text] = f"{[*map(hex, given)]} gave {got:#x}, not {right:#x}"
    assert not wrong, "\n".join(f"{text}: {how}" for text, how in wrong.items())


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    with build(tmp_path_factory.mktemp("instructions"), GROUPS, "sm_90") as built:
        yield built


@pytest.mark.parametrize("group", GROUPS)
def test_instructions_follow_the_manual(kernels, group):
    check(kernels, group)


def test_so_do_those_of_plain_code_for_blackwell(tmp_path):
    with build(tmp_path, [blackwell], "sm_100") as kernels:
        check(kernels, blackwell)


def test_so_do_they_on_a_host_without_avx2(tmp_path):
    compiler = f"{os.environ.get('CC', 'cc')} -DGB_CPU_PORTABLE"
    with build(tmp_path, GROUPS, "sm_90", CC=compiler) as kernels:
        for group in GROUPS:
            check(kernels, group)

"""A loop that stores each step of an associative fold runs on the device."""

from dataclasses import replace

import numpy as np
import pytest

from support.arrays import Array, Case, Results, program
from support.vulkan import Lavapipe


def scan(element, op, start, stored="%next", at="%i", axis=0, after=""):
    return f"""%start = arith.constant {start} : {element}
      %axis = arith.constant {axis} : index
      %n = memref.dim %a, %axis : !a
      %last = scf.for %i = %c0 to %n step %c1 iter_args(%before = %start) -> {element} {{
        %x = memref.load %a[{at}] : !a
        %next = arith.{op} %before, %x : {element}
        memref.store {stored}, %b[{at}] : !b
        scf.yield %next : {element}
      }}
      {after}"""


def by_rows(axis):
    other = ("%c1", "%c0")[axis]
    inner = scan("f32", "addf", "0.0", at=("%i, %r", "%r, %i")[axis], axis=axis).splitlines()
    return f"""{inner[1]}\n{inner[2]}
      %rows = memref.dim %a, {other} : !a
      scf.for %r = %c0 to %rows step %c1 {{ {inner[0]} {" ".join(inner[3:])} }}"""


def sums(axis=0):
    def expect(a, b):
        b[...] = a.cumsum(axis)

    return expect


def exclusive(a, b, c):
    b[...] = 5 - (a.cumsum() - a)
    c[...] = 5 - a.sum()


def greatest(a, b):
    b[...] = np.maximum.accumulate(np.maximum(a, -2))


def in_order(a, b):
    total = 0
    for i in range(len(a)):
        b[i] = total = total + a[i]


def horner(a, b):
    total = 0
    for i in range(len(a)):
        b[i] = total = a[i] - total


SUM = scan("f32", "addf", "0.0")
RELOADED = """%rows = memref.dim %a, %c0 : !a
    %n = memref.dim %a, %c1 : !a
    scf.for %r = %c0 to %rows step %c1 {
      scf.for %i = %c1 to %n step %c1 {
        %j = arith.subi %i, %c1 : index
        %before = memref.load %a[%r, %j] : !a
        %x = memref.load %a[%r, %i] : !a
        %next = arith.addf %before, %x : f32
        memref.store %next, %a[%r, %i] : !a
      }
    }"""
KEPT = "memref.store %last, %c[] : !c"
CASES = {
    "sum": Case([Array((5003,))] * 2, SUM, sums(), launches=2, inputs=1),
    "one_tile": Case([Array((1024,), dynamic=True)] * 2, SUM, sums(), launches=1, inputs=1),
    "short": Case([Array((9,), dynamic=True)] * 2, SUM, sums(), launches=0, inputs=1),
    "exclusive": Case(
        [Array((2500,), "i64", dynamic=True)] * 2 + [Array((), "i64")],
        scan("i64", "subi", 5, "%before", after=KEPT),
        exclusive,
        launches=2,
        inputs=1,
    ),
    "maximum": Case(
        [Array((1500,), nans=(1300,)), Array((1500,))],
        scan("f32", "maximumf", "-2.0"),
        greatest,
        launches=2,
        inputs=1,
    ),
    "halves": Case([Array((1100,), "f16")] * 2, scan("f16", "addf", "0.0"), sums(), inputs=1),
    "rows": Case([Array((3, 1100), dynamic=True)] * 2, by_rows(1), sums(1), launches=2, inputs=1),
    "reloaded": Case(
        [Array((2, 1300), dynamic=True)], RELOADED, lambda a: sums(1)(a, a), launches=2
    ),
    "two_behind": Case(
        [Array((1, 1200))],
        RELOADED.replace("%i = %c1", "%i = %c2").replace("%i, %c1", "%i, %c2"),
        lambda a: [sums()(half, half) for half in (a[0, ::2], a[0, 1::2])],
        launches=0,
    ),
    "columns": Case([Array((70, 15))] * 2, by_rows(0), sums(), launches=1, inputs=1),
    "in_place": Case([Array((2100,)), Array((2100,), within=0)], SUM, in_order, launches=2),
    "shifted": Case(
        [Array((1100,), "i32"), Array((1100,), "i32", offset=2, within=0)],
        scan("i32", "addi", 0),
        in_order,
        launches=0,
    ),
    "not_associative": Case(
        [Array((1100,))] * 2,
        SUM.replace("addf %before, %x", "subf %x, %before"),
        horner,
        launches=0,
        inputs=1,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_matches_a_sequential_loop(results, name):
    results.check(name)


def test_vulkan_runs_it_too(project):
    cases = {name: CASES[name] for name in ("sum", "exclusive")}
    results = Results(cases, Lavapipe(project).run(program(cases), targets=("vulkan", "gfx90a")))
    for name in cases:
        results.check(name)


def test_the_written_order_leaves_floats_to_the_host_but_not_integers(project):
    cases = {"sum": replace(CASES["sum"], launches=0), "exclusive": CASES["exclusive"]}
    done = project.run(program(cases), '--set=stage.transform.reduction-order="written"')
    for name in cases:
        Results(cases, done).check(name)

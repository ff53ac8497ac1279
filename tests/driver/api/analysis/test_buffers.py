"""Roots, aliases and uses."""

import pytest

from gpubuild.api import analysis
from gpubuild.api.analysis import Symbols, Uses

M, PART = "memref<8xf32>", "memref<4xf32, strided<[1], offset: 2>>"
SOURCE = f"""
memref.global @one : {M}
memref.global @two : {M}
func.func private @fill(%m: {M}, %x: f32) {{
  linalg.fill ins(%x : f32) outs(%m : {M})
  return
}}
func.func @f(%a: {M}, %b: {M}, %c: i1, %n: index, %x: f32, %box: memref<{M}>) {{
  %p = memref.alloc() {{p}} : {M}
  %q = memref.alloc() {{q}} : {M}
  %r = memref.alloca() {{r}} : {M}
  %kept = memref.alloc() {{kept}} : {M}
  %one = memref.get_global @one : {M} {{one}}
  %again = memref.get_global @one : {M} {{again}}
  %two = memref.get_global @two : {M} {{two}}
  %part = memref.subview %p[2] [4] [1] {{part}} : {M} to {PART}
  %either = arith.select %c, %p, %q {{either}} : {M}
  %swapped:2 = scf.for %i = %n to %n step %n iter_args(%u = %p, %v = %q) -> ({M}, {M}) {{
    scf.yield %v, %u : {M}, {M}
  }} {{swapped}}
  %y = memref.load %swapped#0[%n] : {M}
  %loaded = memref.load %box[] {{loaded}} : memref<{M}>
  %made = "other.make"() {{made}} : () -> {M}
  memref.store %kept, %box[] : memref<{M}>
  func.call @fill(%r, %x) : ({M}, f32) -> ()
  return
}}"""


def test_a_root_is_found_through_views_but_not_choices(parse):
    parsed = parse(SOURCE)
    assert analysis.root_of(parsed["part"]) == parsed["p"]
    assert analysis.root_of(parsed["either"]) == parsed["either"]
    assert set(analysis.origins(parsed["swapped"])) == {parsed["p"], parsed["q"]}
    assert analysis.origins(parsed["loaded"]) is None


@pytest.mark.parametrize(
    ("first", "second", "overlaps"),
    [
        *(("p", "q", False), ("p", "a", False), ("one", "two", False), ("either", "r", False)),
        *(("swapped", "a", False), ("part", "p", True), ("a", "b", True), ("one", "again", True)),
        *(("one", "a", True), ("either", "part", True), ("swapped", "q", True)),
        *(("loaded", "kept", True), ("made", "r", True)),
    ],
)
def test_two_memrefs_are_apart_only_if_that_is_known(parse, first, second, overlaps):
    parsed = parse(SOURCE)
    named = dict(zip("ab", parsed.arguments(), strict=False))
    one, other = (named[name] if name in named else parsed[name] for name in (first, second))
    assert analysis.may_overlap(one, other) == analysis.may_overlap(other, one) == overlaps


def test_uses_are_followed_through_loops_and_calls(parse):
    parsed = parse(SOURCE)
    swapped, filled = Uses(parsed["q"]), Uses(parsed["r"], symbols=Symbols())
    assert (swapped.reads, swapped.writes, swapped.escapes) == (True, False, False)
    assert (filled.reads, filled.writes, filled.escapes) == (False, True, False)
    assert Uses(parsed["r"]).reads
    assert Uses(parsed["kept"]).escapes and Uses(parsed["kept"]).may_be_read_after(
        parsed.op("made")
    )


def test_a_call_gives_back_only_what_its_function_returns(parse):
    parsed = parse(f"""
    func.func private @both(%m: {M}) -> ({M}, {M}) {{
      %new = memref.alloc() : {M}
      return %new, %m : {M}, {M}
    }}
    func.func @f() {{
      %p = memref.alloc() {{p}} : {M}
      %first:2 = call @both(%p) {{first}} : ({M}) -> ({M}, {M})
      %second:2 = call @both(%first#1) {{second}} : ({M}) -> ({M}, {M})
      return
    }}""")
    aliases = Uses(parsed["p"], symbols=Symbols()).aliases
    results = [*parsed.op("first").results, *parsed.op("second").results]
    assert [result in aliases for result in results] == [False, True, False, True]


def test_many_choices_cost_one_visit_each(parse):
    swaps = (
        f"%a{n + 1} = arith.select %c, %b{n}, %a{n} : {M}\n"
        f"%b{n + 1} = arith.select %c, %a{n}, %b{n} : {M}\n"
        for n in range(2000)
    )
    parsed = parse(f"func.func @f(%a0: {M}, %b0: {M}, %c: i1) {{ {''.join(swaps)} return }}")
    found = Uses(parsed.arguments()[0])
    assert len(found.aliases) == 4001 and analysis.may_overlap(*found.aliases[-2:])


@pytest.mark.parametrize(
    ("type", "verdict"),
    [
        ("?x?xf32", False),
        ("4x4xf32, strided<[1, 4]>", False),
        ("?x4xf32, strided<[4, 1], offset: ?>", False),
        ("1x4xf32, strided<[0, 1]>", False),
        ("3x4xf32, strided<[2, 1]>", True),
        ("4xf32, strided<[0]>", True),
        ("2x8xf32, strided<[9, 2]>", False),
        ("3x10xf32, strided<[9, 2]>", True),
        ("2x?xf32, strided<[8, 2]>", None),
        ("2x2x2xf32, strided<[3, 2, 1]>", None),
        ("?x?xf32, strided<[2, 1]>", None),
        ("4x4xf32, strided<[?, 1]>", None),
    ],
)
def test_a_layout_overlaps_itself_or_not_or_perhaps(parse, type, verdict):
    parsed = parse(f"func.func @f(%m: memref<{type}>) {{ return }}")
    assert analysis.overlaps_itself(*parsed.arguments()) is verdict


def test_a_tensor_may_get_the_buffer_of_what_it_views_updates_or_is_chosen_from(parse):
    ir = parse("""
        !t = tensor<4xf32>
        func.func @f(%a: !t, %b: !t, %c: i1, %i: index) {
          %input = tensor.empty() {input} : !t
          %sum = linalg.add {sum} ins(%input, %input : !t, !t) outs(%a : !t) -> !t
          %copy = bufferization.alloc_tensor() copy(%b) {copy} : !t
          %either = arith.select %c, %sum, %copy {either} : !t
          %part = tensor.extract_slice %either[%i] [2] [1] {part} : !t to tensor<2xf32>
          return
        }""")
    found = analysis.tensor_aliases(ir["part"], ir.op("part").parent)
    assert found == [ir["part"], ir["either"], ir["sum"], ir["copy"], ir.arguments()[0]]

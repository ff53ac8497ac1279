"""Wide accesses and joined rows: right at any size and address, and with no wasted transaction."""

import re

import numpy as np
import pytest

from support.arrays import Array, Case, program


def generic(maps, inputs, outputs, types, body, reduces=False):
    """`maps` is like "ij j ij", and `types` has the element type of each operand."""
    loops = sorted(set("".join(maps.split())) - set("0-"))
    results = (", ".join(map.strip("-")) for map in maps.split())
    listed = ", ".join(f"affine_map<({', '.join(loops)}) -> ({result})>" for result in results)
    kept = maps.split()[-1]
    kinds = ", ".join('"reduction"' if reduces and n not in kept else '"parallel"' for n in loops)
    arguments = ", ".join(f"%x{n}: {type}" for n, type in enumerate(types.split()))
    return f"""linalg.generic {{indexing_maps = [{listed}], iterator_types = [{kinds}]}}
        ins({inputs}) outs({outputs}) {{
      ^bb0({arguments}):
        {body}
      }}\n"""


def add(*arrays, maps=None):
    loops = "ijk"[: len(arrays[2].shape)]
    type = arrays[0].element
    body = f"%r = arith.add{type[0]} %x0, %x1 : {type}\nlinalg.yield %r : {type}"
    text = generic(maps or f"{loops} " * 3, "%a, %b : !a, !b", "%c : !c", f"{type} " * 3, body)

    def expect(a, b, c):
        c[...] = a + (b[:, None] if maps == "ij i ij" else b)

    return Case(list(arrays), text, expect, launches=1)


def alike(*shape, **how):
    return add(*[Array(shape, **how)] * 3)


def assign(function):
    def expect(*arrays):
        arrays[-1][...] = function(*arrays)

    return expect


def total(array, kept=""):
    loops = "ijk"[: len(array.shape)]
    body = "%r = arith.addf %x0, %x1 : f32\nlinalg.yield %r : f32"
    text = generic(f"{loops} {kept or '-'}", "%a : !a", "%b : !b", "f32 f32", body, True)
    axes = tuple(range(len(kept), len(loops)))
    result = Array(array.shape[: len(kept)], dynamic=array.dynamic)
    return Case([array, result], text, assign(lambda a, b: b + a.sum(axes)), inputs=1)


def softmax(source, result=None, launches=1):
    def expect(a, _):
        weights = np.exp(a.astype(float) - a.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    text = f"linalg.softmax dimension({len(source.shape) - 1}) ins(%a : !a) outs(%b : !b)"
    tolerance = 1e-5 if source.element == "f32" else 2e-3
    arrays = [source, result or source]
    return Case(arrays, text, assign(expect), launches=launches, tolerance=tolerance)


def binary(name):
    return f"%r = arith.{name} %x0, %x1 : f32\nlinalg.yield %r : f32"


ROW, WIDE = "memref<?x1xf32>", "memref<?x?xf32>"
THREE = "f32 f32 f32"
BUFFERS = f"""%m = memref.dim %a, %c0 : !a
    %n = memref.dim %a, %c1 : !a
    %zero = arith.constant 0.0 : f32
    %row = memref.alloc(%m) : {ROW}
    %wide = memref.alloc(%m, %n) : {WIDE}
    """
FREES = f"memref.dealloc %row : {ROW}\nmemref.dealloc %wide : {WIDE}\n"
CLEAR = f"linalg.fill ins(%zero : f32) outs(%row : {ROW})\n"
ARGMAX = """%j = linalg.index 1 : index
    %at = arith.index_cast %j : index to i64
    %top = arith.maximumf %x0, %x1 : f32
    %wins = arith.cmpf ogt, %x0, %x1 : f32
    %where = arith.select %wins, %at, %x2 : i64
    linalg.yield %top, %where : f32, i64"""
EXP = "%d = arith.subf %x0, %x1 : f32\n%r = math.exp %d : f32\nlinalg.yield %r : f32"
SQUARES = "%s = arith.mulf %x0, %x0 : f32\n%r = arith.addf %s, %x1 : f32\nlinalg.yield %r : f32"
MEAN = "%r = arith.divf %x0, %count : f32\nlinalg.yield %r : f32"
SCALE = """%k = math.rsqrt %x1 : f32
    %y = arith.mulf %x0, %k : f32
    %r = arith.mulf %y, %x2 : f32
    linalg.yield %r : f32"""

TOPS = f"%row, %places : {ROW}, memref<?x1xi64>"
# As torch-mlir prints it, with an argmax that nothing uses.
SOFTMAX = f"""{BUFFERS}%low = arith.constant 0xFF800000 : f32
    %places = memref.alloc(%m) : memref<?x1xi64>
    linalg.fill ins(%low : f32) outs(%row : {ROW})
    {generic("ij i0 i0", "%a : !a", TOPS, "f32 f32 i64", ARGMAX, True)}
    {generic("ij i0 ij", f"%a, %row : !a, {ROW}", f"%wide : {WIDE}", THREE, EXP)}
    {CLEAR}{generic("ij i0", f"%wide : {WIDE}", f"%row : {ROW}", "f32 f32", binary("addf"), True)}
    memref.dealloc %places : memref<?x1xi64>
    {generic("ij i0 ij", f"%wide, %row : {WIDE}, {ROW}", "%b : !b", THREE, binary("divf"))}
    {FREES}"""
AVERAGE = generic("ij ij", f"%row : {ROW}", f"%row : {ROW}", "f32 f32", MEAN)
NORM = f"""{BUFFERS}%length = arith.index_cast %n : index to i64
    %count = arith.sitofp %length : i64 to f32
    {CLEAR}{generic("ij i0", "%a : !a", f"%row : {ROW}", "f32 f32", binary("addf"), True)}{AVERAGE}
    {generic("ij i0 ij", f"%a, %row : !a, {ROW}", f"%wide : {WIDE}", THREE, binary("subf"))}
    {CLEAR}{generic("ij i0", f"%wide : {WIDE}", f"%row : {ROW}", "f32 f32", SQUARES, True)}{AVERAGE}
    {generic("ij i0 j ij", f"%wide, %row, %b : {WIDE}, {ROW}, !b", "%c : !c", "f32 " * 4, SCALE)}
    """
KEEP = f"memref.copy %row, %d : {ROW} to !d\n"


def chained_softmax(*shape):
    case = softmax(Array(shape, dynamic=True))
    case.body = SOFTMAX
    return case


def norm(rows, length, keeps_variance=False):
    def expect(a, b, c, d):
        a = a.astype(float)
        c[...] = (a - a.mean(1, keepdims=True)) / a.std(1, keepdims=True) * b
        d[...] = a.var(1, keepdims=True) if keeps_variance else d

    matrix = Array((rows, length), dynamic=True)
    arrays = [matrix, Array((length,), dynamic=True), matrix, Array((rows, 1))]
    text = NORM + KEEP * keeps_variance + FREES
    return Case(arrays, text, expect, launches=1, inputs=2, tolerance=1e-4)


def misuse(maps, expect):
    """It looks like a chain, but one row needs what another found."""
    text = f"""{BUFFERS}{CLEAR}
        {generic("ij i0", "%a : !a", f"%row : {ROW}", "f32 f32", binary("addf"), True)}
        {generic("ij i0 ij", f"%a, %row : !a, {ROW}", f"%wide : {WIDE}", THREE, binary("subf"))}
        {generic(maps, f"%wide, %row : {WIDE}, {ROW}", "%b : !b", THREE, binary("addf"))}
        {FREES}"""
    whole = assign(lambda a, _: expect(a - a.sum(1, keepdims=True), a.sum(1, keepdims=True)))
    return Case([Array((12, 12))] * 2, text, whole, launches=2, inputs=1)


WIDEN = "%r = arith.extf %x0 : f16 to f32\nlinalg.yield %r : f32"
MASK = "%m = memref.alloc() : memref<512xi1>\n"
MASK += generic(
    "i i",
    "%a : !a",
    "%m : memref<512xi1>",
    "i8 i1",
    "%two = arith.constant 2 : i8\n%r = arith.cmpi sgt, %x0, %two : i8\nlinalg.yield %r : i1",
) + generic(
    "i i",
    "%m : memref<512xi1>",
    "%b : !b",
    "i1 i32",
    "%r = arith.extui %x0 : i1 to i32\nlinalg.yield %r : i32",
)
LOOP = """scf.forall (%i, %j) in (6, 100) {
    %x = memref.load %a[%i, %j] : !a
    %at = arith.index_cast %j : index to i32
    %r = arith.addi %x, %at : i32
    memref.store %r, %b[%i, %j] : !b
  }"""

CORNER = """linalg.map outs(%b : !b) (%old: f32) {
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %x = memref.load %a[%i, %j] : !a
    linalg.yield %x : f32
  }"""
REREAD = """%n = arith.constant 1024 : index
  %zero = arith.constant 0.0 : f32
  %sum = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> f32 {
    %x = memref.load %a[%i] : !a
    memref.store %x, %b[%i] : !b
    %y = memref.load %c[%i] : !c
    scf.reduce(%y : f32) {
    ^bb0(%p: f32, %q: f32):
      %r = arith.addf %p, %q : f32
      scf.reduce.return %r : f32
    }
  }
  memref.store %sum, %d[] : !d"""


def copy_and_sum(a, b, c, d):
    b[...] = a
    d[...] = c.sum()


# Those whose accesses are all packs, but for a tail.
PACKED = {
    "vector": alike(1024),
    "tail": alike(1027, dynamic=True),
    "odd_rows": alike(7, 11, 13),
    "odd_dynamic_rows": alike(33, 31, dynamic=True),
    "bytes": alike(2001, element="i8"),
    "doubles": alike(301, element="f64"),
    "column_major": alike(9, 20, strides=(1, 9)),
    "padded_rows": alike(5, 128, strides=(160, 1), dynamic=True),
    "in_place": add(Array((600,)), Array((600,)), Array((600,), within=0)),
    "bias": add(Array((4, 128)), Array((128,)), Array((4, 128)), maps="ij j ij"),
    "row_scale": add(Array((4, 128)), Array((4,)), Array((4, 128)), maps="ij i ij"),
    "mixed_widths": Case(
        [Array((777,), "f16"), Array((777,))],
        generic("i i", "%a : !a", "%b : !b", "f16 f32", WIDEN),
        assign(lambda a, _: a),
    ),
    "mask": Case([Array((512,), "i8"), Array((512,), "i32")], MASK, assign(lambda a, _: a > 2)),
    "sum": total(Array((101, 103), dynamic=True)),
    "row_sums": total(Array((5, 1024)), "i"),
    "softmax": softmax(Array((9, 1024))),
    "long_softmax": softmax(Array((2, 9000 + 24), dynamic=True)),
    "half_softmax": softmax(Array((2, 3, 256), "f16")),
    "softmax_in_place": softmax(Array((3, 256)), Array((3, 256), within=0)),
    "chained_softmax": chained_softmax(5, 512),
    "norm": norm(5, 768),
}
CASES = {
    **PACKED,
    "unaligned": add(*(Array((1500,), offset=n, dynamic=True) for n in (0, 1, 0))),
    "odd_padding": alike(5, 128, strides=(131, 1), dynamic=True),
    "every_other": alike(300, strides=(2,), dynamic=True),
    "odd_bias": add(*(Array(s, dynamic=True) for s in [(9, 31), (31,), (9, 31)]), maps="ij j ij"),
    "part_of_each_row": Case(
        [Array((6, 104), "i32")] * 2,
        LOOP,
        lambda a, b: np.add(a[:, :100], np.arange(100, dtype="i4"), out=b[:, :100]),
    ),
    "corner_of_a_larger_matrix": Case(
        [Array((9, 24)), Array((8, 16))], CORNER, assign(lambda a, _: a[:8, :16])
    ),
    "sum_of_what_was_just_stored": Case(
        [Array((1024,)), Array((1024,)), Array((1024,), within=1), Array(())], REREAD, copy_and_sum
    ),
    "unaligned_sum": total(Array((5003,), offset=1, dynamic=True)),
    "odd_row_sums": total(Array((5, 333), dynamic=True), "i"),
    "odd_softmax": chained_softmax(37, 10),
    "one_odd_row": chained_softmax(1, 1023),
    "empty_rows": softmax(Array((0, 8), dynamic=True), launches=None),
    "unaligned_softmax": softmax(Array((3, 600), offset=1, dynamic=True)),
    "softmax_onto_next_row": softmax(Array((40, 8)), Array((40, 8), offset=8, within=0)),
    "sums_used_by_column": misuse("ij j0 ij", lambda wide, row: wide + row.T),
    "transposed_on_the_way": misuse("ji i0 ij", lambda wide, row: wide.T + row),
    "norm_that_keeps_more": norm(3, 101, keeps_variance=True),
}


def counts(results, name):
    names = {event["name"] for event in results.launches(name)}
    return [e for e in results.done.trace if e["op"] == "counts" and e["name"] in names]


@pytest.mark.parametrize("name", CASES)
def test_case_agrees_with_numpy(results, name):
    results.check(name)


@pytest.mark.parametrize("name", PACKED)
def test_no_transaction_is_wasted(results, name):
    found = counts(results, name)
    assert found
    for event in found:
        assert event["transactions"] == event["fewest_transactions"]
        assert not event["bank_conflicts"]


def test_threads_stay_side_by_side_where_an_address_forbids_packs(results):
    (event,) = counts(results, "unaligned")
    assert event["transactions"] < 1.1 * event["fewest_transactions"]


@pytest.mark.parametrize(("name", "elements"), [("softmax", 9 * 1024), ("chained_softmax", 2560)])
def test_a_softmax_reads_and_writes_each_element_once(results, name, elements):
    (event,) = counts(results, name)
    assert event["transactions"] == 2 * elements * 4 // 32


def test_nothing_between_the_ops_of_a_chain_is_allocated(project):
    text = "\n".join(
        (
            "func.func @f(%a: tensor<64x64xf32>) -> tensor<64x64xf32> {",
            "%e = tensor.empty() : tensor<64x64xf32>",
            "%r = linalg.softmax dimension(1) ins(%a : tensor<64x64xf32>)",
            "outs(%e : tensor<64x64xf32>) -> tensor<64x64xf32>",
            "return %r : tensor<64x64xf32>\n}",
            "func.func @main() {\n%a = arith.constant dense<1.0> : tensor<64x64xf32>",
            "%r = call @f(%a) : (tensor<64x64xf32>) -> tensor<64x64xf32>",
            "%c = arith.constant 9 : index\n%x = tensor.extract %r[%c, %c] : tensor<64x64xf32>",
            "vector.print %x : f32\nreturn\n}",
        )
    )
    done = project.run(text)
    assert float(done.stdout) == 1 / 64
    assert [event["name"] for event in done.trace if "f_" in event.get("name", "")] == ["f_rows"]
    assert sum(event["bytes"] for event in done.trace if event["op"] == "alloc") <= 2 * 64 * 64 * 4


def test_the_ptx_has_wide_accesses(project):
    names = ("tail", "bytes", "doubles", "sum", "softmax", "norm")
    project.compile(program({n: CASES[n] for n in names}), output="k.ptx", targets=["sm_80"])
    entries = (project / "k.ptx").read_text().split(".entry ")[1:]
    for name in names:
        code = next(entry for entry in entries if entry.startswith(name))
        for access in ("ld",) if name == "sum" else ("ld", "st"):
            assert re.search(rf"{access}\.global(\.nc)?\.(v4\.[bf]32|v2\.[bf]64)", code), name

"""In the release profile, an index that comes from data is checked before it is used."""

import numpy as np
import pytest

from support.checked import PRELUDE, Case, build, count, ids
from support.projects import Project

GOOD = [(count(8), ids(7, 0, 3, 3)), (count(0), ids())]
BAD = [(count(8), ids(1, wrong, 2, 0)) for wrong in (8, -1, 2**31 - 1)] + [(count(0), ids(0))]


def each_id(body, more=""):
    """A gather on tensors, whose body makes `%v` of `%i`."""
    text = f"""%n = tensor.dim %ids, %c0 : !ids %e = tensor.empty(%n) : !v
        %r = linalg.generic {{indexing_maps = [#each, #each], iterator_types = ["parallel"]}}
          ins(%ids : !ids) outs(%e : !v) {{ ^bb0(%id: i32, %o: f32):
          %i = arith.index_cast %id : i32 to index {body} linalg.yield %v : f32 }} -> !v"""
    return Case("(%x: !v, %ids: !ids) -> !v", text, np.take, GOOD, BAD, more=more)


def in_parallel(body, expect, good, bad):
    """A loop on memrefs, whose body has the place `%k` and the index `%i` that is there."""
    text = f"""%n = memref.dim %ids, %c0 : !list
        scf.parallel (%k) = (%c0) to (%n) step (%c1) {{
          %id = memref.load %ids[%k] : !list %i = arith.index_cast %id : i32 to index
          {body}
        }}"""
    return Case("(%x: !row, %ids: !list, %y: !row)", text, expect, good, bad)


def gathering(body, expect=lambda x, at, _: x[at], good=GOOD, bad=BAD):
    cases = ([(x, at, count(len(at))) for x, at in side] for side in (good, bad))
    return in_parallel(f"{body} memref.store %v, %y[%k] : !row", expect, *cases)


def scattering(body, add):
    def expect(x, at, y):
        y[at] = x + add * y[at]
        return y

    good, bad = [ids(7, 0, 3, 2)], [at for _, at in BAD[:3]]
    cases = ([(count(4), at, count(8)) for at in side] for side in (good, bad))
    return in_parallel(f"%v = memref.load %x[%k] : !row {body}", expect, *cases)


def from_a_broadcast():
    """Fusion computes the element that is read, which does not depend on the index."""
    table = """%m = tensor.dim %x, %c0 : !v %blank = tensor.empty(%m, %m) : !m
        %table = linalg.broadcast ins(%x : !v) outs(%blank : !m) dimensions = [0]"""
    body = table + each_id("%v = tensor.extract %table[%i, %c1] : !m").body
    return Case("(%x: !v, %ids: !ids) -> !v", body, lambda x, at: x[at * 0 + 1], GOOD, BAD[:3])


def computing(body, expect, needed, more=""):
    """A loop of five iterations that reads `needed` elements, the last of them not at an end."""
    text = f"""%n = memref.dim %y, %c0 : !row
        scf.parallel (%i) = (%c0) to (%n) step (%c1) {{ {body} memref.store %v, %y[%i] : !row }}"""
    good, bad = ([(count(size), count(5))] for size in (needed, needed - 1))
    return Case("(%x: !row, %y: !row)", text, lambda x, _: expect(x), good, bad, more=more)


def from_a_generate():
    """Folding computes the element that is read."""
    table = """%table = tensor.generate { ^bb0(%k: index):
        %w = tensor.extract %x[%k] : !v tensor.yield %w : f32 } : tensor<4xf32>"""
    body = table + each_id("%v = tensor.extract %table[%i] : tensor<4xf32>").body
    good, bad = ([(count(8), ids(0, last))] for last in (3, 4))
    return Case("(%x: !v, %ids: !ids) -> !v", body, np.take, good, bad)


LOAD = "%v = memref.load %x[%j] : !row"
SUM = "%v = vector.reduction <add>, %lanes : vector<2xf32> into f32"
CASES = {
    "extract": each_id("%v = tensor.extract %x[%i] : !v"),
    "from_a_broadcast": from_a_broadcast(),
    "in_a_callee": each_id(
        "%v = func.call @element(%x, %i) : (!v, index) -> f32",
        """func.func private @element(%x: !v, %i: index) -> f32 attributes {no_inline} {
          %v = tensor.extract %x[%i] : !v return %v : f32 }""",
    ),
    "from_a_generate": from_a_generate(),
    "remainder": computing(
        f"%j = arith.remui %i, %c4 : index {LOAD}", lambda x: x[[0, 1, 2, 3, 0]], 4
    ),
    "remainder_by_hand": computing(
        f"%j = affine.apply affine_map<(i) -> (i - (i floordiv 3) * 3)>(%i) {LOAD}",
        lambda x: x[[0, 1, 2, 0, 1]],
        3,
    ),
    "remainder_in_a_slice": computing(
        """%j = arith.remui %i, %c4 : index
        %s = memref.subview %x[%j] [%c1] [1] : !row to !part %v = memref.load %s[%c0] : !part""",
        lambda x: x[[0, 1, 2, 3, 0]],
        4,
    ),
    "remainder_in_a_linalg_body": Case(
        "(%x: !v, %n: index) -> !v",
        """%r = tensor.generate %n { ^bb0(%i: index): %j = arith.remui %i, %c4 : index
          %v = tensor.extract %x[%j] : !v tensor.yield %v : f32 } : !v""",
        lambda x, n: x[np.arange(n) % 4],
        [(count(4), 5), (count(3), 3)],
        [(count(3), 5)],
    ),
    "triangle": computing(
        """%next = arith.addi %i, %c1 : index
        %v = scf.for %j = %next to %n step %c1 iter_args(%s = %zero) -> f32 {
          %w = memref.load %x[%i] : !row %t = arith.addf %s, %w : f32 scf.yield %t : f32 }""",
        lambda x: [*x * [4, 3, 2, 1], 0],
        4,
    ),
    "carried": computing(
        f"""%j = scf.for %k = %c0 to %i step %c1 iter_args(%s = %c0) -> index {{
          %t = arith.addi %s, %k : index scf.yield %t : index }} {LOAD}""",
        lambda x: x[[0, 0, 1, 3, 6]],
        7,
    ),
    "computed_in_a_callee": computing(
        "%v = func.call @at(%x, %i) : (!row, index) -> f32",
        lambda x: x,
        5,
        f"func.func private @at(%x: !row, %j: index) -> f32 {{ {LOAD} return %v : f32 }}",
    ),
    "selected_by_data": computing(
        """%o = memref.load %y[%i] : !row %is = arith.cmpf ogt, %o, %zero : f32
        %w = memref.load %x[%i] : !row %v = arith.select %is, %w, %zero : f32""",
        lambda x: x,
        5,
    ),
    "argument": Case(
        "(%x: tensor<8xf32>, %i: index) -> f32",
        "%r = tensor.extract %x[%i] : tensor<8xf32>",
        np.take,
        [(count(8), 7)],
        [(count(8), 8), (count(8), -1)],
    ),
    "axis": Case(
        "(%x: !m, %axis: index) -> index",
        "%r = tensor.dim %x, %axis : !m",
        np.size,
        [(count(2, 3), 1)],
        [(count(2, 3), 2)],
        "an axis",
    ),
    "clamped_around_an_overflow": Case(
        "(%x: tensor<5xf32>, %i: index) -> f32",
        """%a = arith.maxsi %i, %c0 : index %b = arith.addi %a, %c2 : index
        %j = arith.minsi %b, %c4 : index %r = tensor.extract %x[%j] : tensor<5xf32>""",
        lambda x, i: x[4],
        [(count(5), 9)],
        [(count(5), 2**63 - 1)],
    ),
    "tensor_gather": Case(
        "(%x: !v, %ids: tensor<?x1xi32>) -> !v",
        "%r = tensor.gather %x[%ids] gather_dims([0]) : (!v, tensor<?x1xi32>) -> !v",
        lambda x, at: x[at[:, 0]],
        *([(x, at[:, None]) for x, at in side] for side in (GOOD, BAD)),
    ),
    "tensor_scatter": Case(
        "(%x: !v, %ids: tensor<?x1xi32>, %y: !v) -> !v",
        "%r = tensor.scatter %x into %y[%ids] scatter_dims([0]) unique "
        ": (!v, !v, tensor<?x1xi32>) -> !v",
        lambda x, at, y: np.put(y, at, x) or y,
        [(count(2), ids(7, 0)[:, None], count(8))],
        [(count(4), at[:, None], count(8)) for _, at in BAD[:3]],
    ),
    "tosa_gather": Case(
        "(%x: tensor<1x8x1xf32>, %ids: tensor<1x4xi32>) -> tensor<1x4x1xf32>",
        "%r = tosa.gather %x, %ids : (tensor<1x8x1xf32>, tensor<1x4xi32>) -> tensor<1x4x1xf32>",
        lambda x, at: x[:, at[0]],
        *([(x.reshape(1, 8, 1), at[None]) for x, at in side] for side in (GOOD[:1], BAD[:3])),
    ),
    "summed": Case(
        "(%x: !v, %ids: !ids, %s: tensor<f32>) -> tensor<f32>",
        """%r = linalg.generic {indexing_maps = [#each, affine_map<(i) -> ()>],
          iterator_types = ["reduction"]} ins(%ids : !ids) outs(%s : tensor<f32>) {
          ^bb0(%id: i32, %o: f32): %i = arith.index_cast %id : i32 to index
          %v = tensor.extract %x[%i] : !v %t = arith.addf %o, %v : f32
          linalg.yield %t : f32 } -> tensor<f32>""",
        lambda x, at, s: s + x[at].sum(),
        [(count(8), ids(*range(8)).repeat(300), count())],
        [(count(8), ids(*range(9)).repeat(300), count())],
    ),
    "start_of_a_matmul": Case(
        "(%x: tensor<8x40xf32>, %ids: tensor<40xi32>, %a: tensor<40x40xf32>) -> tensor<40x40xf32>",
        """%e = tensor.empty() : tensor<40x40xf32>
        %g = linalg.generic {iterator_types = ["parallel", "parallel"],
          indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}
          ins(%ids : tensor<40xi32>) outs(%e : tensor<40x40xf32>) { ^bb0(%id: i32, %o: f32):
          %i = arith.index_cast %id : i32 to index %j = linalg.index 1 : index
          %v = tensor.extract %x[%i, %j] : tensor<8x40xf32> linalg.yield %v : f32
        } -> tensor<40x40xf32>
        %r = linalg.matmul ins(%a, %a : tensor<40x40xf32>, tensor<40x40xf32>)
          outs(%g : tensor<40x40xf32>) -> tensor<40x40xf32>""",
        lambda x, at, a: x[at] + a @ a,
        *([(count(8, 40), s[0][1].repeat(10), count(40, 40) % 5)] for s in (GOOD, BAD[2:])),
    ),
    "in_a_sparse_op": Case(
        "(%x: !v, %ids: tensor<2x2xi32>, %y: tensor<2xf32>) -> tensor<2xf32>",
        """%a = sparse_tensor.convert %ids : tensor<2x2xi32> to tensor<2x2xi32, #csr>
        %r = linalg.generic {iterator_types = ["parallel", "reduction"],
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>]}
          ins(%a : tensor<2x2xi32, #csr>) outs(%y : tensor<2xf32>) { ^bb0(%id: i32, %o: f32):
          %v = sparse_tensor.unary %id : i32 to f32 present = { ^bb0(%k: i32):
            %i = arith.index_cast %k : i32 to index %e = tensor.extract %x[%i] : !v
            sparse_tensor.yield %e : f32 } absent = {}
          %s = arith.addf %o, %v : f32 linalg.yield %s : f32
        } -> tensor<2xf32>""",
        lambda x, at, y: y + (x[at] * (at != 0)).sum(1),
        *([(x, at.reshape(2, 2), count(2)) for x, at in side] for side in (GOOD[:1], BAD[:3])),
        more="#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>",
    ),
    "load": gathering("%v = memref.load %x[%i] : !row"),
    "clamped": gathering(
        "%m = memref.dim %x, %c0 : !row %last = arith.subi %m, %c1 : index "
        "%j = arith.minsi %i, %last : index %v = memref.load %x[%j] : !row",
        lambda x, at, _: x[np.minimum(at, 7)],
        [BAD[0]],
        [BAD[1], BAD[3]],
    ),
    "store": scattering("memref.store %v, %y[%i] : !row", 0),
    "atomic": scattering("%old = memref.atomic_rmw addf %v, %y[%i] : (f32, !row) -> f32", 1),
    "subview": gathering(
        "%s = memref.subview %x[%i] [%c2] [1] : !row to !part %v = memref.load %s[%c1] : !part",
        lambda x, at, _: x[at + 1],
        [(count(8), ids(6, 0))],
        [*BAD, (count(8), ids(7))],
    ),
    "reinterpreted": gathering(
        "%s = memref.reinterpret_cast %x to offset: [%i], sizes: [%c4], strides: [1] "
        ": !row to !part %v = memref.load %s[%c1] : !part",
        lambda x, at, _: x[at + 1],
        [(count(8), ids(6, 0))],
        [BAD[0], *BAD[2:], (count(8), ids(7)), (count(8), ids(-2))],
    ),
    "loop_bound": gathering(
        """%v = scf.for %j = %c0 to %i step %c1 iter_args(%t = %zero) -> f32 {
          %e = memref.load %x[%j] : !row %u = arith.addf %t, %e : f32 scf.yield %u : f32 }""",
        lambda x, at, _: [x[: max(n, 0)].sum() for n in at],
        [(count(8), ids(8, 0, -1))],
        [(count(8), ids(1, 9))],
    ),
    "search": gathering(
        """%f = arith.sitofp %id : i32 to f32
        %end, %v = scf.while (%j = %c0) : (index) -> (index, f32) {
          %e = memref.load %x[%j] : !row %less = arith.cmpf olt, %e, %f : f32
          scf.condition(%less) %j, %e : index, f32
        } do { ^bb0(%j: index, %e: f32): %next = arith.addi %j, %c1 : index
          scf.yield %next : index }""",
        lambda x, at, _: at,
        [(count(8), ids(8, 2))],
        [(count(8), ids(9, 2))],
    ),
    "vector_load": gathering(
        f"%lanes = vector.load %x[%i] : !row, vector<2xf32> {SUM}",
        lambda x, at, _: x[at] + x[at + 1],
        [(count(8), ids(6, 0))],
        [*BAD, (count(8), ids(7))],
    ),
    "vector_gather": gathering(
        f"""%at = vector.broadcast %id : i32 to vector<2xi32>
        %far = arith.constant dense<[0, 99]> : vector<2xi32>
        %both = arith.addi %at, %far : vector<2xi32>
        %mask = arith.constant dense<[true, false]> : vector<2xi1>
        %none = arith.constant dense<0.0> : vector<2xf32>
        %lanes = vector.gather %x[%c0] [%both], %mask, %none
          : !row, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32> {SUM}"""
    ),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("indices"))
    return build(project, (case.function(name) for name, case in CASES.items()))


@pytest.mark.parametrize("name", CASES)
def test_a_wrong_index_is_refused_and_a_right_one_is_used(built, name):
    CASES[name].check(built, name)


def test_a_sequential_loop_is_checked_before_it_starts(project):
    body = f"""%n = memref.dim %y, %c0 : !row
        scf.for %j = %c0 to %n step %c1 {{ {LOAD} memref.store %v, %y[%j] : !row }}"""
    case = Case("(%x: !row, %y: !row)", body, None, [], [])
    module = build(project, [case.function("copy")], "--set=stage.outline.host-work=allow")
    x, y = -count(3), count(4)
    with pytest.raises(module.rt.Error, match="out of bounds"):
        module.copy(x, y)
    np.testing.assert_array_equal(y, count(4))
    module.copy(x, y[:3])
    np.testing.assert_array_equal(y, [-1, -2, -3, 4])


def test_many_constant_subscripts_share_one_check(project):
    steps = (
        f"%i{n} = arith.constant {n} : index %v{n} = memref.load %x[%i{n}] : !row\n"
        f"%s{n + 1} = arith.addf %s{n}, %v{n} : f32"
        for n in range(20)
    )
    body = f"%s0 = arith.constant 1.0 : f32 {' '.join(steps)} %r = arith.negf %s20 : f32"
    case = Case("(%x: !row) -> f32", body, lambda x: -1 - x.sum(), [(count(20),)], [(count(19),)])
    case.check(build(project, [case.function("total")], "--emit=transform"), "total")
    (text,) = (path.read_text() for path in project.root.rglob("*transform*.mlir"))
    assert text.count("cf.assert") == 1


def test_no_thread_checks_what_is_proven_or_trusted(project):
    def loop(body):
        text = f"""scf.forall (%i) in (8) {{ {body} }}"""
        return Case("(%x: memref<8xf32>, %y: memref<2x4xf32>)", text, None, [], [])

    def assertions(cases, *flags):
        functions = (case.function(f"f{number}") for number, case in enumerate(cases))
        source = PRELUDE + "\n".join(functions)
        project.compile(source, "--emit=transform", *flags, output="libproven.a")
        return next(project.root.rglob("*transform*.mlir")).read_text().count("cf.assert")

    def neighbour(predicate, limit, step):
        return loop(f"""%limit = arith.constant {limit} : index
            %is = arith.cmpi {predicate}, %i, %limit : index
            scf.if %is {{ %j = arith.{step} %i, %c1 : index
              memref.store %zero, %x[%j] : memref<8xf32> }}""")

    digits = loop("""%d:2 = affine.delinearize_index %i into (2, 4) : index, index
        memref.store %zero, %y[%d#0, %d#1] : memref<2x4xf32>""")
    proven = [neighbour("sgt", 0, "subi"), neighbour("slt", 7, "addi"), digits]
    wrong = [neighbour("slt", 3, "subi"), neighbour("sgt", 3, "addi")]
    assert assertions([*proven, *wrong]) == 2
    assert assertions(wrong, "--set=stage.transform.check-indices=false") == 0


def test_a_failed_check_does_not_store(built):
    whole = built.rt.to_device(count(8))
    x, at = built.rt.to_device(count(1) * 99), built.rt.to_device(ids(-1))
    with pytest.raises(built.rt.Error):
        built.store(x, at, whole)
    np.testing.assert_array_equal(whole.numpy(), count(8))


def test_a_matmul_that_starts_from_a_gather_is_one_tiled_kernel(project):
    project.write("main.mlir", PRELUDE + CASES["start_of_a_matmul"].function("f"))
    listed = project.gpubuild("inspect", "main.mlir", "--target=sm_80").stdout
    assert "tiles, FMA" in listed and "f_generic" not in listed


def test_an_index_that_is_known_to_fit_is_not_checked_again(project):
    guarded = each_id(
        """%m = tensor.dim %x, %c0 : !v %low = arith.constant 0 : i32
        %below = arith.cmpi slt, %i, %m : index cf.assert %below, "high"
        %above = arith.cmpi sge, %id, %low : i32 cf.assert %above, "low"
        %v = tensor.extract %x[%i] : !v"""
    )
    masked = each_id(
        """%table = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
        %j = arith.remui %i, %c4 : index %v = tensor.extract %table[%j] : tensor<4xf32>"""
    )
    build(project, [guarded.function("guarded"), masked.function("masked")], "--emit=transform")
    (text,) = (path.read_text() for path in project.root.rglob("*transform*.mlir"))
    assert text.count("cf.assert") == 2

"""What fuses and what does not, read from the IR that the stage leaves."""

import re

import pytest
from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.fusion.pipeline import _erase_fused_producers
from support.projects import Project

M, V = "tensor<8x16xf32>", "tensor<16xf32>"
SOURCE = f"""
#csr = #sparse_tensor.encoding<{{map = (i, j) -> (i : dense, j : compressed)}}>
#id = affine_map<(i, j) -> (i, j)>

func.func @chain(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {{
  %x = arith.addf %a, %b : tensor<?x?xf32>
  %e = math.exp %x : tensor<?x?xf32>
  %r = arith.mulf %e, %x : tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}}

func.func private @negate(%a: {M}) -> {M} {{
  %r = arith.negf %a : {M}
  return %r : {M}
}}

func.func @into_reduction(%a: {M}, %b: {V}, %sums: {V}) -> {V} {{
  %e = tensor.empty() : {M}
  %rows = linalg.broadcast ins(%b : {V}) outs(%e : {M}) dimensions = [0]
  %x = linalg.mul ins(%a, %rows : {M}, {M}) outs(%e : {M}) -> {M}
  %n = call @negate(%x) : ({M}) -> {M}
  %y = math.exp %n : {M}
  %r = linalg.reduce {{ arith.addf }} ins(%y : {M}) outs(%sums : {V}) dimensions = [0]
  return %r : {V}
}}

func.func @across_reshape(%a: {M}) -> tensor<128xf32> {{
  %x = math.exp %a : {M}
  %flat = tensor.collapse_shape %x [[0, 1]] : {M} into tensor<128xf32>
  %r = math.sin %flat : tensor<128xf32>
  return %r : tensor<128xf32>
}}

func.func @expensive_broadcast(%a: {M}, %b: {V}) -> {M} {{
  %x = math.exp %b : {V}
  %y = arith.negf %x : {V}
  %rows = linalg.broadcast ins(%y : {V}) outs(%a : {M}) dimensions = [0]
  %r = arith.addf %a, %rows : {M}
  return %r : {M}
}}

func.func @expensive_before_loop(%a: {V}, %n: index) -> {V} {{
  %c1 = arith.constant 1 : index
  %x = math.exp %a : {V}
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %a) -> {V} {{
    %next = arith.addf %sum, %x : {V}
    scf.yield %next : {V}
  }}
  return %r : {V}
}}

func.func @product(%a: tensor<2x4x16xf32>, %b: tensor<16x16xf32>, %c: {M}) -> {M} {{
  %flat = tensor.collapse_shape %a [[0, 1], [2]] : tensor<2x4x16xf32> into {M}
  %n = arith.negf %b : tensor<16x16xf32>
  %r = linalg.matmul ins(%flat, %n : {M}, tensor<16x16xf32>) outs(%c : {M}) -> {M}
  return %r : {M}
}}

func.func @checked(%a: {M}, %limit: f32) -> {M} {{
  %n = arith.negf %a : {M}
  %x = linalg.map ins(%n : {M}) outs(%a : {M}) (%in: f32, %unused: f32) {{
    %ok = arith.cmpf olt, %in, %limit : f32
    cf.assert %ok, "used"
    linalg.yield %in : f32
  }}
  %unused = linalg.map ins(%a : {M}) outs(%a : {M}) (%in: f32, %out: f32) {{
    %ok = arith.cmpf olt, %in, %limit : f32
    cf.assert %ok, "only checked"
    linalg.yield %out : f32
  }}
  %y = math.exp %x : {M}
  %r = math.sin %y : {M}
  return %r : {M}
}}

func.func @sparse(%s: tensor<8x16xf32, #csr>, %a: {M}, %old: {M}) -> {M} {{
  %n = arith.negf %a : {M}
  %r = linalg.generic {{indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}}
      ins(%s, %n : tensor<8x16xf32, #csr>, {M}) outs(%old : {M}) {{
  ^bb0(%x: f32, %y: f32, %unused: f32):
    %p = arith.mulf %x, %y : f32
    linalg.yield %p : f32
  }} -> {M}
  return %r : {M}
}}
"""


def transformed(project, *flags):
    """Each function's text after the stage."""
    project.compile(SOURCE, "--emit=transform", *flags, output="f.so", status=None)
    (emitted,) = project.root.rglob("*.transform.mlir")
    parts = re.split(r"func\.func (?:private )?@(\w+)", emitted.read_text())
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    return transformed(Project(tmp_path_factory.mktemp("fusing")))


def loops(text):
    return re.findall(r"= linalg\.(?!index)(\w+)", text)


@pytest.mark.parametrize("name", ["chain", "into_reduction", "across_reshape"])
def test_a_chain_becomes_one_op(functions, name):
    assert loops(functions[name]) == ["generic"]
    assert functions[name].count("math.exp") == 1


@pytest.mark.parametrize("name", ["expensive_broadcast", "expensive_before_loop"])
def test_an_expensive_producer_is_not_computed_again(functions, name):
    _, first, second = functions[name].split("linalg.generic")
    assert "math.exp" in first and "math.exp" not in second


def test_each_assertion_is_made_once(functions):
    assert sorted(re.findall(r'cf.assert.*"(.*)"', functions["checked"])) == [
        "only checked",
        "used",
    ]
    assert loops(functions["checked"]) == ["generic"] * 2


def test_a_product_stays_as_it_was_written(functions):
    assert loops(functions["product"]) == ["generic", "matmul"]


def test_a_sparse_op_keeps_its_operands(functions):
    assert loops(functions["sparse"]) == ["generic", "generic"]
    assert "outs(%arg2" in functions["sparse"]
    assert "vector.print" not in functions["sparse"]


def test_an_option_turns_fusion_off(project):
    functions = transformed(project, "--set=stage.transform.fuse=false")
    assert loops(functions["chain"]) == ["generic"] * 3


def test_a_tensor_over_a_memref_whose_only_linalg_op_folds_away(project):
    done = project.run("""
        func.func private @filled(%x: i32) -> tensor<i32> {
          %e = tensor.empty() : tensor<i32>
          %f = linalg.fill ins(%x : i32) outs(%e : tensor<i32>) -> tensor<i32>
          return %f : tensor<i32>
        }
        func.func @f(%m: memref<4xi32>, %i: index) -> i32 {
          %t = bufferization.to_tensor %m : memref<4xi32> to tensor<4xi32>
          %x = tensor.extract %t[%i] : tensor<4xi32>
          %f = call @filled(%x) : (i32) -> tensor<i32>
          %y = tensor.extract %f[] : tensor<i32>
          return %y : i32
        }
        func.func @main() {
          %c1 = arith.constant 1 : index
          %three = arith.constant 3 : i32
          %m = memref.alloc() : memref<4xi32>
          memref.store %three, %m[%c1] : memref<4xi32>
          %y = call @f(%m, %c1) : (memref<4xi32>, index) -> i32
          vector.print %y : i32
          return
        }""")
    assert done.stdout == "3\n"


def test_a_dead_generic_is_erased_with_the_generics_in_it():
    maps = "indexing_maps = [affine_map<(i) -> (i)>]"
    head = f'linalg.generic {{{maps}, iterator_types = ["parallel"]}}'
    with ir.Context(), ir.Location.unknown():
        module = ir.Module.parse(f"""
            func.func @f(%a: {V}) {{
              %outer = {head} outs(%a : {V}) {{
              ^bb0(%x: f32):
                %inner = {head} outs(%a : {V}) {{
                ^bb0(%y: f32):
                  linalg.yield %x : f32
                }} -> {V}
                linalg.yield %x : f32
              }} -> {V}
              return
            }}""")
        assert _erase_fused_producers(module.operation)
        assert not rewrite.find(module.operation, "linalg.generic")

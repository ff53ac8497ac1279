"""What the builders of gpubuild.api.rewrite settle at build time, and what they emit."""

import pytest
from mlir import ir

from gpubuild.api import rewrite


@pytest.fixture
def module():
    with ir.Context(), ir.Location.unknown():
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            yield module


def unknown(type):
    return rewrite.create("ub.poison", (), [ir.Type.parse(type)]).result


def test_what_is_known_emits_nothing(module):
    index, flag = unknown("index"), unknown("i1")
    assert rewrite.compute_index("floordivsi", -7, 2) == -4
    assert rewrite.compute_index("addi", 0, index) == index
    assert rewrite.compute_index("divui", index, 1) == index
    assert rewrite.compute_index("muli", index, 0) == 0
    assert rewrite.compare_indices("slt", -1, 0) is True
    assert rewrite.compare_indices("ult", -1, 0) is False
    assert rewrite.all_of([True, flag]) == flag
    assert rewrite.any_of([flag, True]) is True
    assert rewrite.branch(False, [index.type], list, lambda: [index]) == [index]
    rewrite.require(True, "never")
    assert len(module.body.operations) == 2


@pytest.mark.parametrize(("name", "left"), [("subi", 0), ("divui", 1)])
def test_a_neutral_number_on_the_left_stays_if_the_op_does_not_commute(module, name, left):
    result = rewrite.compute_index(name, left, unknown("index"))
    assert rewrite.defining_op(result).name == f"arith.{name}"
    assert module.operation.verify()


@pytest.mark.parametrize(
    ("number", "type", "printed"),
    [
        (-1, "i128", "-1 : i128"),
        (2**64 - 2, "i64", "-2 : i64"),
        (300, "i8", "44 : i8"),
        (-3, "index", "-3 : index"),
        (2, "vector<2xf32>", "dense<2.000000e+00> : vector<2xf32>"),
    ],
)
def test_a_constant_takes_its_type(module, number, type, printed):
    op = rewrite.defining_op(rewrite.constant(number, ir.Type.parse(type)))
    assert str(op.attributes["value"]) == printed


@pytest.mark.parametrize("type", ["i32", "f16", "vector<4xf32>"])
def test_a_comparison_follows_the_type_of_its_operands(module, type):
    op = rewrite.defining_op(rewrite.compare("ult", unknown(type), 1))
    assert " ult, " in str(op)
    assert rewrite.predicate_of(op) == "ult"
    assert module.operation.verify()


def test_a_number_folds_constants_and_emits_the_rest(module):
    seven, open_ = rewrite.Number(rewrite.constant(7)), rewrite.Number(unknown("index"))
    assert ((seven * 3 - 1) // 3 % 4 | 8).at_most(11).known == 10
    assert (open_ % 1).equals(0) is True
    assert (open_ + seven).value.owner.name == "arith.addi"


def test_a_slice_has_operands_only_for_what_is_dynamic(module):
    source, size = unknown("tensor<8x?xf32>"), unknown("index")
    result = [ir.Type.parse("tensor<3x?xf32>")]
    op = rewrite.create_slice("tensor.extract_slice", [source], result, [1, 0], [3, size], [2, 1])
    assert "%0[1, 0] [3, %1] [2, 1]" in str(op)
    assert module.operation.verify()


@pytest.mark.parametrize(
    "type",
    ["f32", "vector<2x[4]xf32>", 'tensor<?xf32, "tag">', "tensor<*xf32>", "memref<2xf32, 3>"],
)
def test_another_element_leaves_the_rest_of_a_type(module, type):
    changed = rewrite.with_element(ir.Type.parse(type), ir.F16Type.get())
    assert str(changed) == type.replace("f32", "f16")


def test_the_users_of_a_retyped_value_keep_their_type(module):
    tensor = unknown("tensor<?xf32>")
    user = rewrite.load(tensor, [0]).owner
    back = rewrite.retype_value(tensor, ir.Type.parse("tensor<4xf32>"), "tensor.cast")
    assert rewrite.uses_of(tensor) == [(back, 0)]
    assert str(user.operands[0].type) == "tensor<?xf32>"
    assert rewrite.source_through(user.operands[0], "tensor.cast") == tensor


@pytest.mark.parametrize(
    ("source", "type", "signed", "casts"),
    [
        ("i8", "i32", True, "extsi"),
        ("i8", "i32", False, "extui"),
        ("i64", "i8", True, "trunci"),
        ("i16", "index", False, "index_castui"),
        ("index", "f32", True, "index_cast sitofp"),
        ("f64", "index", False, "fptoui index_castui"),
        ("vector<2xf16>", "bf16", True, "extf truncf"),
        ("f32", "f32", True, ""),
    ],
)
def test_a_number_is_converted_by_the_casts_for_its_types(module, source, type, signed, casts):
    rewrite.convert_number(unknown(source), ir.Type.parse(type), signed=signed)
    names = [op.name.removeprefix("arith.") for op in rewrite.body_ops(module.body)[1:]]
    assert names == casts.split()
    assert module.operation.verify()

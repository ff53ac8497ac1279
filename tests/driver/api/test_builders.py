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

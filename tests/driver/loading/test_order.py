import itertools

import pytest

from gpubuild.loading.order import order_steps
from gpubuild.model.diagnostics import UsageError
from gpubuild.model.steps import Step

CHAIN = [
    Step("first", "ours", print),
    Step("second", "ours", print, after=("first",)),
    Step("third", "ours", print, after=("second",)),
]


def names(steps):
    return [step.name for step in order_steps("lower", steps)]


def test_the_order_does_not_depend_on_the_order_of_plugins():
    extra = [Step("z", "x", print, after=("first",)), Step("a", "y", print, before=("third",))]
    orders = {tuple(names(steps)) for steps in itertools.permutations(CHAIN + extra)}
    assert orders == {("first", "z", "second", "a", "third")}


def test_steps_with_only_before_each_stay_next_to_their_step():
    extra = [Step("a", "x", print, before=("third",)), Step("b", "x", print, before=("second",))]
    assert names(CHAIN + extra) == ["first", "b", "second", "a", "third"]


def test_a_step_with_no_place_runs_first():
    assert names([*CHAIN, Step("z", "x", print)])[0] == "z"


def test_a_replacement_keeps_the_place():
    steps = order_steps("lower", [*CHAIN, Step("second", "x", len, action="replace")])
    assert (steps[1].plugin, steps[1].run) == ("x", len)


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ([Step("a", "x", print, after=("third",), before=("first",))], r"cycle.*a \(x\)"),
        ([Step("a", "x", print, after=("secnod",))], "x is placed beside `secnod`"),
        ([Step("fourth", "x", print, action="replace")], "x replaces `fourth`"),
        (
            [Step("first", plugin, print, action="replace") for plugin in "xy"],
            "x and y both replace",
        ),
        ([Step("fourth", "x", print, action="wrap")], "x wraps `fourth`"),
        ([Step("fourth", "x", print, action="move")], "x moves `fourth`"),
        ([Step("first", plugin, print, action="move") for plugin in "xy"], "x and y both move"),
        ([Step("first", "x", print)], "ours and x both add"),
    ],
)
def test_a_conflict_names_the_plugins(extra, said):
    with pytest.raises(UsageError, match=said):
        names(CHAIN + extra)


def test_a_moved_step_leaves_the_others_in_order():
    assert names([*CHAIN, Step("second", "x", print, after=("third",), action="move")]) == [
        *("first", "third", "second")
    ]
    assert names([*CHAIN, Step("third", "x", print, before=("first",), action="move")]) == [
        *("third", "first", "second")
    ]


def test_the_steps_of_the_plugin_that_moves_one_follow_it():
    move = Step("first", "x", print, after=("third",), action="move")
    mine = Step("mine", "x", print, after=("first",))
    assert names([*CHAIN, move, mine]) == ["second", "third", "first", "mine"]


def test_wrappers_nest_by_name_around_a_replacement():
    asked = [Step("second", plugin, print, action="wrap") for plugin in "za"]
    steps = order_steps("lower", [*CHAIN, *asked, Step("second", "m", print, action="replace")])
    assert [layer.plugin for layer in steps[1].layers()] == ["z", "a", "m"]

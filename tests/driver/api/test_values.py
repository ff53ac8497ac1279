import dataclasses
import pickle

import msgspec
import pytest

from gpubuild.api import frozen


@frozen
class Point:
    x: int
    y: int = 2
    tags: tuple = dataclasses.field(default_factory=tuple)
    note: str = dataclasses.field(default="", compare=False, repr=False, kw_only=True)


def test_it_is_a_frozen_dataclass():
    point = Point(1, note="a")
    assert repr(point) == "Point(x=1, y=2, tags=())"
    assert point == Point(x=1) != dataclasses.replace(point, y=3)
    assert hash(point) == hash(Point(1, 2)) and point != (1, 2, ())
    assert pickle.loads(pickle.dumps(point)).note == "a"
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(point), type=Point) == point
    with pytest.raises(dataclasses.FrozenInstanceError):
        point.x = 2


def test_its_encoding_does_not_depend_on_the_order_of_keywords():
    assert msgspec.msgpack.encode(Point(y=1, x=0)) == msgspec.msgpack.encode(Point(0, 1))


@pytest.mark.parametrize(
    ("arguments", "keywords", "fault"),
    [
        ((), {}, "needs `x`"),
        ((1,), {"z": 1}, "has no field `z`"),
        ((1,), {"x": 1}, "too many"),
        ((1, 2, (), "a"), {}, "too many"),
    ],
)
def test_wrong_arguments_are_refused(arguments, keywords, fault):
    with pytest.raises(TypeError, match=fault):
        Point(*arguments, **keywords)


def test_a_field_that_is_not_initialized_takes_no_argument():
    @frozen
    class Count:
        seen: int = dataclasses.field(default=0, init=False)
        derived: int = dataclasses.field(init=False)
        limit: int = 1

        def __post_init__(self):
            object.__setattr__(self, "derived", 2 * self.limit)

    assert dataclasses.astuple(Count(5)) == (0, 10, 5)

"""MLIR's print, fill and verify functions. The formats are those that CHECK lines expect."""

import re

import pytest


@pytest.fixture
def printed(scenario):
    def run(name):
        done = scenario("printing.c", name)
        assert done.returncode == 0, done.stderr
        return re.sub(r"base@ = 0x[0-9a-f]+ ", "", done.stdout).splitlines()

    return run


def test_prints_scalars(printed):
    reals = ["1.5", "1e-07", "1.23457e+08", "-0", "inf", "-inf", "nan", "-nan"]
    assert printed("scalars") == [
        "( -9223372036854775808, 18446744073709551615 ) 100%s",
        *(f"{real}, {real}" for real in reals),
        "0.333252, 5.96046e-08, -3.14062",
    ]


def test_prints_floats_of_eight_bits_and_fewer(printed):
    ranges = {
        "f8E5M2": (57344, 2**-16, "-0"),
        "f8E5M2FNUZ": (57344, 2**-17, "nan"),
        "f8E4M3": (240, 2**-9, "-0"),
        "f8E4M3FN": (448, 2**-9, "-0"),
        "f8E4M3FNUZ": (240, 2**-10, "nan"),
        "f8E4M3B11FNUZ": (30, 2**-13, "nan"),
        "f8E3M4": (15.5, 2**-6, "-0"),
        "f8E8M0FNU": (2.0**127, 2**-126, "2"),
        "f6E3M2FN": (28, 2**-4, "-0"),
        "f6E2M3FN": (7.5, 2**-3, "-0"),
        "f4E2M1FN": (6, 0.5, "-0"),
    }
    assert printed("small_floats") == [f"{a:g}, {b:g}, {c}" for a, b, c in ranges.values()]


def test_prints_memrefs_of_any_rank_and_strides(printed):
    assert printed("layouts") == [
        "Unranked Memref rank = 0 offset = 7 sizes = [] strides = [] data = ",
        "[7]",
        "Unranked Memref rank = 1 offset = 11 sizes = [3] strides = [-2] data = ",
        "[11,  9,  7]",
        "Unranked Memref rank = 2 offset = 0 sizes = [2, 0] strides = [1, 1] data = ",
        "[[], ",
        " []]",
        "Unranked Memref rank = 3 offset = 0 sizes = [2, 2, 3] strides = [6, 3, 1] data = ",
        "[[[0,    1,    2], ",
        "  [3,    4,    5]], ",
        " [[6,    7,    8], ",
        "  [9,    10,    11]]]",
        "Memref rank = 2 offset = 0 sizes = [2, 2] strides = [1, 2] data = ",
        "[[0.5,   2], ",
        " [1,   3]]",
        "Memref rank = 0 offset = 0 sizes = [] strides = [] data = ",
        "[0.5]",
        "Unranked Memref rank = 1 offset = 0 sizes = [4] strides = [1]",
    ]


def test_prints_every_element_type(printed):
    assert printed("elements")[1::2] == [
        "[A,  B]",
        "[-1,  2]",
        "[-1,  1099511627776]",
        "[18446744073709551615,  2]",
        "[1,  -inf]",
        "[1,  nan]",
        "[1.23,  1e+10]",
        "[0.1,  1e+100]",
        "[(1,-2),  (3.5,4)]",
        "[(1,-2),  (3.5,4)]",
    ]


def test_waits_for_the_device_before_it_prints(printed):
    assert printed("after_a_copy")[1] == "[42,  42]"


def test_refuses_to_print_device_memory(scenario):
    done = scenario("printing.c", "device_memory")
    assert (done.returncode, done.stdout) == (5, "")
    assert "device memory" in done.stderr


def test_fills_and_copies_strided_memrefs(printed):
    assert printed("filling_and_copying") == []


def test_verifies_within_a_tolerance_and_lists_differences(scenario):
    done = scenario("printing.c", "verifying")
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("1.00002 != 1 offset = 1\nnan != nan offset = 2\nbase@")


def test_a_users_definition_replaces_one_name_only(printed):
    assert printed("clocks") == ["mine 2"]

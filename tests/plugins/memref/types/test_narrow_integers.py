"""A caller reads an integer that does not fill its bytes as the number that it is."""

import numpy as np

from support.checked import Case, build

DTYPES = {"i4": np.int8, "i12": np.int16, "i24": np.int32}


def doubling(element):
    type = f"tensor<3x{element}>"
    return f"""func.func @{element}(%x: {type}) -> ({type}, {type}) {{
      %r = arith.addi %x, %x : {type} %c = arith.constant dense<[-3, 0, 5]> : {type}
      return %r, %c : {type}, {type} }}"""


def test_a_negative_element_stays_negative_and_an_unsigned_one_positive(project):
    copy = Case(
        "(%x: memref<1xui4>, %y: memref<1xui4>)",
        "%v = memref.load %x[%c0] : memref<1xui4> memref.store %v, %y[%c0] : memref<1xui4>",
        lambda x, _: x,
        [(np.array([15], np.uint8), np.zeros(1, np.uint8))],
        [],
    )
    module = build(project, [*map(doubling, DTYPES), copy.function("copy")])
    copy.check(module, "copy")
    for element, dtype in DTYPES.items():
        results = getattr(module, element)(np.array([-1, 2, -4], dtype))
        np.testing.assert_array_equal(results, [[-2, 4, -8], [-3, 0, 5]])

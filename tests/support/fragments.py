"""Which element of a matrix each lane of a warp holds, from the formulas of the PTX manual.

Each function takes the lane's group `g`, its place `t` in the group and the element's number `i`.
"""

import numpy as np

BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64, "i32": 32, "i8": 8, "i4": 4}


def a_place(element, g, t, i):
    return {
        16: (g + 8 * (i % 4 >= 2), 2 * t + i % 2 + 8 * (i >= 4)),
        32: (g + 8 * (i % 2), t + 4 * (i >= 2)),
        64: (g, t),
        8: (g + 8 * (i % 8 >= 4), 4 * t + i % 4 + 16 * (i >= 8)),
        4: (g + 8 * (i % 16 >= 8), 8 * t + i % 8 + 32 * (i >= 16)),
    }[BITS[element]]


def b_place(element, g, t, i):
    return {
        16: 2 * t + i % 2 + 8 * (i // 2),
        32: t + 4 * i,
        64: t,
        8: 4 * t + i % 4 + 16 * (i // 4),
        4: 8 * t + i % 8 + 32 * (i // 8),
    }[BITS[element]], g


def c_place(element, g, t, i):
    return g + 8 * (i >= 2), 2 * t + i % 2


def spread(matrix, place, element):
    """A row for each lane."""
    count = matrix.size // 32
    return np.array(
        [[matrix[place(element, *divmod(lane, 4), i)] for i in range(count)] for lane in range(32)]
    )


def as_words(values, element):
    """Each row as the 32-bit registers that hold it."""
    values = np.ascontiguousarray(values)
    if element == "i4":
        packed = (values[:, ::2] & 15 | (values[:, 1::2] & 15) << 4).astype(np.uint8)
    elif element == "bf16":
        packed = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    else:
        packed = values.astype(f"{element[0]}{BITS[element] // 8}")
    return np.ascontiguousarray(packed).view(np.int32)


def sparsify(rng, stored, element, selector):
    """A matrix twice as wide that has `stored` at random places, and each lane's metadata."""
    rows, bits = len(stored), BITS[element]
    kept = {32: 1, 4: 4}.get(bits, 2)
    dense = np.zeros((rows, 2 * stored.shape[1]), stored.dtype)
    chunks = stored.shape[1] // kept
    metadata = np.zeros(32, np.uint32)
    for row, chunk in np.ndindex(rows, chunks):
        if bits == 32:
            columns = [rng.integers(2)]
            code = (0b0100, 0b1110)[columns[0]]
        else:
            first, second = sorted(rng.choice(4, 2, replace=False))
            code = first | second << 2
            pairs = [2 * first, 2 * first + 1, 2 * second, 2 * second + 1]
            columns = pairs if bits == 4 else [first, second]
        values = stored[row, chunk * kept : (chunk + 1) * kept]
        dense[row, 2 * kept * chunk + np.array(columns)] = values
        if bits >= 16:  # a lane has four chunks of two rows
            t, shift = selector * chunks // 4 + chunk // 4, 16 * (row // 8) + 4 * (chunk % 4)
        else:  # or eight chunks of one
            t, shift = 2 * (selector + chunk // 8) + row // 8, 4 * (chunk % 8)
        metadata[4 * (row % 8) + t] |= np.uint32(int(code) << shift)
    return dense, metadata.view(np.int32)

"""Atomics, and TMA with tensor maps that a kernel makes."""

import math
import operator
import random
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from support.foreign_kernels import Kernels, entry, module
from support.ptx_floats import FORMATS, decode, encode
from support.ptx_instructions import element, halves, number, width

UPDATES = {
    "add": operator.add,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "exch": lambda old, value: value,
    "cas": lambda old, value: value if old & 1 else old,
    "inc": lambda old, value: 0 if old >= value else old + 1,
    "dec": lambda old, value: value if old == 0 or old > value else old - 1,
}
ATOMICS = [
    *product(("add",), ("u32", "s32", "u64", "f32", "f64", "f16", "f16x2", "bf16", "bf16x2")),
    *product(("min", "max"), ("u32", "s32", "u64", "s64")),
    *product(("and", "or", "xor", "exch", "cas"), ("b32", "b64")),
    *(("cas", "b16"), ("inc", "u32"), ("dec", "u32")),
]


def atomics(space):
    """A thread has two words for each: the location and then what it held; the operand."""
    lines = [
        ".shared .align 8 .b8 slots[256]; mov.u64 %d9, slots; mad.wide.u32 %d9, %t, 8, %d9;",
        "mad.wide.u32 %a, %t, 16, %a;" + "cvta.shared.u64 %d9, %d9;" * (not space),
    ]
    for update, type in ATOMICS:
        bits, place = width(type), "[%a]" if space == ".global" else "[%d9]"
        old, value, other = (f"%{'hr_d'[bits // 16 - 1]}{n}" for n in range(3))
        operands = f"{other}, {value}" if update == "cas" else value
        lines.append(f"""ld.global.b{bits} {old}, [%a]; ld.global.b{bits} {value}, [%a+8];
            st{space}.b{bits} {place}, {old}; or.b{bits} {other}, {old}, 1;
            atom{space}.{update}{".noftz" * ("f16" in type)}.{type} {old}, {place}, {operands};
            ld{space}.b{bits} {value}, {place};
            st.global.b{bits} [%a], {value}; st.global.b{bits} [%a+8], {old};
            add.u64 %a, %a, 512;""")
    return "\n".join(lines)


VECTORS = """ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%a];
    red.global.add.v4.f32 [%b], {%r0, %r1, %r2, %r3};
    ld.global.v2.b32 {%r0, %r1}, [%a+16];
    atom.global.max.noftz.v2.f16x2 {%r2, %r3}, [%b+16], {%r0, %r1};
    st.global.v2.b32 [%b+24], {%r2, %r3};"""

# In the order of tensormap.replace.
ELEMENTS = ("u1", "u2", "u4", "i4", "u8", "i8", "f2", "f4", None, "f8")


class Tma(NamedTuple):
    """Sizes are outermost first, as in NumPy."""

    how: str
    dtype: str
    shape: tuple
    box: tuple
    start: tuple
    swizzle: int = 0
    fills_nan: bool = False
    step: int = 1

    @property
    def counts(self):
        return (-(-self.box[0] // self.step), *self.box[1:])

    @property
    def bytes(self):
        return math.prod(self.counts) * int(self.dtype[1])

    def make_map(self):
        """Of the tensor %a, at %d0."""
        rank, size = len(self.shape), int(self.dtype[1])
        fields = [
            *("global_address.b64 %a", f"rank.b32 {rank - 1}"),
            f"elemtype.b32 {ELEMENTS.index(self.dtype)}",
            *(f"swizzle_mode.b32 {self.swizzle}", f"fill_mode.b32 {int(self.fills_nan)}"),
        ]
        for axis in range(rank):
            fields += [
                f"global_dim.b32 {axis}, {self.shape[~axis]}",
                f"box_dim.b32 {axis}, {self.box[~axis]}",
                f"element_stride.b32 {axis}, {self.step if axis == rank - 1 else 1}",
            ]
            stride = math.prod(self.shape[rank - axis :]) * size
            fields += [f"global_stride.b64 {axis - 1}, {stride}"] * bool(axis)
        replacements = "\n".join(
            f"@%p0 tensormap.replace.tile.{name}.shared::cta.b1024.{type} [map], {value};"
            for field in fields
            for (name, type), value in [(field.split()[0].split("."), field.partition(" ")[2])]
        )
        return f""".shared .align 128 .b8 map[128]; mov.u32 %r0, map; mad.lo.u32 %r0, %t, 4, %r0;
            st.shared.u32 [%r0], 0; bar.warp.sync -1; {replacements} bar.warp.sync -1;
            mov.u64 %d0, maps; mad.wide.u32 %d0, %r9, 128, %d0;
            tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned
                [%d0], [map], 128;
            fence.proxy.tensormap::generic.acquire.gpu [%d0], 128; bar.warp.sync -1;"""

    def body(self):
        """Shared memory comes from %b, or goes there, with a copy that has no tensor map."""
        tensor = f"[%d0, {{{', '.join(map(str, self.start[::-1]))}}}]"
        rank, bytes = f"{len(self.shape)}d", self.bytes
        inward = "shared::cluster.global.mbarrier::complete_tx::bytes"
        load = f"@%p0 cp.async.bulk.{inward} [tile], [%b], {bytes}, [full];"
        store = f"cp.async.bulk.global.shared::cta.bulk_group [%b], [tile], {bytes};"
        if self.how == "load":
            load = f"@%p0 cp.async.bulk.tensor.{rank}.{inward} [tile], {tensor}, [full];"
        elif self.how == "multicast":
            load = f"""setp.eq.and.u32 %p1, %r9, 1, %p0; @%p1 cp.async.bulk.tensor.{rank}.{inward}
                .multicast::cluster [tile], {tensor}, [full], 3;"""
        else:
            kind, update = ("", "") if self.how == "store" else (".reduce", f".{self.how}")
            opcode = f"cp{kind}.async.bulk.tensor.{rank}.global.shared::cta{update}.tile.bulk_group"
            store = f"{opcode} {tensor}, [tile];"
        return f""".shared .align 1024 .b8 tile[{bytes}]; .shared .b64 full;
            setp.eq.u32 %p0, %t, 0; mov.u32 %r9, %ctaid.x; mad.wide.u32 %b, %r9, {bytes}, %b;
            {self.make_map()}
            @%p0 mbarrier.init.shared.b64 [full], 1; fence.mbarrier_init.release.cluster;
            fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
            @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [full], {bytes};
            {load}
            wait: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra wait;
            @%p0 {store}
            cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
            barrier.cluster.arrive; barrier.cluster.wait;"""

    def places(self):
        """For each element of the box: where it is in shared memory; whether and where outside."""
        offsets = np.arange(0, self.bytes, size := int(self.dtype[1]))
        shared = (offsets ^ (offsets >> 7) % (1 << self.swizzle) << 4) // size
        indices = np.indices(self.counts).reshape(len(self.shape), -1)
        indices[0] *= self.step
        indices += np.array(self.start)[:, None]
        inside = ((indices >= 0) & (indices < np.array(self.shape)[:, None])).all(0)
        return shared[inside], tuple(indices[:, inside])


COPIES = [
    *(Tma("load", "u2", (20, 72), (16, 8 << s), (9, 24), s) for s in range(4)),
    *(Tma("store", "u4", (20, 36), (16, 4 << s), (9, 12), s) for s in range(4)),
    Tma("load", "u1", (100,), (64,), (48,)),
    Tma("load", "u8", (3, 4, 6), (2, 3, 4), (-1, 2, -2)),
    Tma("load", "i4", (2, 3, 2, 3, 8), (2, 2, 2, 2, 8), (1, 0, -1, 2, 4), 1),
    Tma("load", "u4", (9, 8), (7, 4), (3, 4), step=3),
    *(Tma("load", f"f{size}", (4, 16), (4, 16), (2, 8), fills_nan=True) for size in (2, 4, 8)),
    Tma("multicast", "u2", (20, 64), (8, 64), (15, 0), 3),
    Tma("store", "u2", (3, 3, 3, 8), (2, 2, 2, 8), (2, 0, 1, 0)),
    *(Tma("add", dtype, (6, 16), (8, 16), (1, 8), int(dtype[1]) // 2) for dtype in ("f2", "f4")),
    *(Tma(how, "i4", (6, 16), (4, 8), (3, 12)) for how in ("min", "max")),
    *(Tma(how, "u4", (6, 16), (4, 8), (3, 12)) for how in ("xor", "inc")),
]


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    entries = {
        **{f"atomics_{s[1:]}": (atomics(s),) for s in (".global", ".shared", "")},
        "vectors": (VECTORS,),
        **{
            f"tma{n}": (case.body(), ".reqnctapercluster 2" * (case.how == "multicast"))
            for n, case in enumerate(COPIES)
        },
    }
    text = module(".global .align 128 .b8 maps[256];", *(entry(n, *e) for n, e in entries.items()))
    with Kernels(tmp_path_factory.mktemp("memory"), "memory.ptx", text, entries) as built:
        yield built


def updated(update, type, space, old, value):
    if type.endswith("x2"):
        return halves(lambda *pair: updated(update, element(type), space, *pair), 16)(old, value)
    if type not in FORMATS:
        return UPDATES[update](number(old, type), number(value, type)) % (1 << width(type))
    flushes = (type, space) == ("f32", "global")
    return encode(decode(old, type, flushes) + decode(value, type, flushes), type, flushes=flushes)


@pytest.mark.parametrize("space", ["global", "shared", ""])
def test_atomics(kernels, space):
    rng, given, expected = random.Random(0), [], []
    for (update, type), thread in product(ATOMICS, range(32)):
        finite = ~0x4000_0000_4000_4000 if "f" in type else -1
        old, value = (rng.getrandbits(2 if thread < 12 else width(type)) & finite for _ in "ab")
        given.append([old, value])
        expected.append([updated(update, type, space, old, value), old])
    assert kernels.run(f"atomics_{space}", np.array(given, np.uint64)).tolist() == expected


def test_atomics_on_vectors(kernels):
    def buffer(singles, halves):
        return np.concatenate([np.array(singles, "f4").view("f2"), np.array(halves, "f2")])

    given = buffer([1, 2, 3, 4], [1, -2, 3, -4]), buffer([5, 6, 7, 8], [2, -3, 2, -3, 0, 0, 0, 0])
    expected = buffer([6, 8, 10, 12], [2, -2, 3, -3, 2, -3, 2, -3])
    assert kernels.run("vectors", *given, threads=1).tobytes() == expected.tobytes()


@pytest.mark.parametrize("case", COPIES, ids=str)
def test_tma(kernels, case):
    rng, name = np.random.default_rng(0), f"tma{COPIES.index(case)}"
    tensor = rng.integers(-99, 99, case.shape).astype(case.dtype)
    tile = rng.integers(-99, 99, math.prod(case.counts)).astype(case.dtype)
    shared, indices = case.places()
    if case.how in ("load", "multicast"):
        blocks = 1 + (case.how == "multicast")
        tile[:] = np.nan if case.fills_nan else 0
        tile[shared] = tensor[indices]
        found = kernels.run(name, tensor, np.ones(blocks * len(tile), case.dtype), blocks=blocks)
        np.testing.assert_array_equal(found, np.tile(tile, blocks))
    else:
        found, update = kernels.run(name, tensor, tile, result=0), UPDATES.get(case.how)
        pairs = zip(tensor[indices].tolist(), tile[shared].tolist(), strict=True)
        tensor[indices] = [update(*pair) if update else pair[1] for pair in pairs]
        np.testing.assert_array_equal(found, tensor)

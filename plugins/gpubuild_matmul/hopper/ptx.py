"""Instructions that must stay together, or be predicated and not branched around, as inline PTX.

An address in shared memory is an `i32`.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite

_CONSTRAINTS = {"i1": "b", "i32": "r", "f32": "f", "i64": "l", "!llvm.ptr": "l"}


def word(number: int) -> ir.Value:
    return rewrite.constant(number, ir.IntegerType.get_signless(32))


def emit(
    text: str, inputs: Sequence[ir.Value] = (), updated: Sequence[ir.Value] = ()
) -> list[ir.Value]:
    """`$0`… are the `updated` values, whose new ones it gives, and then the `inputs`."""
    types = [value.type for value in updated]
    constraints = [
        *(f"={_CONSTRAINTS[str(type)]}" for type in types),
        *(_CONSTRAINTS[str(value.type)] for value in inputs),
        *map(str, range(len(updated))),
        "~{memory}",
    ]
    is_struct = len(types) > 1
    struct = f"!llvm.struct<({', '.join(map(str, types))})>"
    op = rewrite.create(
        "llvm.inline_asm",
        [*inputs, *updated],
        [ir.Type.parse(struct)] if is_struct else types,
        asm_string=ir.StringAttr.get(text),
        constraints=ir.StringAttr.get(",".join(constraints)),
        has_side_effects=ir.UnitAttr.get(),
    )
    if not is_struct:
        return list(op.results)
    places = (ir.DenseI64ArrayAttr.get([number]) for number in range(len(types)))
    return [
        rewrite.create("llvm.extractvalue", [op.result], [type], position=place).result
        for type, place in zip(types, places, strict=True)
    ]


def uniform(value: ir.Value) -> ir.Value:
    """Lane 0's, which tells ptxas that the whole warp has it."""
    return emit("shfl.sync.idx.b32 $0, $0, 0, 31, -1;", updated=[value])[0]


def sync_warp() -> None:
    rewrite.create("nvvm.bar.warp.sync", [word(-1)])


def init_barrier(barrier: ir.Value, arrivals: int) -> None:
    emit(f"mbarrier.init.shared::cta.b64 [$0], {arrivals};", [barrier])


def wait(barrier: ir.Value, parity: ir.Value) -> None:
    """Until the phase of this parity is over. A new barrier counts as past one of parity 1."""
    test = "mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;"
    emit(f"{{\n.reg .pred done;\nretry:\n{test}\n@!done bra retry;\n}}", [barrier, parity])


def arrive(barrier: ir.Value, when: ir.Value) -> None:
    emit("@$1 mbarrier.arrive.shared::cta.b64 _, [$0];", [barrier, when])


def arrive_and_expect(barrier: ir.Value, count: int) -> None:
    """The phase then also waits for copies of this many bytes."""
    emit(f"mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {count};", [barrier])


def load_box(to: ir.Value, map: ir.Value, at: Sequence[ir.Value], barrier: ir.Value) -> None:
    """`at` is in the order of the memref's axes, and TMA's starts with the innermost."""
    name = f"cp.async.bulk.tensor.{len(at)}d.shared::cluster.global.mbarrier::complete_tx::bytes"
    coordinates = ", ".join(f"${3 + number}" for number in range(len(at)))
    emit(f"{name} [$0], [$1, {{{coordinates}}}], [$2];", [to, map, barrier, *reversed(at)])

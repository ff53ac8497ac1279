"""What each `nvvm` op does on the cpu device."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.codegen import case_of
from gpubuild_cpu.routines import SELF, Routines, cast_pointer, number, read
from gpubuild_cpu.types import integer

Lowering = Callable[[Routines, ir.Operation], None]

# In the order of gb_cpu_registers.
_BLOCK_REGISTERS = (
    *(
        f"{name}.{axis}"
        for name in (
            *("ntid", "nctaid", "ctaid"),
            *("cluster.nctaid", "cluster.ctaid", "nclusterid", "clusterid"),
        )
        for axis in "xyz"
    ),
    *("cluster.nctarank", "cluster.ctarank", "dynamic.smem.size", "total.smem.size", "gridid"),
)

# In the order of gb_cpu_warp_op.
_WARP_OPS = (
    *("sync", "shfl.bfly", "shfl.up", "shfl.down", "shfl.idx"),
    *("vote.any", "vote.all", "vote.uni", "vote.ballot", "match.any", "match.all", "elect"),
    *(f"redux.{kind}" for kind in ("add", "and", "or", "xor", "min", "max", "umin", "umax")),
)

_LANE = SELF + read("index") + "%lane = and i32 %index, 31\n"
_CLOCK = "%now = call i64 @gb_cpu_clock()\n"


def _register_bodies() -> dict[str, str]:
    bodies = {
        "laneid": _LANE + "ret i32 %lane",
        "warpid": SELF + read("index") + "%r = lshr i32 %index, 5\nret i32 %r",
        "warpsize": "ret i32 32",
        "nwarpid": "ret i32 64",
        "smid": "ret i32 0",
        "nsmid": "ret i32 1",
    }
    for name in ("clock64", "globaltimer"):
        bodies[name] = _CLOCK + "ret i64 %now"
    for name in ("clock", "globaltimer.lo"):
        bodies[name] = _CLOCK + "%r = trunc i64 %now to i32\nret i32 %r"
    masks = {"eq": (1, 0), "ge": (-1, 0), "gt": (-2, 0), "le": (-2, -1), "lt": (-1, -1)}
    for name, (bits, flip) in masks.items():
        bodies[f"lanemask.{name}"] = (
            _LANE + f"%m = shl i32 {bits}, %lane\n%r = xor i32 %m, {flip}\nret i32 %r"
        )
    for position, axis in enumerate("xyz"):
        bodies[f"tid.{axis}"] = f"""{SELF}{read("index")}{read("tids")}
            %wide = zext i32 %index to i64
            %at = getelementptr [4 x i16], ptr %tids, i64 %wide, i64 {position}
            %id = load i16, ptr %at
            %r = zext i16 %id to i32
            ret i32 %r"""
    for position, name in enumerate(_BLOCK_REGISTERS):
        bodies[name] = f"""{SELF}{read("registers")}
            %at = getelementptr %gb.registers, ptr %registers, i32 0, i32 2, i32 {position}
            %r = load i32, ptr %at, !invariant.load !{{}}, !range !{{i32 0, i32 -2147483648}}
            ret i32 %r"""
    return bodies


def _routine(body: str) -> Lowering:
    return lambda routines, op: routines.replace(op, body)


def _effect(instruction: str) -> Lowering:
    return lambda routines, op: routines.replace(op, f"{instruction}\nret void", ())


def _barrier(routines: Routines, op: ir.Operation) -> None:
    operands = iter(op.operands)
    present = op.attributes["operandSegmentSizes"] if op.name == "nvvm.barrier" else (0, 0, 0)
    identifier, threads, predicate = (next(operands) if count else None for count in present)
    kind = case_of(op, "reductionOp") if predicate is not None else None
    # Named barriers are made for warps that meet from different places.
    site = routines.next_site() if identifier is None and threads is None else 0
    finish = {
        None: "ret void",
        "popc": "ret i32 %votes",
        "or": "%t = icmp ne i32 %votes, 0\n%r = zext i1 %t to i32\nret i32 %r",
        "and": "%t = icmp eq i32 %votes, 0\n%r = zext i1 %t to i32\nret i32 %r",
    }[kind]
    body = f"""
        %holds = icmp {"eq" if kind == "and" else "ne"} i32 %c, 0
        %vote = zext i1 %holds to i32
        %votes = call i32 @gb_cpu_barrier(i32 %a, i32 %b, i32 %d, i32 %vote)
        {finish}"""
    with rewrite.before(op):
        zero = number(0)
        given = [zero if value is None else value for value in (identifier, threads, predicate)]
        given.append(number(site))
    routines.replace(op, body, given)


def _barrier_arrive(routines: Routines, op: ir.Operation) -> None:
    arguments = "i32 %a, i32 %b" if len(op.operands) == 2 else "i32 0, i32 %a"
    routines.replace(op, f"call void @gb_cpu_barrier_arrive({arguments})\nret void")


def _meet(name: str, mask: str, value: str = "0", offset: str = "0", clamp: str = "0") -> str:
    """Defines `%met` as the result of a warp operation, and `%low` as its low half."""
    arguments = f"i32 {_WARP_OPS.index(name)}, i32 {mask}, i64 {value}, i32 {offset}, i32 {clamp}"
    return f"%met = call i64 @gb_cpu_warp({arguments})\n%low = trunc i64 %met to i32\n"


def _give(op: ir.Operation, type: str, value: str, flag: str) -> str:
    """Returns `value`, paired with `flag` if the op's result is a struct."""
    if not str(op.result.type).startswith("!llvm.struct"):
        return f"ret {type} {value}"
    return f"""%flag = {flag}
        %half = insertvalue $R poison, {type} {value}, 0
        %pair = insertvalue $R %half, i1 %flag, 1
        ret $R %pair"""


def _shuffle(routines: Routines, op: ir.Operation) -> None:
    body = f"""
        %bits = bitcast $B %b to i32
        %wide = zext i32 %bits to i64
        {_meet(f"shfl.{case_of(op, 'kind')}", "%a", "%wide", "%c", "%d")}
        %value = bitcast i32 %low to $B
        {_give(op, "$B", "%value", "icmp ugt i64 %met, 4294967295")}"""
    routines.replace(op, body)


def _vote(routines: Routines, op: ir.Operation) -> None:
    meet = _meet(f"vote.{case_of(op, 'kind')}", "%a", "%wide")
    routines.replace(op, f"%wide = zext i1 %b to i64\n{meet}%r = trunc i64 %met to $R\nret $R %r")


def _match(routines: Routines, op: ir.Operation) -> None:
    widen = "bitcast" if op.operands[1].type == integer(64) else "zext"
    meet = _meet(f"match.{case_of(op, 'kind')}", "%a", "%wide")
    finish = _give(op, "i32", "%low", "icmp ne i32 %low, 0")
    routines.replace(op, f"%wide = {widen} $B %b to i64\n{meet}{finish}")


def _redux(routines: Routines, op: ir.Operation) -> None:
    # The float forms came with sm_100. They are left to be refused.
    if (name := f"redux.{case_of(op, 'kind')}") in _WARP_OPS:
        meet = _meet(name, "%b", "%wide")
        routines.replace(op, f"%wide = zext i32 %a to i64\n{meet}ret i32 %low")


def _elect(routines: Routines, op: ir.Operation) -> None:
    meet = _meet("elect", "%a" if len(op.operands) else "-1")
    routines.replace(op, f"{meet}%r = trunc i64 %met to i1\nret i1 %r")


def _map_shared(routines: Routines, op: ir.Operation) -> None:
    body = f"""{cast_pointer("%own", "%a", op.operands[0].type, "ptr")}
        %other = call ptr @gb_cpu_map_shared(ptr %own, i32 %b)
        {cast_pointer("%r", "%other", "ptr", op.result.type)}
        ret $R %r"""
    routines.replace(op, body)


def lowerings() -> dict[str, Lowering]:
    """By the name of the op. One that leaves its op in place has it refused."""
    fence = _effect("fence seq_cst")
    hint = _effect("")
    arrive = _effect("call void @gb_cpu_cluster_arrive()")
    table: dict[str, Lowering] = {
        "barrier0": _barrier,
        "barrier": _barrier,
        "barrier.arrive": _barrier_arrive,
        "cluster.arrive": arrive,
        "cluster.arrive.relaxed": arrive,
        "cluster.wait": _effect("call void @gb_cpu_cluster_wait()"),
        "mapa": _map_shared,
        "bar.warp.sync": _routine(_meet("sync", "%a") + "ret void"),
        "shfl.sync": _shuffle,
        "vote.sync": _vote,
        "match.sync": _match,
        "redux.sync": _redux,
        "elect.sync": _elect,
        "memory.barrier": fence,
        "fence.sc.cluster": fence,
        "fence.sync_restrict": fence,
        "fence.proxy": fence,
        "nanosleep": _effect("call void @gb_cpu_yield()"),
        "exit": _effect("call void @gb_cpu_exit()"),
        "breakpoint": _effect("call void @gb_cpu_trap()"),
        "rcp.approx.ftz.f": _routine("%r = fdiv float 1.0, %a\nret float %r"),
        **dict.fromkeys(("griddepcontrol", "pmevent", "prefetch", "setmaxregister"), hint),
        **{f"read.ptx.sreg.{name}": _routine(body) for name, body in _register_bodies().items()},
    }
    return {f"nvvm.{name}": lowering for name, lowering in table.items()}

"""From structured kernels to SPIR-V, an op at a time."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Kernel, codegen, rewrite
from gpubuild.api.kernel import BALLOT, END_THREAD, READ_LANE
from gpubuild_spirv.arithmetic import scalar_ops
from gpubuild_spirv.builder.binary import Op, Scope
from gpubuild_spirv.builder.layouts import Layout, Unsupported, bytes_of, constant_bits, layout_of
from gpubuild_spirv.builder.scalars import Scalar, Scalars, repack
from gpubuild_spirv.emitter import composites
from gpubuild_spirv.emitter.dataflow import Body, Dataflow, Node, callee_of
from gpubuild_spirv.emitter.entry_points import ComputeKernel, EntryPoint, Shader
from gpubuild_spirv.emitter.memory import MASKED_LOADS, MASKED_STORES, Memory
from gpubuild_spirv.emitter.printf import print_formatted
from gpubuild_spirv.emitter.subgroups import Subgroups
from gpubuild_spirv.emitter.thread_exit import ThreadExits

_HINTS = (
    *("llvm.intr.assume", "llvm.intr.lifetime.", "llvm.intr.prefetch", "llvm.intr.dbg."),
    *("llvm.intr.stackrestore", "llvm.intr.experimental.noalias", "gpu.set_"),
)
_EMPTY = ("llvm.mlir.undef", "llvm.mlir.poison", "llvm.mlir.zero", "ub.poison")
_NO_OPS = ("builtin.unrealized_conversion_cast", "llvm.addrspacecast", "llvm.freeze")
_DYNAMIC_INDEX = -(2**31)
_ENTRY_POINTS: dict[str, type[Shader | ComputeKernel]] = {"vulkan": Shader, "opencl": ComputeKernel}


def emit(code: DeviceCode) -> None:
    target = code.targets[0]
    kind = _ENTRY_POINTS[target.platform]
    module, symbols = kind.begin_module(), rewrite.symbols_in(code.module.operation)
    for kernel in code.kernels:
        emitter = _Emitter(kind(module, kernel.name), symbols[kernel.name], symbols)
        try:
            emitter.run(kernel)
        except Unsupported as error:
            message = f"{error} cannot be lowered in a kernel for {target.name}"
            code.report(BuildError(message, at=emitter.op, help=error.help, kernel=kernel.name))
    code.code, code.suffix = module.serialize(), ".spv"


class _Emitter:
    def __init__(
        self, entry: EntryPoint, function: ir.Operation, symbols: dict[str, ir.Operation]
    ) -> None:
        self.op = function
        """Where an error would be."""
        self._entry, self._code, self._symbols = entry, entry.code, symbols
        self._flow, self._subgroups = Dataflow(function), Subgroups(entry)
        self._memory = Memory(entry, self._flow, symbols)
        self._exits = ThreadExits(entry.code, self._flow, self._subgroups)
        self._values: dict[int, Scalars] = {}
        self._handlers: dict[str, Callable[..., Scalars | None]] = {
            **dict.fromkeys((*_EMPTY, "llvm.intr.stacksave"), self._zeros),
            **dict.fromkeys(_NO_OPS, lambda _, value: value),
            **dict.fromkeys(("llvm.mlir.constant", "arith.constant"), self._constant),
            **dict.fromkeys(("llvm.icmp", "llvm.fcmp"), self._compare),
            **dict.fromkeys(("llvm.alloca", "llvm.mlir.addressof"), self._variable),
            **dict.fromkeys(("gpu.thread_id", "gpu.block_id", "gpu.global_id"), self._coordinate),
            **dict.fromkeys(("gpu.block_dim", "gpu.grid_dim"), self._coordinate),
            "gpu.lane_id": lambda _: [self._subgroups.id().resize(64)],
            "gpu.barrier": lambda _: entry.barrier(),
            "gpu.shuffle": self._shuffle,
            "gpu.printf": self._print,
            "llvm.bitcast": lambda node, value: repack(value, self._result(node).types),
            "llvm.getelementptr": self._offset,
            "llvm.load": self._load,
            "llvm.store": self._store,
            "llvm.atomicrmw": self._update,
            "llvm.cmpxchg": self._compare_exchange,
            "llvm.fence": self._fence,
            "llvm.call": self._call,
            **dict.fromkeys(MASKED_LOADS, self._masked_load),
            **dict.fromkeys(MASKED_STORES, self._masked_store),
            "scf.if": self._if,
            "scf.index_switch": self._switch,
            "scf.while": self._while,
        }

    def run(self, kernel: Kernel) -> None:
        function, body = self.op, self._flow.body
        for node in self._flow.nodes:
            self.op = node.op
            self._memory.record_access(node)
        self.op = function
        values = self._entry.arguments(kernel, [self._flow.types[a] for a in body.arguments])
        self._body(body, [scalar for value in values for scalar in value])
        self._subgroups.finish()
        self._entry.finish()

    def _layout(self, value: int) -> Layout:
        return layout_of(self._flow.types[value])

    def _result(self, node: Node) -> Layout:
        return self._layout(node.results[0])

    def _types(self, node: Node) -> list[str]:
        return [type for result in node.results for type in self._layout(result).types]

    def _bind(self, values: Sequence[int], scalars: Scalars) -> None:
        start = 0
        for value in values:
            end = start + len(self._layout(value).leaves)
            self._values[value], start = scalars[start:end], end
        assert start == len(scalars)

    def _body(self, body: Body, arguments: Scalars = ()) -> Scalars:
        """Returns the scalars that its terminator passes on."""
        self._bind(body.arguments, arguments)
        *nodes, end = body.nodes
        for run, kept in self._exits.runs(nodes):
            if kept is None:
                self._run(run)
            else:
                self._skip_if_ended(run, kept)
        self._exits.vote_before(end)
        return self._scalars(end.operands)

    def _scalars(self, values: Sequence[int]) -> Scalars:
        return [scalar for value in values for scalar in self._values[value]]

    def _run(self, nodes: Sequence[Node], kept: Sequence[int] = ()) -> Scalars:
        for node in nodes:
            self.op = node.op
            self._exits.vote_before(node)
            if not node.name.startswith(_HINTS):
                self._bind(node.results, self._emit(node) or ())
        return self._scalars(kept)

    def _skip_if_ended(self, nodes: Sequence[Node], kept: Sequence[int]) -> None:
        types = [type for value in kept for type in self._layout(value).types]
        zeros = [self._code.constant(0, type) for type in types]
        arms = (lambda: self._run(nodes, kept)), (lambda: zeros)
        self._bind(kept, self._code.branch(self._exits.is_running(), *arms, types))

    def _emit(self, node: Node) -> Scalars | None:
        name, operands = node.name, [self._values[value] for value in node.operands]
        if handler := self._handlers.get(name):
            return handler(node, *operands)
        if rule := scalar_ops.RULES.get(name):
            return [rule(*scalars) for scalars in composites.broadcast_zip(operands)]
        if convert := scalar_ops.CONVERSIONS.get(name):
            return list(map(convert, operands[0], self._types(node)))
        if rearrange := composites.RULES.get(name):
            return rearrange(node.op, self._layout(node.operands[0]), *operands)
        raise Unsupported(f"`{name}`")

    def _zeros(self, node: Node) -> Scalars:
        return [self._code.constant(0, type) for type in self._types(node)]

    def _constant(self, node: Node) -> Scalars:
        types = self._types(node)
        numbers = constant_bits(str(node.op.attributes["value"]), types)
        return list(map(self._code.constant, numbers, types))

    def _compare(self, node: Node, left: Scalars, right: Scalars) -> Scalars:
        compare = functools.partial(scalar_ops.compare, node.op.attributes["predicate"].value)
        return list(map(compare, left, right))

    def _variable(self, node: Node, *_: Scalars) -> Scalars:
        return [self._memory.address_of(node)]

    def _coordinate(self, node: Node) -> Scalars:
        entry, axis = self._entry, "xyz".index(codegen.case_of(node.op, "dimension"))
        if node.name != "gpu.global_id":
            return [getattr(entry, node.name.removeprefix("gpu."))(axis).resize(64)]
        first = entry.block_id(axis).resize(64) * entry.block_dim(axis).resize(64)
        return [first + entry.thread_id(axis).resize(64)]

    def _shuffle(self, node: Node, value: Scalars, offset: Scalars, _: Scalars) -> Scalars:
        mode = codegen.case_of(node.op, "mode")
        return self._subgroups.shuffle(mode, value[0], offset[0], node.is_uniform)

    def _print(self, node: Node, *operands: Scalars) -> None:
        format = node.op.attributes["format"].value_bytes
        print_formatted(self._entry, format, [value[0] for value in operands])

    def _call(self, node: Node, *operands: Scalars) -> Scalars | None:
        callee, values = callee_of(node), [value[0] for value in operands]
        if callee == END_THREAD:
            self._exits.end(node)
            return None
        if callee == BALLOT:
            return [self._subgroups.ballot(values[0], values[1], node.is_uniform)]
        if callee == READ_LANE:
            return [self._subgroups.read(values[1], values[2], node.is_uniform)]
        if callee in ("malloc", "free"):
            help = "give the buffer a static size, or bound its size with arith.minsi or affine.min"
            raise Unsupported("a buffer on the heap", help)
        if callee is None:
            raise Unsupported("an indirect call", "call the function by its name")
        if rewrite.is_declaration(self._symbols[callee]):
            help = "a kernel can call only functions with a body in its own file"
            raise Unsupported(f"a call of the undefined function {callee}", help)
        help = "use a loop; a thread has no stack here"
        raise Unsupported(f"the recursive call of {callee}", help)

    def _offset(self, node: Node, base: Scalars, *given: Scalars) -> Scalars:
        attributes, dynamic = node.op.attributes, iter(given)
        element = layout_of(str(attributes["elem_type"]))
        layout, constant = Layout(0, 1, members=((0, element),), length=0), 0
        for index in attributes["rawConstantIndices"]:
            if index == _DYNAMIC_INDEX:
                size, layout = layout.member(1)
                pairs = composites.broadcast_zip([base, next(dynamic)])
                base = [address + count.extend(64) * size for address, count in pairs]
            else:
                offset, layout = layout.member(index)
                constant += offset
        return [address + constant for address in base] if constant else base

    def _load(self, node: Node, address: Scalars) -> Scalars:
        origins, leaves = self._flow.origins(node.operands[0]), self._memory_leaves(node.results[0])
        return [self._memory.load(origins, _offset_by(address[0], at), type) for at, type in leaves]

    def _store(self, node: Node, values: Scalars, address: Scalars) -> None:
        origins = self._flow.origins(node.operands[1])
        for (at, _), value in zip(self._memory_leaves(node.operands[0]), values, strict=True):
            self._memory.store(origins, _offset_by(address[0], at), value)

    def _memory_leaves(self, value: int) -> Sequence[tuple[int, str]]:
        text, leaves = self._flow.types[value], self._layout(value).leaves
        if "vector" in text and re.search(r"xi(?!(8|16|32|64)>)\d", text):
            raise Unsupported(f"a {text} in memory", "use elements of 8, 16, 32 or 64 bits")
        return leaves

    def _masked_load(
        self, node: Node, addresses: Scalars, mask: Scalars, others: Scalars = ()
    ) -> Scalars:
        origins, types = self._flow.origins(node.operands[0]), self._types(node)

        def load(address: Scalar, is_on: Scalar, other: Scalar) -> Scalar:
            read = functools.partial(self._memory.load, origins, address, other.type)
            return self._code.branch(is_on, lambda: [read()], lambda: [other], [other.type])[0]

        places = _places(node, addresses, mask, types[0])
        return list(map(load, places, mask, others or self._zeros(node)))

    def _masked_store(self, node: Node, values: Scalars, addresses: Scalars, mask: Scalars) -> None:
        origins, places = self._flow.origins(node.operands[1]), (addresses, mask, values[0].type)
        for address, is_on, value in zip(_places(node, *places), mask, values, strict=True):
            self._code.branch(is_on, functools.partial(self._memory.store, origins, address, value))

    def _update(self, node: Node, address: Scalars, values: Scalars) -> Scalars:
        if len(values) > 1:
            raise Unsupported("an atomic update of a vector")
        origins, kind = self._flow.origins(node.operands[0]), node.op.attributes["bin_op"].value
        return [self._memory.update(origins, address[0], kind, values[0])]

    def _compare_exchange(
        self, node: Node, address: Scalars, old: Scalars, new: Scalars
    ) -> Scalars:
        return self._memory.swap(self._flow.origins(node.operands[0]), address[0], old[0], new[0])

    def _fence(self, _: Node) -> None:
        operands = map(self._code.module.constant, (Scope.Device, self._entry.ordering))
        self._code.body.add(Op.MemoryBarrier, *operands)

    def _if(self, node: Node, condition: Scalars) -> Scalars:
        then, *rest = (functools.partial(self._body, region) for region in node.regions)
        return self._code.branch(condition[0], then, rest[0] if rest else list, self._types(node))

    def _switch(self, node: Node, selector: Scalars) -> Scalars:
        arm: Callable[[], Scalars] = functools.partial(self._body, node.regions[0])
        for case, region in zip(node.op.attributes["cases"], node.regions[1:], strict=True):
            chosen, types = functools.partial(self._body, region), self._types(node)
            arm = functools.partial(self._code.branch, selector[0].equals(case), chosen, arm, types)
        return arm()

    def _while(self, node: Node, *start: Scalars) -> Scalars:
        def test(state: Scalars) -> tuple[Scalar, Scalars]:
            continues, *passed = self._body(node.regions[0], state)
            return self._exits.continues(node, continues), passed

        step = functools.partial(self._body, node.regions[1])
        return self._code.loop([scalar for value in start for scalar in value], test, step)


def _offset_by(address: Scalar, offset: int) -> Scalar:
    return address + offset if offset else address


def _places(node: Node, addresses: Scalars, mask: Scalars, type: str) -> Scalars:
    """The address of each element of a masked access."""
    if node.name.endswith(("gather", "scatter")):
        return addresses
    places, is_dense = [addresses[0]], node.name.endswith(("expandload", "compressstore"))
    for is_on in mask[:-1]:
        places.append(
            places[-1] + (is_on.resize(64) * bytes_of(type) if is_dense else bytes_of(type))
        )
    return places

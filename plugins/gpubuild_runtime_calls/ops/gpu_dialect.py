"""Each of the host's `gpu` ops as a call of the runtime. Tokens become 64-bit values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import HostCode, kernel_symbol, rewrite
from gpubuild_runtime_calls.call_builder import CallBuilder
from gpubuild_runtime_calls.ops import tensor_maps
from gpubuild_runtime_calls.ops.allocation import allocate
from gpubuild_runtime_calls.ops.assertions import lower_assertions
from gpubuild_runtime_calls.ops.sparse import QueuedLowering, SparseOps
from gpubuild_runtime_calls.ops.sparse_rules import check_sparse_op


def emit_calls(host: HostCode) -> None:
    """Lower launches, allocations, copies, fills, waits, sparse ops and assertions to calls."""
    module = host.module.operation
    lowerings = _Lowerings(host)
    ops = rewrite.find(module, *lowerings.immediate, *lowerings.queued)
    for op in ops:
        check_sparse_op(op)
    for op in ops:
        with rewrite.before(op):
            values = lowerings.lower(op)
        rewrite.replace_op(op, values)
    for device_module in rewrite.find(module, "gpu.module"):
        device_module.erase()
    if "gpu.container_module" in module.attributes:
        del module.attributes["gpu.container_module"]
    rewrite.refuse_leftovers(
        host,
        module,
        lambda op: op.name.startswith(("gpu.", "nvvm.", "nvgpu.")),
        "cannot run on the host",
        help="a function that only kernels call must be private",
    )
    rewrite.retype(module, lowerings.host_type)
    rewrite.drop_idle_casts(module)
    lower_assertions(module)


class _Lowerings:
    def __init__(self, host: HostCode) -> None:
        self._path = host.path
        self._runtime = CallBuilder(host.module.operation)
        self._token = ir.Type.parse("!gpu.async.token")
        self._sparse = SparseOps(self._runtime)
        self.queued: dict[str, QueuedLowering] = {
            **self._sparse.by_op,
            "gpu.launch_func": self._launch,
            "gpu.alloc": lambda op, queue: [allocate(self._runtime, op, queue)],
            "gpu.dealloc": lambda op, queue: self._call("gb_free", self._operands(op), queue),
            "gpu.memcpy": lambda op, queue: self._copy("gb_copy", self._operands(op), queue),
            "gpu.memset": self._fill,
        }
        self.immediate: dict[str, Callable[[ir.Operation], Sequence[ir.Value] | None]] = {
            "gpu.wait": self._wait,
            tensor_maps.CREATE: tensor_maps.create,
            "gpu.host_register": lambda op: self._call("gb_register", [*op.operands]),
            "gpu.host_unregister": lambda op: self._call("gb_unregister", [*op.operands]),
            "gpu.set_default_device": self._set_device,
            "memref.copy": lambda op: self._copy("gb_assign", [*op.operands][::-1]),
        }

    def lower(self, op: ir.Operation) -> Sequence[ir.Value]:
        """Emit the op's calls. Returns the values of its results."""
        if op.name in self.immediate:
            return self.immediate[op.name](op) or ()
        queue = self._queue(op)
        return [*(self.queued[op.name](op, queue) or ()), *self._token_result(op, queue)]

    def host_type(self, type: ir.Type) -> ir.Type:
        """The host has one address space, and the runtime knows where each address lies."""
        if type == self._token:
            return self._runtime.i64
        if type in self._sparse.handles:
            return self._runtime.pointer
        if tensor_maps.is_tensor_map(type):
            return tensor_maps.host_type()
        if not rewrite.is_memref(type) or type.memory_space is None:
            return type
        if isinstance(type, ir.UnrankedMemRefType):
            return ir.UnrankedMemRefType.get(type.element_type, None)
        return ir.MemRefType.get(type.shape, type.element_type, type.layout)

    def _operands(self, op: ir.Operation) -> list[ir.Value]:
        """Without the tokens."""
        return [value for value in op.operands if value.type != self._token]

    def _queue(self, op: ir.Operation) -> ir.Value:
        runtime = self._runtime
        if op.name == "gpu.launch_func" and (stream := rewrite.operand_groups(op)[-1]):
            return runtime.call("gb_queue_of", stream, results=[runtime.i64]).result
        tokens = [value for value in op.operands if value.type == self._token]
        is_async = any(result.type == self._token for result in op.results)
        if not tokens and not is_async:
            return runtime.int64(0)
        direct = [runtime.int32(is_async), runtime.int64(len(tokens))]
        return runtime.call("gb_after", direct, tokens, [runtime.i64]).result

    def _token_result(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        """The op's token, if it has one."""
        tokens = [result for result in op.results if result.type == self._token]
        if not tokens:
            return []
        # An event is needed only if more work may join the stream before the token is used.
        users = rewrite.users(tokens[0])
        shared = len(users) > 1 or any(
            user.block != op.block or not user.name.startswith("gpu.") for user in users
        )
        direct = [queue, self._runtime.int32(shared)]
        return [self._runtime.call("gb_mark", direct, results=[self._token]).result]

    def _call(self, name: str, packed: list[ir.Value], *queue: ir.Value) -> None:
        self._runtime.call_on_memrefs(name, queue, packed)

    def _copy(self, name: str, memrefs: list[ir.Value], *queue: ir.Value) -> None:
        """The runtime takes both memrefs ranked, or both unranked."""
        if not all(isinstance(memref.type, ir.MemRefType) for memref in memrefs):
            memrefs = list(map(_unranked, memrefs))
        self._call(name, memrefs, *queue)

    def _fill(self, op: ir.Operation, queue: ir.Value) -> None:
        memref, value = self._operands(op)
        if value.type == ir.IntegerType.get_signless(1):  # in a pack it would be sign-extended
            value = rewrite.cast("extui", value, ir.IntegerType.get_signless(8))
        self._call("gb_fill", [memref, value], queue)

    def _wait(self, op: ir.Operation) -> list[ir.Value]:
        if len(op.results):
            return self._token_result(op, self._queue(op))
        # A poison token may be any token, so waiting for it is waiting for everything.
        has_poison = any(rewrite.defining_op(token, "ub.poison") for token in op.operands)
        tokens = [] if has_poison else list(op.operands)
        self._runtime.call("gb_wait", [self._runtime.int64(len(tokens))], tokens)
        return []

    def _set_device(self, op: ir.Operation) -> None:
        self._runtime.call("gb_set_device", list(op.operands))

    def _launch(self, op: ir.Operation, queue: ir.Value) -> None:
        _, *sizes, arguments, _ = rewrite.operand_groups(op)
        symbol = kernel_symbol(self._path, op.attributes["kernel"].value[-1])
        kernel, index = self._runtime.address(symbol), ir.IndexType.get()
        words = [
            rewrite.cast("index_cast", group[0], index) if group else rewrite.constant(0)
            for group in sizes
        ]
        self._runtime.call("gb_launch", [queue, kernel], [*words, *arguments])


def _unranked(memref: ir.Value) -> ir.Value:
    type = ir.UnrankedMemRefType.get(memref.type.element_type, memref.type.memory_space)
    return memref if memref.type == type else rewrite.create("memref.cast", [memref], [type]).result

"""From kernels with calls, memrefs and branches to one structured function of `llvm` ops each.

MLIR's conversions to its `spirv` dialect take neither views nor dynamic shapes, while those to
`llvm` take everything. The `gpu` and `math` ops stay, since SPIR-V has its own forms of them.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, codegen, rewrite
from gpubuild.api.kernel import Tag
from gpubuild_spirv.arithmetic.wide_multiplication import split_wide_multiplications
from gpubuild_spirv.builder.layouts import HELP

WORKGROUP = Tag("workgroup", bool)
"""On a global that each block has to itself. One with no bytes is the dynamic shared memory."""

_CONVERTED = ("arith", "cf", "complex", "func", "index", "memref", "ub")
_MONOTONIC = 2  # of LLVM::AtomicOrdering
_CANONICALIZE = (
    "canonicalize{region-simplify=disabled}"  # Merging blocks would merge their barriers.
)


def structure(code: DeviceCode) -> None:
    root = code.module.operation
    module = code.module.body.operations[0].operation
    for op in rewrite.symbols_in(module).values():
        code.module.body.append(op)
    module.erase()
    for function in rewrite.find(root, "gpu.func"):
        _to_function(function, root)
    _drop_spaces(root)
    split_wide_multiplications(root)
    _fence_ordered_atomics(root)
    symbols = rewrite.symbols_in(root)
    shared = [name for name, op in symbols.items() if WORKGROUP.is_on(op)]
    kernels = [kernel.name for kernel in code.kernels]
    for op in symbols.values():
        for key in ("no_inline", "llvm.emit_c_interface", "arg_attrs"):
            if key in op.attributes:
                del op.attributes[key]

    present = rewrite.op_names(root)
    where = f"in a kernel for {code.targets[0].name}"
    with codegen.plain_errors(code, where):
        if "vector." in present:
            rewrite.run_passes(root, "convert-vector-to-llvm")
            present = rewrite.op_names(root)
        dialects = ",".join(name for name in _CONVERTED if f"{name}." in present)
        conversion = f"convert-to-llvm{{filter-dialects={dialects}}}"
        rewrite.run_passes(root, conversion, "reconcile-unrealized-casts")
        if "memref.generic_atomic_rmw" in present:
            codegen.swap_floats_as_bits(root)
        rewrite.refuse_leftovers(code, root, _is_foreign, f"cannot be lowered {where}", HELP)
        if code.diagnostics:
            return
        rewrite.run_passes(root, "inline{default-pipeline=}", _CANONICALIZE, "cse")
        for name, op in rewrite.symbols_in(root).items():
            if name in shared:
                WORKGROUP.set(op)
            elif name in kernels:
                _use_cf_branches(op)
        rewrite.run_passes(root, "func.func(lift-cf-to-scf)")


def _fence_ordered_atomics(root: ir.Operation) -> None:
    """Every atomic is emitted as a relaxed one, so fences must give the order that one names."""
    for op in rewrite.find(root, "llvm.atomicrmw", "llvm.cmpxchg"):
        ordering = op.attributes["ordering" if "ordering" in op.attributes else "success_ordering"]
        for side in (rewrite.before, rewrite.after) if ordering.value > _MONOTONIC else ():
            with side(op):
                rewrite.create("llvm.fence", ordering=ordering)


def _is_foreign(op: ir.Operation) -> bool:
    """Here and not when it is emitted, since its types would be the first thing to be refused."""
    return not op.name.startswith(("llvm.", "builtin.", "math.", "gpu.")) or "_mma_" in op.name


def _function(old: ir.Operation, inputs: list[ir.Type], results: list[ir.Type]) -> ir.Operation:
    """Put a `func.func` with the same body in the place of `old`."""
    type = ir.TypeAttr.get(ir.FunctionType.get(inputs, results))
    with rewrite.before(old):
        name = old.attributes["sym_name"]
        new = rewrite.create("func.func", regions=1, sym_name=name, function_type=type)
    for block in list(old.regions[0].blocks):
        block.append_to(new.regions[0])
    old.erase()
    for op in rewrite.find(new, "gpu.return", "llvm.return", "llvm.unreachable"):
        with rewrite.before(op):
            rewrite.create("func.return", list(op.operands))
        op.erase()
    return new


def _to_function(function: ir.Operation, root: ir.Operation) -> None:
    type, entry = function.attributes["function_type"].value, function.regions[0].blocks[0]
    attributions = list(entry.arguments)[len(type.inputs) :]
    with rewrite.at_start(entry):
        for number, value in enumerate(attributions):
            if rewrite.space_of(value.type) == "workgroup":
                name = f"{rewrite.symbol_name(function)}$attribution${number}"
                buffer = _shared(root, name, value.type).result
            else:
                buffer = rewrite.allocate("memref.alloca", value.type)
            value.replace_all_uses_with(buffer)
            entry.erase_argument(len(type.inputs))
    _function(function, list(type.inputs), list(type.results))


def _shared(root: ir.Operation, name: str, type: ir.Type) -> ir.Operation:
    if name not in ir.SymbolTable(root):
        symbol = ir.StringAttr.get(name)
        rewrite.declare(root, f'memref.global "private" @{symbol} : {type} = uninitialized')
    return rewrite.create("memref.get_global", (), [type], name=ir.FlatSymbolRefAttr.get(name))


def _drop_spaces(root: ir.Operation) -> None:
    """An address says by itself which memory it is in."""
    for op in rewrite.find(root, "gpu.dynamic_shared_memory"):
        with rewrite.before(op):
            type = op.result.type
            empty = _shared(root, "gpubuild.dynamic", rewrite.memref_like(type, shape=[0]))
            view = rewrite.create("memref.cast", [empty.result], [type])
        rewrite.replace_op(op, view.results)
    for op in rewrite.find(root, "memref.global", "llvm.mlir.global"):
        if op.name == "memref.global":
            is_shared = rewrite.space_of(op.attributes["type"].value) == "workgroup"
        else:
            is_shared = "addr_space" in op.attributes and op.attributes["addr_space"].value == 3
        if is_shared:
            WORKGROUP.set(op)

    def plain(type: ir.Type) -> ir.Type:
        return rewrite.memref_like(type, memory_space=None) if rewrite.is_memref(type) else type

    if any(type.memory_space for type in rewrite.memref_types(root)):
        rewrite.retype(root, plain)
        rewrite.drop_idle_casts(root)


def _use_cf_branches(kernel: ir.Operation) -> None:
    """Only the `cf` branches of a `func.func` can be lifted."""
    inputs = [argument.type for argument in rewrite.body_arguments(kernel)]
    for op in rewrite.find(_function(kernel, inputs, []), "llvm.br", "llvm.cond_br", "llvm.switch"):
        keys = ("operandSegmentSizes", "case_values", "case_operand_segments")
        kept = {key: op.attributes[key] for key in keys if key in op.attributes}
        with rewrite.before(op):
            ir.Context.current.get_dialect_descriptor("cf")
            name = op.name.replace("llvm.", "cf.")
            ir.Operation.create(name, [], list(op.operands), kept, list(op.successors))
        op.erase()
